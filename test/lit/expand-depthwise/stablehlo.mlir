// RUN: irt-opt %s --split-input-file --expand-depthwise --check --print-vocabulary | FileCheck %s

// Strided, with two outputs for each channel.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       barrier(
// CHECK:       multiply(
// CHECK:       barrier(
// CHECK-NOT:   conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x5x5x2xf32>, %arg1: tensor<3x2x1x4xf32>) -> tensor<1x3x3x4xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[1, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x5x5x2xf32>, tensor<3x2x1x4xf32>) -> tensor<1x3x3x4xf32>
  return %0 : tensor<1x3x3x4xf32>
}

// -----

// Groups of two channels.
// CHECK-LABEL: main(
// CHECK:       conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x5x5x4xf32>, %arg1: tensor<3x3x2x4xf32>) -> tensor<1x5x5x4xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x5x5x4xf32>, tensor<3x3x2x4xf32>) -> tensor<1x5x5x4xf32>
  return %0 : tensor<1x5x5x4xf32>
}
