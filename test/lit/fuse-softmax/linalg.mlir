// RUN: irt-opt %s --split-input-file --fuse-softmax --check | FileCheck %s

// The maximum comes with an unused position, and the shift shares a generic with the exponential.
// CHECK-LABEL: @along_columns
// CHECK-NOT:   linalg.generic
// CHECK:       %[[RESULT:.*]] = linalg.softmax dimension(0) ins(%arg0
// CHECK-NEXT:  return %[[RESULT]]
#all = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
!m = tensor<5x4xf32>
!v = tensor<4xf32>
func.func @along_columns(%x: !m) -> !m {
  %lowest = arith.constant dense<0xFF800000> : !v
  %zeros = arith.constant dense<0.0> : !v
  %first = arith.constant dense<0> : tensor<4xi64>
  %empty = tensor.empty() : !m
  %peak:2 = linalg.generic {indexing_maps = [#all, #column, #column], iterator_types = ["reduction", "parallel"]}
      ins(%x : !m) outs(%lowest, %first : !v, tensor<4xi64>) {
  ^bb0(%a: f32, %best: f32, %at: i64):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i64
    %most = arith.maximumf %a, %best : f32
    %more = arith.cmpf ogt, %a, %best : f32
    %where = arith.select %more, %here, %at : i64
    linalg.yield %most, %where : f32, i64
  } -> (!v, tensor<4xi64>)
  %e = linalg.generic {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %peak#0 : !m, !v) outs(%empty : !m) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %0 = arith.subf %a, %b : f32
    %1 = math.exp %0 : f32
    linalg.yield %1 : f32
  } -> !m
  %sum = linalg.reduce { arith.addf } ins(%e : !m) outs(%zeros : !v) dimensions = [0]
  %sums = linalg.broadcast ins(%sum : !v) outs(%empty : !m) dimensions = [0]
  %result = arith.divf %e, %sums : !m
  return %result : !m
}

// -----

// CHECK-LABEL: @along_rows
// CHECK:       linalg.softmax dimension(1)
!m = tensor<4x4xf32>
func.func @along_rows(%x: !m) -> !m {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %e = math.exp %x : !m
  %sum = linalg.reduce { arith.addf } ins(%e : !m) outs(%zeros : tensor<4xf32>) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : tensor<4xf32>) outs(%x : !m) dimensions = [1]
  %result = arith.divf %e, %sums : !m
  return %result : !m
}

// -----

// The sums of the rows are laid along the columns.
// CHECK-LABEL: @crossed_axes
// CHECK-NOT:   linalg.softmax
// CHECK:       return
!m = tensor<4x4xf32>
func.func @crossed_axes(%x: !m) -> !m {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %e = math.exp %x : !m
  %sum = linalg.reduce { arith.addf } ins(%e : !m) outs(%zeros : tensor<4xf32>) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : tensor<4xf32>) outs(%x : !m) dimensions = [0]
  %result = arith.divf %e, %sums : !m
  return %result : !m
}

// -----

// CHECK-LABEL: @sum_starts_from_one
// CHECK-NOT:   linalg.softmax
// CHECK:       return
!m = tensor<4x4xf32>
func.func @sum_starts_from_one(%x: !m) -> !m {
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %e = math.exp %x : !m
  %sum = linalg.reduce { arith.addf } ins(%e : !m) outs(%ones : tensor<4xf32>) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : tensor<4xf32>) outs(%x : !m) dimensions = [1]
  %result = arith.divf %e, %sums : !m
  return %result : !m
}
