// RUN: irt-opt %s --split-input-file --fuse-layer-norm --check | FileCheck %s

// CHECK-LABEL: @centred(
// CHECK-NOT:   subtract
// CHECK:       "irt.layer_norm" %arg0, %{{.*}}, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @centred(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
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
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<2x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<2x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<2x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00, 5.000000e-01]> : tensor<4xf32>
  %13 = stablehlo.broadcast_in_dim %cst_2, dims = [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %14 = stablehlo.multiply %12, %13 : tensor<2x4xf32>
  %15 = stablehlo.add %14, %13 : tensor<2x4xf32>
  return %15 : tensor<2x4xf32>
}

// -----

// The variance is the mean square less the squared mean, and the scale is folded into the root.
// CHECK-LABEL: @moments(
// CHECK-NOT:   subtract
// CHECK:       "irt.layer_norm" %arg0, %{{.*}}, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @moments(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00, 5.000000e-01]> : tensor<4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reshape %0 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_1 = stablehlo.constant dense<4.000000e+00> : tensor<2x1xf32>
  %2 = stablehlo.divide %1, %cst_1 : tensor<2x1xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<2x4xf32>
  %5 = stablehlo.multiply %arg0, %arg0 : tensor<2x4xf32>
  %6 = stablehlo.reduce(%5 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %7 = stablehlo.reshape %6 : (tensor<2xf32>) -> tensor<2x1xf32>
  %8 = stablehlo.divide %7, %cst_1 : tensor<2x1xf32>
  %9 = stablehlo.multiply %2, %2 : tensor<2x1xf32>
  %10 = stablehlo.subtract %8, %9 : tensor<2x1xf32>
  %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<2x1xf32>
  %11 = stablehlo.maximum %10, %cst_2 : tensor<2x1xf32>
  %cst_3 = stablehlo.constant dense<9.99999974E-6> : tensor<2x1xf32>
  %12 = stablehlo.add %11, %cst_3 : tensor<2x1xf32>
  %13 = stablehlo.rsqrt %12 : tensor<2x1xf32>
  %14 = stablehlo.broadcast_in_dim %13, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %15 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %16 = stablehlo.multiply %14, %15 : tensor<2x4xf32>
  %17 = stablehlo.multiply %4, %16 : tensor<2x4xf32>
  %18 = stablehlo.add %17, %15 : tensor<2x4xf32>
  return %18 : tensor<2x4xf32>
}

// -----

// A scale of shape (1,) is repeated.
// CHECK-LABEL: @one_scale_for_all(
// CHECK:       "irt.layer_norm" %arg0, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @one_scale_for_all(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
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
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<2x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<2x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<2x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<2x4xf32>
  %cst_2 = stablehlo.constant dense<3.000000e+00> : tensor<2x4xf32>
  %13 = stablehlo.multiply %12, %cst_2 : tensor<2x4xf32>
  return %13 : tensor<2x4xf32>
}

// -----

// A scale along another axis of the same size stays outside.
// CHECK-LABEL: @scale_along_rows(
// CHECK:       "irt.layer_norm" %arg0 {
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
func.func @scale_along_rows(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.reshape %0 : (tensor<3xf32>) -> tensor<3x1xf32>
  %cst_0 = stablehlo.constant dense<3.000000e+00> : tensor<3x1xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<3x1xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1] : (tensor<3x1xf32>) -> tensor<3x3xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<3x3xf32>
  %5 = stablehlo.multiply %4, %4 : tensor<3x3xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %7 = stablehlo.reshape %6 : (tensor<3xf32>) -> tensor<3x1xf32>
  %8 = stablehlo.divide %7, %cst_0 : tensor<3x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<3x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<3x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<3x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<3x1xf32>) -> tensor<3x3xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<3x3xf32>
  %cst_2 = stablehlo.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00]]> : tensor<3x1xf32>
  %13 = stablehlo.broadcast_in_dim %cst_2, dims = [0, 1] : (tensor<3x1xf32>) -> tensor<3x3xf32>
  %14 = stablehlo.multiply %12, %13 : tensor<3x3xf32>
  return %14 : tensor<3x3xf32>
}

// -----

// The mean is taken along another axis than the variance.
// CHECK-LABEL: @other_mean(
// CHECK-NOT:   composite
// CHECK:       rsqrt
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
func.func @other_mean(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.reshape %0 : (tensor<3xf32>) -> tensor<1x3xf32>
  %cst_0 = stablehlo.constant dense<3.000000e+00> : tensor<1x3xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<1x3xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1] : (tensor<1x3xf32>) -> tensor<3x3xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<3x3xf32>
  %5 = stablehlo.multiply %4, %4 : tensor<3x3xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %7 = stablehlo.reshape %6 : (tensor<3xf32>) -> tensor<3x1xf32>
  %cst_1 = stablehlo.constant dense<3.000000e+00> : tensor<3x1xf32>
  %8 = stablehlo.divide %7, %cst_1 : tensor<3x1xf32>
  %cst_2 = stablehlo.constant dense<9.99999997E-7> : tensor<3x1xf32>
  %9 = stablehlo.add %8, %cst_2 : tensor<3x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<3x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<3x1xf32>) -> tensor<3x3xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<3x3xf32>
  return %12 : tensor<3x3xf32>
}
