// RUN: irt-opt %s --split-input-file --fuse-linear --linear-to-conv --check --print-vocabulary | FileCheck %s

// Both transposes go.
// CHECK-LABEL: between_transposes(
// CHECK-NOT:   transpose(v0
// CHECK:       conv(v0
// CHECK-NOT:   transpose(
// CHECK:       return
func.func @between_transposes(%arg0: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %cst = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<1x2x3xf32>, tensor<2x2xf32>) -> tensor<1x3x2xf32>
  %1 = stablehlo.transpose %0, dims = [0, 2, 1] : (tensor<1x3x2xf32>) -> tensor<1x2x3xf32>
  return %1 : tensor<1x2x3xf32>
}

// -----

// A convolution would need two transposes.
// CHECK-LABEL: channels_last(
// CHECK-NOT:   conv(
// CHECK:       return
func.func @channels_last(%arg0: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
  %cst = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [2] x [1] : (tensor<1x3x2xf32>, tensor<2x2xf32>) -> tensor<1x3x2xf32>
  return %0 : tensor<1x3x2xf32>
}

// -----

// A norm goes along the channels.
// CHECK-LABEL: with_a_norm(
// CHECK:       conv(v0
// CHECK:       layer_norm({{.*}}axes=(1,)
// CHECK-NOT:   transpose(
// CHECK:       return
func.func @with_a_norm(%arg0: tensor<1x2x3xf32>) -> tensor<1x4x3xf32> {
  %cst = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01], [6.250000e-01, 1.250000e-01]]> : tensor<4x2xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<1x2x3xf32>, tensor<4x2xf32>) -> tensor<1x3x4xf32>
  %1 = stablehlo.composite "irt.layer_norm" %0 {composite_attributes = {axes = [2], epsilon = 1.000000e-05 : f64}, decomposition = @irt.layer_norm} : (tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  %2 = stablehlo.transpose %1, dims = [0, 2, 1] : (tensor<1x3x4xf32>) -> tensor<1x4x3xf32>
  return %2 : tensor<1x4x3xf32>
}
func.func private @irt.layer_norm(%arg0: tensor<1x3x4xf32>) -> tensor<1x3x4xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x3x4xf32>, tensor<f32>) -> tensor<1x3xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x3xf32>) -> tensor<1x3x1xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<1x3x1xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<1x3x1xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1, 2] : (tensor<1x3x1xf32>) -> tensor<1x3x4xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<1x3x4xf32>
  %5 = stablehlo.multiply %4, %4 : tensor<1x3x4xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x3x4xf32>, tensor<f32>) -> tensor<1x3xf32>
  %7 = stablehlo.reshape %6 : (tensor<1x3xf32>) -> tensor<1x3x1xf32>
  %8 = stablehlo.divide %7, %cst_0 : tensor<1x3x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<1x3x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<1x3x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<1x3x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1, 2] : (tensor<1x3x1xf32>) -> tensor<1x3x4xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<1x3x4xf32>
  return %12 : tensor<1x3x4xf32>
}
