// RUN: irt-opt %s --split-input-file --fuse-activations --check | FileCheck %s

// CHECK-LABEL: @swish(
// CHECK-NOT:   exponential
// CHECK:       "irt.silu"
// CHECK-NOT:   divide
// CHECK:       {{^ *(func.)?return }}
func.func @swish(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.negate %arg0 : tensor<2x4xf32>
  %1 = stablehlo.exponential %0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %2 = stablehlo.add %1, %cst : tensor<2x4xf32>
  %3 = stablehlo.divide %arg0, %2 : tensor<2x4xf32>
  return %3 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @logistic(
// CHECK-NOT:   exponential
// CHECK:       stablehlo.logistic
// CHECK:       {{^ *(func.)?return }}
func.func @logistic(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.negate %arg0 : tensor<2x4xf32>
  %1 = stablehlo.exponential %0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %2 = stablehlo.add %1, %cst : tensor<2x4xf32>
  %3 = stablehlo.divide %cst, %2 : tensor<2x4xf32>
  return %3 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @soft(
// CHECK-NOT:   exponential
// CHECK:       "irt.softplus"
// CHECK:       {{^ *(func.)?return }}
func.func @soft(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %1 = stablehlo.add %0, %cst : tensor<2x4xf32>
  %2 = stablehlo.log %1 : tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @six(
// CHECK-NOT:   maximum
// CHECK:       clamp
// CHECK:       {{^ *(func.)?return }}
func.func @six(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %cst_0 = stablehlo.constant dense<6.000000e+00> : tensor<f32>
  %0 = stablehlo.clamp %cst, %arg0, %cst_0 : (tensor<f32>, tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @nearly_logistic(
// CHECK:       exponential
// CHECK-NOT:   stablehlo.logistic
// CHECK:       {{^ *(func.)?return }}
func.func @nearly_logistic(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.negate %arg0 : tensor<2x4xf32>
  %1 = stablehlo.exponential %0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<1.001000e+00> : tensor<2x4xf32>
  %2 = stablehlo.add %1, %cst : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %3 = stablehlo.divide %cst_0, %2 : tensor<2x4xf32>
  return %3 : tensor<2x4xf32>
}
