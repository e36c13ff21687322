// RUN: irt-opt %s --split-input-file --conv-as-matmul --check --print-vocabulary | FileCheck %s

// A 1x1 kernel with a stride.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       <4x3xf32> = matmul(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x4x2xf32>, %arg1: tensor<1x1x2x3xf32>) -> tensor<1x2x2x3xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<1x1x2x3xf32>) -> tensor<1x2x2x3xf32>
  return %0 : tensor<1x2x2x3xf32>
}

// -----

// Windows that tile the input, with a column left over.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       transpose(
// CHECK:       <6x3xf32> = matmul(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x7x2xf32>, %arg1: tensor<2x2x2x3xf32>) -> tensor<1x2x3x3xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x7x2xf32>, tensor<2x2x2x3xf32>) -> tensor<1x2x3x3xf32>
  return %0 : tensor<1x2x3x3xf32>
}

// -----

// Windows that overlap.
// CHECK-LABEL: main(
// CHECK:       conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x4x2xf32>, %arg1: tensor<3x3x2x3xf32>) -> tensor<1x4x4x3xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<3x3x2x3xf32>) -> tensor<1x4x4x3xf32>
  return %0 : tensor<1x4x4x3xf32>
}
