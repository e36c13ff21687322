// RUN: irt-opt %s --split-input-file --sink-reshapes --check | FileCheck %s

// The epilogue joins the matmul's kernel, as one generic, although the residual gains a collapse.
// CHECK-LABEL: @epilogue
// CHECK:       %[[PRODUCT:.*]] = linalg.matmul
// CHECK:       %[[SUM:.*]] = linalg.generic {{.*}} ins(%[[PRODUCT]],
// CHECK:         arith.addf
// CHECK:         math.tanh
// CHECK:         arith.addf
// CHECK-NOT:   linalg.generic
// CHECK:       tensor.expand_shape %[[SUM]]
#all = affine_map<(b, m, n) -> (b, m, n)>
!wide = tensor<2x3x4xf32>
func.func @epilogue(%a: tensor<6x5xf32>, %b: tensor<5x4xf32>, %bias: tensor<4xf32>, %residual: !wide) -> !wide {
  %zeros = arith.constant dense<0.0> : tensor<6x4xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<6x5xf32>, tensor<5x4xf32>) outs(%zeros : tensor<6x4xf32>) -> tensor<6x4xf32>
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [2, 3, 4] : tensor<6x4xf32> into !wide
  %empty = tensor.empty() : !wide
  %2 = linalg.generic {indexing_maps = [#all, affine_map<(b, m, n) -> (n)>, #all, #all],
                       iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%1, %bias, %residual : !wide, tensor<4xf32>, !wide) outs(%empty : !wide) {
  ^bb0(%x: f32, %y: f32, %z: f32, %out: f32):
    %3 = arith.addf %x, %y : f32
    %4 = math.tanh %3 : f32
    %5 = arith.addf %4, %z : f32
    linalg.yield %5 : f32
  } -> !wide
  return %2 : !wide
}

// -----

// The add already shares a kernel with the batch matmul.
// CHECK-LABEL: @rival
// CHECK:       %[[WIDE:.*]] = tensor.expand_shape
// CHECK:       linalg.generic {{.*}} ins(%[[WIDE]],
!wide = tensor<2x4x4xf32>
func.func @rival(%a: tensor<8x4xf32>, %b: !wide) -> !wide {
  %zeros = arith.constant dense<0.0> : !wide
  %0 = math.exp %a : tensor<8x4xf32>
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [2, 4, 4] : tensor<8x4xf32> into !wide
  %2 = linalg.batch_matmul ins(%b, %b : !wide, !wide) outs(%zeros : !wide) -> !wide
  %3 = arith.addf %1, %2 : !wide
  return %3 : !wide
}

// -----

// CHECK-LABEL: @stops_before_widening
// CHECK:       arith.truncf
// CHECK:       tensor.expand_shape
// CHECK:       arith.extf
func.func @stops_before_widening(%a: tensor<6xf32>) -> tensor<2x3xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
  %1 = arith.truncf %0 : tensor<2x3xf32> to tensor<2x3xf16>
  %2 = arith.extf %1 : tensor<2x3xf16> to tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @cancels
// CHECK-NOT:   _shape
// CHECK:       return
func.func @cancels(%a: tensor<6xf16>) -> tensor<6xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 3] : tensor<6xf16> into tensor<2x3xf16>
  %1 = arith.extf %0 : tensor<2x3xf16> to tensor<2x3xf32>
  %2 = math.exp %1 : tensor<2x3xf32>
  %3 = tensor.collapse_shape %2 [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  return %3 : tensor<6xf32>
}

// -----

// The scale varies along only a part of the source's axis.
// CHECK-LABEL: @broadcast_splits_an_axis
// CHECK:       tensor.expand_shape
// CHECK:       arith.mulf
func.func @broadcast_splits_an_axis(%a: tensor<6xf32>, %scale: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
  %1 = linalg.broadcast ins(%scale : tensor<3xf32>) outs(%0 : tensor<2x3xf32>) dimensions = [0]
  %2 = arith.mulf %0, %1 : tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// -----

// The first two slices share a reshape. The third does not start on a head, and keeps its own.
// CHECK-LABEL: @heads
// CHECK:       %[[ALL:.*]] = tensor.expand_shape %arg0 {{.*}} into tensor<2x6x3xf32>
// CHECK:       tensor.extract_slice %[[ALL]][0, 0, 0] [2, 2, 3]
// CHECK:       tensor.extract_slice %[[ALL]][0, 2, 0] [2, 2, 3]
// CHECK:       tensor.expand_shape {{.*}} into tensor<2x2x3xf32>
// CHECK-NEXT:  return
!heads = tensor<2x2x3xf32>
func.func @heads(%x: tensor<2x18xf32>) -> (!heads, !heads, !heads) {
  %0 = tensor.extract_slice %x[0, 0] [2, 6] [1, 1] : tensor<2x18xf32> to tensor<2x6xf32>
  %1 = tensor.extract_slice %x[0, 6] [2, 6] [1, 1] : tensor<2x18xf32> to tensor<2x6xf32>
  %2 = tensor.extract_slice %x[0, 11] [2, 6] [1, 1] : tensor<2x18xf32> to tensor<2x6xf32>
  %q = tensor.expand_shape %0 [[0], [1, 2]] output_shape [2, 2, 3] : tensor<2x6xf32> into !heads
  %k = tensor.expand_shape %1 [[0], [1, 2]] output_shape [2, 2, 3] : tensor<2x6xf32> into !heads
  %v = tensor.expand_shape %2 [[0], [1, 2]] output_shape [2, 2, 3] : tensor<2x6xf32> into !heads
  return %q, %k, %v : !heads, !heads, !heads
}
