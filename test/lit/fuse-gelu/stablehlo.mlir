// RUN: irt-opt %s --split-input-file --fuse-gelu --check | FileCheck %s

// CHECK-LABEL: @by_tanh(
// CHECK-NOT:   stablehlo.tanh
// CHECK:       "irt.gelu" {{.*}}approximate = true
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @by_tanh(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x4xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<2x4xf32>
  %1 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %2 = stablehlo.multiply %1, %arg0 : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<4.471500e-02> : tensor<2x4xf32>
  %3 = stablehlo.multiply %2, %cst_0 : tensor<2x4xf32>
  %4 = stablehlo.add %arg0, %3 : tensor<2x4xf32>
  %cst_1 = stablehlo.constant dense<0.797884583> : tensor<2x4xf32>
  %5 = stablehlo.multiply %4, %cst_1 : tensor<2x4xf32>
  %6 = stablehlo.tanh %5 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %7 = stablehlo.add %6, %cst_2 : tensor<2x4xf32>
  %8 = stablehlo.multiply %0, %7 : tensor<2x4xf32>
  return %8 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @by_erf(
// CHECK-NOT:   chlo.erf
// CHECK:       "irt.gelu" {{.*}}approximate = false
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @by_erf(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<1.41421354> : tensor<2x4xf32>
  %0 = stablehlo.divide %arg0, %cst : tensor<2x4xf32>
  %1 = chlo.erf %0 : tensor<2x4xf32> -> tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %2 = stablehlo.add %1, %cst_0 : tensor<2x4xf32>
  %3 = stablehlo.multiply %arg0, %2 : tensor<2x4xf32>
  %cst_1 = stablehlo.constant dense<5.000000e-01> : tensor<2x4xf32>
  %4 = stablehlo.multiply %3, %cst_1 : tensor<2x4xf32>
  return %4 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @other_coefficient(
// CHECK-NOT:   composite
// CHECK:       stablehlo.tanh
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
func.func @other_coefficient(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x4xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<2x4xf32>
  %1 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %2 = stablehlo.multiply %1, %arg0 : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<4.500000e-02> : tensor<2x4xf32>
  %3 = stablehlo.multiply %2, %cst_0 : tensor<2x4xf32>
  %4 = stablehlo.add %arg0, %3 : tensor<2x4xf32>
  %cst_1 = stablehlo.constant dense<0.797884583> : tensor<2x4xf32>
  %5 = stablehlo.multiply %4, %cst_1 : tensor<2x4xf32>
  %6 = stablehlo.tanh %5 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<1.000000e+00> : tensor<2x4xf32>
  %7 = stablehlo.add %6, %cst_2 : tensor<2x4xf32>
  %8 = stablehlo.multiply %0, %7 : tensor<2x4xf32>
  return %8 : tensor<2x4xf32>
}
