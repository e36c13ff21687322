// RUN: irt-opt %s --split-input-file --fuse-conv --check | FileCheck %s

// CHECK-LABEL: @padding_and_batch_norm(
// CHECK-NOT:   stablehlo.pad
// CHECK:       convolution
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @padding_and_batch_norm(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x6x6xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.pad %arg0, %cst, low = [0, 0, 1, 1], high = [0, 0, 1, 1], interior = [0, 0, 0, 0] : (tensor<1x2x4x4xf32>, tensor<f32>) -> tensor<1x2x6x6xf32>
  %cst_0 = stablehlo.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %1 = stablehlo.convolution(%0, %cst_0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x6x6xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x6x6xf32>
  %cst_1 = stablehlo.constant dense<[[[-1.000000e+00]], [[-5.000000e-01]]]> : tensor<2x1x1xf32>
  %2 = stablehlo.broadcast_in_dim %cst_1, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<1x2x6x6xf32>
  %3 = stablehlo.subtract %1, %2 : tensor<1x2x6x6xf32>
  %4 = stablehlo.multiply %3, %2 : tensor<1x2x6x6xf32>
  return %4 : tensor<1x2x6x6xf32>
}

// -----

// Negative padding is no padding of a convolution.
// CHECK-LABEL: @crop(
// CHECK:       {{stablehlo.(pad|slice)}}
// CHECK:       convolution
// CHECK:       {{^ *(func.)?return }}
func.func @crop(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.pad %arg0, %cst, low = [0, 0, -1, -1], high = [0, 0, -1, -1], interior = [0, 0, 0, 0] : (tensor<1x2x4x4xf32>, tensor<f32>) -> tensor<1x2x2x2xf32>
  %cst_0 = stablehlo.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %1 = stablehlo.convolution(%0, %cst_0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x2x2xf32>
  return %1 : tensor<1x2x2x2xf32>
}

// -----

// CHECK-LABEL: @ones_around(
// CHECK:       stablehlo.pad
// CHECK:       convolution
// CHECK:       {{^ *(func.)?return }}
func.func @ones_around(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x6x6xf32> {
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %0 = stablehlo.pad %arg0, %cst, low = [0, 0, 1, 1], high = [0, 0, 1, 1], interior = [0, 0, 0, 0] : (tensor<1x2x4x4xf32>, tensor<f32>) -> tensor<1x2x6x6xf32>
  %cst_0 = stablehlo.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %1 = stablehlo.convolution(%0, %cst_0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x6x6xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x6x6xf32>
  return %1 : tensor<1x2x6x6xf32>
}

// -----

// CHECK-LABEL: @also_returned(
// CHECK:       convolution
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
func.func @also_returned(%arg0: tensor<1x2x4x4xf32>) -> (tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>) {
  %cst = stablehlo.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %0 = stablehlo.convolution(%arg0, %cst) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x4x4xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x4x4xf32>
  %cst_0 = stablehlo.constant dense<[[[-1.000000e+00]], [[-5.000000e-01]]]> : tensor<2x1x1xf32>
  %1 = stablehlo.broadcast_in_dim %cst_0, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<1x2x4x4xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<1x2x4x4xf32>
  return %2, %0 : tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>
}
