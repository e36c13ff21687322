// RUN: irt-opt %s --split-input-file --fuse-linear --check | FileCheck %s

// CHECK-LABEL: @bias_and_scale(
// CHECK:       dot_general
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @bias_and_scale(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = stablehlo.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01], [1.000000e+00, -1.000000e+00, -5.000000e-01]]> : tensor<4x3xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  %cst_0 = stablehlo.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00]> : tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %cst_0, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.add %0, %1 : tensor<2x3xf32>
  %3 = stablehlo.multiply %2, %1 : tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// -----

// The order of the operands counts.
// CHECK-LABEL: @subtracted_from(
// CHECK:       dot_general
// CHECK-NOT:   subtract
// CHECK:       {{^ *(func.)?return }}
func.func @subtracted_from(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = stablehlo.constant dense<[1.000000e+01, 2.000000e+01, 3.000000e+01]> : tensor<3xf32>
  %cst_0 = stablehlo.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01], [1.000000e+00, -1.000000e+00, -5.000000e-01]]> : tensor<4x3xf32>
  %0 = stablehlo.dot_general %arg0, %cst_0, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.subtract %1, %0 : tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// -----

// Dividing by the product does not scale it.
// CHECK-LABEL: @divisor(
// CHECK:       dot_general
// CHECK:       divide
// CHECK:       {{^ *(func.)?return }}
func.func @divisor(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = stablehlo.constant dense<[2.000000e+00, 8.000000e+00, 4.000000e+00]> : tensor<3xf32>
  %cst_0 = stablehlo.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01], [1.000000e+00, -1.000000e+00, -5.000000e-01]]> : tensor<4x3xf32>
  %0 = stablehlo.dot_general %arg0, %cst_0, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.divide %1, %0 : tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}
