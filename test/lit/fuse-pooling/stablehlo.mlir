// RUN: irt-opt %s --split-input-file --fuse-pooling --check | FileCheck %s

// CHECK-LABEL: @padded_average(
// CHECK-NOT:   stablehlo.pad
// CHECK:       reduce_window
// CHECK:       {{^ *(func.)?return }}
func.func @padded_average(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x3x3xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.pad %arg0, %cst, low = [0, 0, 1, 1], high = [0, 0, 1, 1], interior = [0, 0, 0, 0] : (tensor<1x2x4x4xf32>, tensor<f32>) -> tensor<1x2x6x6xf32>
  %1 = "stablehlo.reduce_window"(%0, %cst) <{window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %3 = stablehlo.add %arg1, %arg2 : tensor<f32>
    stablehlo.return %3 : tensor<f32>
  }) : (tensor<1x2x6x6xf32>, tensor<f32>) -> tensor<1x2x3x3xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<1x2x3x3xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<1x2x3x3xf32>
  return %2 : tensor<1x2x3x3xf32>
}

// -----

// Zeros would win over negative elements.
// CHECK-LABEL: @zeros_into_maximum(
// CHECK:       stablehlo.pad
// CHECK:       reduce_window
// CHECK:       {{^ *(func.)?return }}
func.func @zeros_into_maximum(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x3x3xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.pad %arg0, %cst, low = [0, 0, 1, 1], high = [0, 0, 1, 1], interior = [0, 0, 0, 0] : (tensor<1x2x4x4xf32>, tensor<f32>) -> tensor<1x2x6x6xf32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %1 = "stablehlo.reduce_window"(%0, %cst_0) <{window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %2 = stablehlo.maximum %arg1, %arg2 : tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) : (tensor<1x2x6x6xf32>, tensor<f32>) -> tensor<1x2x3x3xf32>
  return %1 : tensor<1x2x3x3xf32>
}
