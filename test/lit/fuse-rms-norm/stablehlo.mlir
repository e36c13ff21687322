// RUN: irt-opt %s --split-input-file --fuse-rms-norm --check | FileCheck %s

// CHECK-LABEL: @scaled(
// CHECK-NOT:   rsqrt
// CHECK:       "irt.rms_norm" %arg0, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @scaled(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<2x1xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999997E-7> : tensor<2x1xf32>
  %4 = stablehlo.add %3, %cst_1 : tensor<2x1xf32>
  %5 = stablehlo.rsqrt %4 : tensor<2x1xf32>
  %6 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %7 = stablehlo.multiply %arg0, %6 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00, 5.000000e-01]> : tensor<4xf32>
  %8 = stablehlo.broadcast_in_dim %cst_2, dims = [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %9 = stablehlo.multiply %7, %8 : tensor<2x4xf32>
  return %9 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @divided(
// CHECK-NOT:   sqrt
// CHECK:       "irt.rms_norm" {{.*}}axes = [0]
// CHECK:       {{^ *(func.)?return }}
func.func @divided(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<2x4xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = stablehlo.reshape %1 : (tensor<4xf32>) -> tensor<1x4xf32>
  %cst_0 = stablehlo.constant dense<2.000000e+00> : tensor<1x4xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<1x4xf32>
  %cst_1 = stablehlo.constant dense<9.99999997E-7> : tensor<1x4xf32>
  %4 = stablehlo.add %3, %cst_1 : tensor<1x4xf32>
  %5 = stablehlo.sqrt %4 : tensor<1x4xf32>
  %6 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<1x4xf32>) -> tensor<2x4xf32>
  %7 = stablehlo.divide %arg0, %6 : tensor<2x4xf32>
  return %7 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @of_another_value(
// CHECK-NOT:   composite
// CHECK:       rsqrt
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
func.func @of_another_value(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<2x1xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999997E-7> : tensor<2x1xf32>
  %4 = stablehlo.add %3, %cst_1 : tensor<2x1xf32>
  %5 = stablehlo.rsqrt %4 : tensor<2x1xf32>
  %6 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %7 = stablehlo.multiply %arg1, %6 : tensor<2x4xf32>
  return %7 : tensor<2x4xf32>
}
