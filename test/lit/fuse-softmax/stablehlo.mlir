// RUN: irt-opt %s --split-input-file --fuse-softmax --check | FileCheck %s

// The axis is the one that is reduced, not the last.
// CHECK-LABEL: @down_the_columns(
// CHECK-NOT:   exponential
// CHECK:       "irt.softmax" %arg0 {{.*}}axis = 0
// CHECK-NOT:   divide
// CHECK:       {{^ *(func.)?return }}
func.func @down_the_columns(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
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

// No shift, and a product with the reciprocal.
// CHECK-LABEL: @by_the_reciprocal(
// CHECK-NOT:   exponential
// CHECK:       "irt.softmax"
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @by_the_reciprocal(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<2x1xf32>
  %3 = stablehlo.divide %cst_0, %2 : tensor<2x1xf32>
  %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %5 = stablehlo.multiply %0, %4 : tensor<2x4xf32>
  return %5 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @wide_sum(
// CHECK-NOT:   convert
// CHECK:       "irt.softmax"
// CHECK-NOT:   convert
// CHECK:       {{^ *(func.)?return }}
func.func @wide_sum(%arg0: tensor<2x4xf16>) -> tensor<2x4xf16> {
  %cst = stablehlo.constant dense<0xFC00> : tensor<f16>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x4xf16>, tensor<f16>) -> tensor<2xf16>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf16>) -> tensor<2x4xf16>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x4xf16>
  %3 = stablehlo.exponential %2 : tensor<2x4xf16>
  %4 = stablehlo.convert %3 : (tensor<2x4xf16>) -> tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %5 = stablehlo.reduce(%4 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %6 = stablehlo.reshape %5 : (tensor<2xf32>) -> tensor<2x1xf32>
  %7 = stablehlo.convert %6 : (tensor<2x1xf32>) -> tensor<2x1xf16>
  %8 = stablehlo.broadcast_in_dim %7, dims = [0, 1] : (tensor<2x1xf16>) -> tensor<2x4xf16>
  %9 = stablehlo.divide %3, %8 : tensor<2x4xf16>
  return %9 : tensor<2x4xf16>
}

// -----

// CHECK-LABEL: @logarithm(
// CHECK:       "irt.log_softmax"
// CHECK-NOT:   stablehlo.log
// CHECK:       {{^ *(func.)?return }}
func.func @logarithm(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x4xf32>
  %3 = stablehlo.exponential %2 : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %5 = stablehlo.reshape %4 : (tensor<2xf32>) -> tensor<2x1xf32>
  %6 = stablehlo.log %5 : tensor<2x1xf32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %8 = stablehlo.subtract %2, %7 : tensor<2x4xf32>
  return %8 : tensor<2x4xf32>
}

// -----

// The maximum is taken along one axis and the sum along another, so the shift stays.
// CHECK-LABEL: @two_axes(
// CHECK:       subtract
// CHECK:       "irt.softmax" {{.*}}axis = 1
// CHECK:       {{^ *(func.)?return }}
func.func @two_axes(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xf32>) -> tensor<3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<3xf32>) -> tensor<3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x3xf32>
  return %6 : tensor<3x3xf32>
}

// -----

// CHECK-LABEL: @exponential_returned(
// CHECK-NOT:   composite
// CHECK:       exponential
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
func.func @exponential_returned(%arg0: tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
  %0 = stablehlo.exponential %arg0 : tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %3 = stablehlo.divide %0, %2 : tensor<2x4xf32>
  return %3, %0 : tensor<2x4xf32>, tensor<2x4xf32>
}
