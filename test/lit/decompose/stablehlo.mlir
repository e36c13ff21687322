// RUN: irt-opt %s --split-input-file --decompose=kinds=silu,softmax --check | FileCheck %s

// CHECK-LABEL: @listed(
// CHECK-NEXT:  %0 = stablehlo.logistic %arg0
// CHECK-NEXT:  %1 = stablehlo.multiply %arg0, %0
// CHECK-NEXT:  return %1
func.func @listed(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.composite "irt.silu" %arg0 {decomposition = @irt.silu} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @irt.silu(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.logistic %arg0 : tensor<4xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @down_the_columns(
// CHECK-NEXT:  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT:  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0]
// CHECK-NEXT:  %1 = stablehlo.broadcast_in_dim %0, dims = [1]
// CHECK-NEXT:  %2 = stablehlo.subtract %arg0, %1
// CHECK-NEXT:  %3 = stablehlo.exponential %2
// CHECK-NEXT:  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT:  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [0]
// CHECK-NEXT:  %5 = stablehlo.broadcast_in_dim %4, dims = [1]
// CHECK-NEXT:  %6 = stablehlo.divide %3, %5
// CHECK-NEXT:  return %6
func.func @down_the_columns(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = stablehlo.composite "irt.softmax" %arg0 {composite_attributes = {axis = 0 : i64}, decomposition = @irt.softmax} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xf32>) -> tensor<3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [1] : (tensor<3xf32>) -> tensor<3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x3xf32>
  return %6 : tensor<3x3xf32>
}

// -----

// CHECK-LABEL: @not_listed(
// CHECK-NEXT:  %0 = stablehlo.composite "irt.gelu" %arg0
// CHECK-NEXT:  return %0
func.func @not_listed(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.composite "irt.gelu" %arg0 {composite_attributes = {approximate = false}, decomposition = @irt.gelu} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @irt.gelu(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %cst = stablehlo.constant dense<0.707106769> : tensor<4xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<4xf32>
  %1 = chlo.erf %0 : tensor<4xf32> -> tensor<4xf32>
  %cst_0 = stablehlo.constant dense<5.000000e-01> : tensor<4xf32>
  %2 = stablehlo.multiply %arg0, %cst_0 : tensor<4xf32>
  %cst_1 = stablehlo.constant dense<1.000000e+00> : tensor<4xf32>
  %3 = stablehlo.add %1, %cst_1 : tensor<4xf32>
  %4 = stablehlo.multiply %2, %3 : tensor<4xf32>
  return %4 : tensor<4xf32>
}
