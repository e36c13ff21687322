// RUN: irt-opt %s --split-input-file --fold-transposes --check --print-vocabulary | FileCheck %s

// Several rows.
// CHECK-LABEL: main(
// CHECK:       <4x3xf32> = constant(
// CHECK:       matmul(
// CHECK-NOT:   transpose_b
// CHECK:       return
func.func @main(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = stablehlo.constant dense<[[-7.500000e-01, -5.000000e-01, -2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01, 7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01, 0.000000e+00, 2.500000e-01]]> : tensor<3x4xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

// One row.
// CHECK-LABEL: main(
// CHECK:       matmul({{.*}}transpose_b=True
// CHECK:       return
func.func @main(%arg0: tensor<1x4xf32>) -> tensor<1x3xf32> {
  %cst = stablehlo.constant dense<[[-7.500000e-01, -5.000000e-01, -2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01, 7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01, 0.000000e+00, 2.500000e-01]]> : tensor<3x4xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<1x4xf32>, tensor<3x4xf32>) -> tensor<1x3xf32>
  return %0 : tensor<1x3xf32>
}
