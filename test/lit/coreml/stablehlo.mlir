// RUN: irt-opt %s --split-input-file --pipeline=coreml --check --print-vocabulary | FileCheck %s

// A spelt-out norm, a product and a bias become two fp16 ops.
// CHECK-LABEL: layer(
// CHECK:       f16> = layer_norm({{.*}}e-07
// CHECK:       f16> = linear(
// CHECK-NOT:   add(
// CHECK:       f32> = cast(
func.func @layer(%arg0: tensor<2x4xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reshape %0 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<2x1xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<2x1xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<2x4xf32>
  %5 = stablehlo.multiply %4, %4 : tensor<2x4xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %7 = stablehlo.reshape %6 : (tensor<2xf32>) -> tensor<2x1xf32>
  %8 = stablehlo.divide %7, %cst_0 : tensor<2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999996E-13> : tensor<2x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<2x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<2x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01], [6.250000e-01, 1.250000e-01]]> : tensor<4x2xf32>
  %13 = stablehlo.dot_general %12, %cst_2, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<2x2xf32>
  %cst_3 = stablehlo.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>
  %14 = stablehlo.broadcast_in_dim %cst_3, dims = [1] : (tensor<2xf32>) -> tensor<2x2xf32>
  %15 = stablehlo.add %13, %14 : tensor<2x2xf32>
  return %15 : tensor<2x2xf32>
}

// -----

// Attention is one op.
// CHECK-LABEL: attention(
// CHECK:       f16> = attention(
func.func @attention(%arg0: tensor<1x2x3x4xf32>, %arg1: tensor<1x2x3x4xf32>, %arg2: tensor<1x2x3x4xf32>) -> tensor<1x2x3x4xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<1x2x3x4xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<1x2x3x4xf32>
  %1 = stablehlo.dot_general %0, %arg1, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [3] : (tensor<1x2x3x4xf32>, tensor<1x2x3x4xf32>) -> tensor<1x2x3x3xf32>
  %2 = stablehlo.composite "irt.softmax" %1 {composite_attributes = {axis = 3 : i64}, decomposition = @irt.softmax} : (tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %3 = stablehlo.dot_general %2, %arg2, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2] : (tensor<1x2x3x3xf32>, tensor<1x2x3x4xf32>) -> tensor<1x2x3x4xf32>
  return %3 : tensor<1x2x3x4xf32>
}
func.func private @irt.softmax(%arg0: tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [3] : (tensor<1x2x3x3xf32>, tensor<f32>) -> tensor<1x2x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1, 2] : (tensor<1x2x3xf32>) -> tensor<1x2x3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<1x2x3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<1x2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [3] : (tensor<1x2x3x3xf32>, tensor<f32>) -> tensor<1x2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1, 2] : (tensor<1x2x3xf32>) -> tensor<1x2x3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<1x2x3x3xf32>
  return %6 : tensor<1x2x3x3xf32>
}
