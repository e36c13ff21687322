// RUN: irt-opt %s --split-input-file --channels-last --check --print-vocabulary | FileCheck %s

// Transposes remain only at the ends.
// CHECK-LABEL: main(
// CHECK:       <1x6x6x3xf32> = conv(
// CHECK-NOT:   transpose(
// CHECK:       <1x3x3x3xf32> = reduce_window(
// CHECK:       <1x3x3x2xf32> = conv(
// CHECK:       <1x2x3x3xf32> = transpose(
// CHECK:       return
func.func @main(%arg0: tensor<1x2x6x6xf32>) -> tensor<1x2x3x3xf32> {
  %cst = stablehlo.constant dense<[[[[-7.500000e-01]], [[-5.000000e-01]]], [[[-2.500000e-01]], [[0.000000e+00]]], [[[2.500000e-01]], [[5.000000e-01]]]]> : tensor<3x2x1x1xf32>
  %cst_0 = stablehlo.constant dense<[[[[-7.500000e-01]], [[-5.000000e-01]], [[-2.500000e-01]]], [[[0.000000e+00]], [[2.500000e-01]], [[5.000000e-01]]]]> : tensor<2x3x1x1xf32>
  %0 = stablehlo.convolution(%arg0, %cst) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x6x6xf32>, tensor<3x2x1x1xf32>) -> tensor<1x3x6x6xf32>
  %1 = stablehlo.tanh %0 : tensor<1x3x6x6xf32>
  %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %2 = "stablehlo.reduce_window"(%1, %cst_1) <{window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %4 = stablehlo.maximum %arg1, %arg2 : tensor<f32>
    stablehlo.return %4 : tensor<f32>
  }) : (tensor<1x3x6x6xf32>, tensor<f32>) -> tensor<1x3x3x3xf32>
  %3 = stablehlo.convolution(%2, %cst_0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x3x3xf32>, tensor<2x3x1x1xf32>) -> tensor<1x2x3x3xf32>
  return %3 : tensor<1x2x3x3xf32>
}

// -----

// Already so.
// CHECK-LABEL: main(
// CHECK-NOT:   transpose(
// CHECK:       conv(
// CHECK-NOT:   transpose(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x4x2xf32>, %arg1: tensor<3x3x2x3xf32>) -> tensor<1x4x4x3xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<3x3x2x3xf32>) -> tensor<1x4x4x3xf32>
  return %0 : tensor<1x4x4x3xf32>
}
