// RUN: irt-opt %s --split-input-file --pipeline=ane-friendly --check --print-vocabulary | FileCheck %s

// Indices are 16 bits wide, and the rest is fp16.
// CHECK-LABEL: lookup(
// CHECK:       ui16> = cast(
// CHECK:       f16> = gather(
// CHECK:       f16> = tanh(
func.func @lookup(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01], [6.250000e-01, 1.250000e-01]]> : tensor<4x2xf32>
  %0 = "stablehlo.gather"(%cst, %arg0) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<4x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %1 = stablehlo.tanh %0 : tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// -----

// Attention stays decomposed and channels first, with its scale in the weights.
// CHECK-LABEL: attention(
// CHECK-NOT:   {{transpose|multiply}}(
// CHECK:       f16> = softmax(
// CHECK-NOT:   transpose(
// CHECK:       return
func.func @attention(%arg0: tensor<1x4x3xf32>) -> tensor<1x4x3xf32> {
  %cst = stablehlo.constant dense<[[-6.250000e-01, 2.500000e-01, -2.500000e-01, 6.250000e-01], [1.250000e-01, -3.750000e-01, 5.000000e-01, 0.000000e+00], [-5.000000e-01, 3.750000e-01, -1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01, 6.250000e-01, 1.250000e-01]]> : tensor<4x4xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<1x4x3xf32>, tensor<4x4xf32>) -> tensor<1x3x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x3x4xf32>) -> tensor<1x3x2x2xf32>
  %2 = stablehlo.transpose %1, dims = [0, 2, 1, 3] : (tensor<1x3x2x2xf32>) -> tensor<1x2x3x2xf32>
  %cst_0 = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01, -1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01, 6.250000e-01, 1.250000e-01], [-3.750000e-01, 5.000000e-01, 0.000000e+00, -5.000000e-01], [3.750000e-01, -1.250000e-01, -6.250000e-01, 2.500000e-01]]> : tensor<4x4xf32>
  %3 = stablehlo.dot_general %arg0, %cst_0, contracting_dims = [1] x [1] : (tensor<1x4x3xf32>, tensor<4x4xf32>) -> tensor<1x3x4xf32>
  %4 = stablehlo.reshape %3 : (tensor<1x3x4xf32>) -> tensor<1x3x2x2xf32>
  %5 = stablehlo.transpose %4, dims = [0, 2, 1, 3] : (tensor<1x3x2x2xf32>) -> tensor<1x2x3x2xf32>
  %cst_1 = stablehlo.constant dense<[[-3.750000e-01, 5.000000e-01, 0.000000e+00, -5.000000e-01], [3.750000e-01, -1.250000e-01, -6.250000e-01, 2.500000e-01], [-2.500000e-01, 6.250000e-01, 1.250000e-01, -3.750000e-01], [5.000000e-01, 0.000000e+00, -5.000000e-01, 3.750000e-01]]> : tensor<4x4xf32>
  %6 = stablehlo.dot_general %arg0, %cst_1, contracting_dims = [1] x [1] : (tensor<1x4x3xf32>, tensor<4x4xf32>) -> tensor<1x3x4xf32>
  %7 = stablehlo.reshape %6 : (tensor<1x3x4xf32>) -> tensor<1x3x2x2xf32>
  %8 = stablehlo.transpose %7, dims = [0, 2, 1, 3] : (tensor<1x3x2x2xf32>) -> tensor<1x2x3x2xf32>
  %9 = stablehlo.dot_general %2, %5, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [3] : (tensor<1x2x3x2xf32>, tensor<1x2x3x2xf32>) -> tensor<1x2x3x3xf32>
  %10 = stablehlo.composite "irt.softmax" %9 {composite_attributes = {axis = 3 : i64}, decomposition = @irt.softmax} : (tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %11 = stablehlo.dot_general %10, %8, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2] : (tensor<1x2x3x3xf32>, tensor<1x2x3x2xf32>) -> tensor<1x2x3x2xf32>
  %12 = stablehlo.transpose %11, dims = [0, 2, 1, 3] : (tensor<1x2x3x2xf32>) -> tensor<1x3x2x2xf32>
  %13 = stablehlo.reshape %12 : (tensor<1x3x2x2xf32>) -> tensor<1x3x4xf32>
  %cst_2 = stablehlo.constant dense<[[0.000000e+00, -5.000000e-01, 3.750000e-01, -1.250000e-01], [-6.250000e-01, 2.500000e-01, -2.500000e-01, 6.250000e-01], [1.250000e-01, -3.750000e-01, 5.000000e-01, 0.000000e+00], [-5.000000e-01, 3.750000e-01, -1.250000e-01, -6.250000e-01]]> : tensor<4x4xf32>
  %14 = stablehlo.dot_general %13, %cst_2, contracting_dims = [2] x [1] : (tensor<1x3x4xf32>, tensor<4x4xf32>) -> tensor<1x3x4xf32>
  %15 = stablehlo.transpose %14, dims = [0, 2, 1] : (tensor<1x3x4xf32>) -> tensor<1x4x3xf32>
  return %15 : tensor<1x4x3xf32>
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
