// RUN: irt-opt %s --split-input-file --fuse-group-norm --check | FileCheck %s

// CHECK-LABEL: @two_groups(
// CHECK-NOT:   subtract
// CHECK:       "irt.group_norm" %arg0, %{{.*}}groups = 2
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @two_groups(%arg0: tensor<1x4x3xf32>) -> tensor<1x4x3xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<1x4x3xf32>) -> tensor<1x2x6xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x2x6xf32>, tensor<f32>) -> tensor<1x2xf32>
  %2 = stablehlo.reshape %1 : (tensor<1x2xf32>) -> tensor<1x2x1xf32>
  %cst_0 = stablehlo.constant dense<6.000000e+00> : tensor<1x2x1xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<1x2x1xf32>
  %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1, 2] : (tensor<1x2x1xf32>) -> tensor<1x2x6xf32>
  %5 = stablehlo.subtract %0, %4 : tensor<1x2x6xf32>
  %6 = stablehlo.multiply %5, %5 : tensor<1x2x6xf32>
  %7 = stablehlo.reduce(%6 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x2x6xf32>, tensor<f32>) -> tensor<1x2xf32>
  %8 = stablehlo.reshape %7 : (tensor<1x2xf32>) -> tensor<1x2x1xf32>
  %9 = stablehlo.divide %8, %cst_0 : tensor<1x2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<1x2x1xf32>
  %10 = stablehlo.add %9, %cst_1 : tensor<1x2x1xf32>
  %11 = stablehlo.rsqrt %10 : tensor<1x2x1xf32>
  %12 = stablehlo.broadcast_in_dim %11, dims = [0, 1, 2] : (tensor<1x2x1xf32>) -> tensor<1x2x6xf32>
  %13 = stablehlo.multiply %5, %12 : tensor<1x2x6xf32>
  %14 = stablehlo.reshape %13 : (tensor<1x2x6xf32>) -> tensor<1x4x3xf32>
  %cst_2 = stablehlo.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00], [5.000000e-01]]> : tensor<4x1xf32>
  %15 = stablehlo.broadcast_in_dim %cst_2, dims = [1, 2] : (tensor<4x1xf32>) -> tensor<1x4x3xf32>
  %16 = stablehlo.multiply %14, %15 : tensor<1x4x3xf32>
  return %16 : tensor<1x4x3xf32>
}

// -----

// CHECK-LABEL: @instance(
// CHECK:       "irt.group_norm" {{.*}}groups = 3
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @instance(%arg0: tensor<1x3x3xf32>) -> tensor<1x3x3xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x3x3xf32>, tensor<f32>) -> tensor<1x3xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x3xf32>) -> tensor<1x3x1xf32>
  %cst_0 = stablehlo.constant dense<3.000000e+00> : tensor<1x3x1xf32>
  %2 = stablehlo.divide %1, %cst_0 : tensor<1x3x1xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 1, 2] : (tensor<1x3x1xf32>) -> tensor<1x3x3xf32>
  %4 = stablehlo.subtract %arg0, %3 : tensor<1x3x3xf32>
  %5 = stablehlo.multiply %4, %4 : tensor<1x3x3xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x3x3xf32>, tensor<f32>) -> tensor<1x3xf32>
  %7 = stablehlo.reshape %6 : (tensor<1x3xf32>) -> tensor<1x3x1xf32>
  %8 = stablehlo.divide %7, %cst_0 : tensor<1x3x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<1x3x1xf32>
  %9 = stablehlo.add %8, %cst_1 : tensor<1x3x1xf32>
  %10 = stablehlo.rsqrt %9 : tensor<1x3x1xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1, 2] : (tensor<1x3x1xf32>) -> tensor<1x3x3xf32>
  %12 = stablehlo.multiply %4, %11 : tensor<1x3x3xf32>
  %cst_2 = stablehlo.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00]]> : tensor<3x1xf32>
  %13 = stablehlo.broadcast_in_dim %cst_2, dims = [1, 2] : (tensor<3x1xf32>) -> tensor<1x3x3xf32>
  %14 = stablehlo.multiply %12, %13 : tensor<1x3x3xf32>
  %15 = stablehlo.add %14, %13 : tensor<1x3x3xf32>
  return %15 : tensor<1x3x3xf32>
}

// -----

// A set that holds one and a half channels is no group.
// CHECK-LABEL: @groups_across_channels(
// CHECK-NOT:   irt.group_norm
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
func.func @groups_across_channels(%arg0: tensor<1x3x4xf32>) -> tensor<1x3x4xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<1x3x4xf32>) -> tensor<1x2x6xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x2x6xf32>, tensor<f32>) -> tensor<1x2xf32>
  %2 = stablehlo.reshape %1 : (tensor<1x2xf32>) -> tensor<1x2x1xf32>
  %cst_0 = stablehlo.constant dense<6.000000e+00> : tensor<1x2x1xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<1x2x1xf32>
  %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1, 2] : (tensor<1x2x1xf32>) -> tensor<1x2x6xf32>
  %5 = stablehlo.subtract %0, %4 : tensor<1x2x6xf32>
  %6 = stablehlo.multiply %5, %5 : tensor<1x2x6xf32>
  %7 = stablehlo.reduce(%6 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<1x2x6xf32>, tensor<f32>) -> tensor<1x2xf32>
  %8 = stablehlo.reshape %7 : (tensor<1x2xf32>) -> tensor<1x2x1xf32>
  %9 = stablehlo.divide %8, %cst_0 : tensor<1x2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999974E-6> : tensor<1x2x1xf32>
  %10 = stablehlo.add %9, %cst_1 : tensor<1x2x1xf32>
  %11 = stablehlo.rsqrt %10 : tensor<1x2x1xf32>
  %12 = stablehlo.broadcast_in_dim %11, dims = [0, 1, 2] : (tensor<1x2x1xf32>) -> tensor<1x2x6xf32>
  %13 = stablehlo.multiply %5, %12 : tensor<1x2x6xf32>
  %14 = stablehlo.reshape %13 : (tensor<1x2x6xf32>) -> tensor<1x3x4xf32>
  %cst_2 = stablehlo.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00]]> : tensor<3x1xf32>
  %15 = stablehlo.broadcast_in_dim %cst_2, dims = [1, 2] : (tensor<3x1xf32>) -> tensor<1x3x4xf32>
  %16 = stablehlo.multiply %14, %15 : tensor<1x3x4xf32>
  return %16 : tensor<1x3x4xf32>
}
