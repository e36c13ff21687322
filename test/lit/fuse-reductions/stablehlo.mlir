// RUN: irt-opt %s --split-input-file --fuse-reductions --check | FileCheck %s

// CHECK-LABEL: @shifted_logarithm(
// CHECK-NOT:   exponential
// CHECK:       "irt.logsumexp"
// CHECK-NOT:   stablehlo.add
// CHECK:       {{^ *(func.)?return }}
func.func @shifted_logarithm(%arg0: tensor<2x4xf32>) -> tensor<2x1xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reshape %0 : (tensor<2xf32>) -> tensor<2x1xf32>
  %2 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %3 = stablehlo.subtract %arg0, %2 : tensor<2x4xf32>
  %4 = stablehlo.exponential %3 : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %5 = stablehlo.reduce(%4 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %6 = stablehlo.reshape %5 : (tensor<2xf32>) -> tensor<2x1xf32>
  %7 = stablehlo.log %6 : tensor<2x1xf32>
  %8 = stablehlo.add %7, %1 : tensor<2x1xf32>
  return %8 : tensor<2x1xf32>
}

// -----

// CHECK-LABEL: @other_function(
// CHECK-NOT:   composite
// CHECK:       stablehlo.log
// CHECK:       {{^ *(func.)?return }}
func.func @other_function(%arg0: tensor<2x4xf32>) -> tensor<2x1xf32> {
  %0 = stablehlo.abs %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %3 = stablehlo.log %2 : tensor<2x1xf32>
  return %3 : tensor<2x1xf32>
}
