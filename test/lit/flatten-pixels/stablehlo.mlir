// RUN: irt-opt %s --split-input-file --flatten-pixels --check --print-vocabulary | FileCheck %s

// Three channels.
// CHECK-LABEL: main(
// CHECK:       <1x7x21x1xf32> = barrier(
// CHECK:       conv({{.*}}strides=(2, 6)
// CHECK:       return
func.func @main(%arg0: tensor<1x6x6x3xf32>, %arg1: tensor<3x3x3x2xf32>) -> tensor<1x3x3x2xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x6x6x3xf32>, tensor<3x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  return %0 : tensor<1x3x3x2xf32>
}

// -----

// A dilated window is not one run.
// CHECK-LABEL: main(
// CHECK-NOT:   barrier(
// CHECK:       conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x6x6x3xf32>, %arg1: tensor<3x3x3x2xf32>) -> tensor<1x6x6x2xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[2, 2], [2, 2]], rhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x6x6x3xf32>, tensor<3x3x3x2xf32>) -> tensor<1x6x6x2xf32>
  return %0 : tensor<1x6x6x2xf32>
}
