// RUN: irt-opt %s --split-input-file --fuse-attention --check | FileCheck %s

// CHECK-LABEL: @added_mask(
// CHECK-NOT:   dot_general
// CHECK:       "irt.attention" %arg0, %arg1, %arg2, %{{.*}}scale = 5.0
// CHECK-NOT:   dot_general
// CHECK:       {{^ *(func.)?return }}
func.func @added_mask(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>, %arg3: tensor<3x3xf32>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x3x3xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<2x3x3xf32>
  %2 = stablehlo.broadcast_in_dim %arg3, dims = [1, 2] : (tensor<3x3xf32>) -> tensor<2x3x3xf32>
  %3 = stablehlo.add %1, %2 : tensor<2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.subtract %3, %5 : tensor<2x3x3xf32>
  %7 = stablehlo.exponential %6 : tensor<2x3x3xf32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %8 = stablehlo.reduce(%7 init: %cst_1) applies stablehlo.add across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %9 = stablehlo.broadcast_in_dim %8, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %10 = stablehlo.divide %7, %9 : tensor<2x3x3xf32>
  %11 = stablehlo.dot_general %10, %arg2, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x3x3xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %11 : tensor<2x3x4xf32>
}

// -----

// Every row shows a key, so the lowest number hides as minus infinity does.
// CHECK-LABEL: @causal(
// CHECK-NOT:   dot_general
// CHECK:       "irt.attention" {{.*}}xi1>
// CHECK-NOT:   select
// CHECK:       {{^ *(func.)?return }}
func.func @causal(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x3x3xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<2x3x3xf32>
  %c = stablehlo.constant dense<[[true, false, false], [true, true, false], [true, true, true]]> : tensor<3x3xi1>
  %2 = stablehlo.broadcast_in_dim %c, dims = [1, 2] : (tensor<3x3xi1>) -> tensor<2x3x3xi1>
  %cst_0 = stablehlo.constant dense<-3.000000e+38> : tensor<2x3x3xf32>
  %3 = stablehlo.select %2, %1, %cst_0 : tensor<2x3x3xi1>, tensor<2x3x3xf32>
  %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_1) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.subtract %3, %5 : tensor<2x3x3xf32>
  %7 = stablehlo.exponential %6 : tensor<2x3x3xf32>
  %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %8 = stablehlo.reduce(%7 init: %cst_2) applies stablehlo.add across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %9 = stablehlo.broadcast_in_dim %8, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %10 = stablehlo.divide %7, %9 : tensor<2x3x3xf32>
  %11 = stablehlo.dot_general %10, %arg2, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x3x3xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %11 : tensor<2x3x4xf32>
}

// -----

// The heads of a group become rows, and the repeat goes.
// CHECK-LABEL: @grouped_heads(
// CHECK-NOT:   broadcast
// CHECK:       "irt.attention" {{.*}}tensor<1x2x6x4xf32>
// CHECK:       {{^ *(func.)?return }}
func.func @grouped_heads(%arg0: tensor<1x4x3x4xf32>, %arg1: tensor<1x2x3x4xf32>, %arg2: tensor<1x2x3x4xf32>) -> tensor<1x4x3x4xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 1, 3, 4] : (tensor<1x2x3x4xf32>) -> tensor<1x2x2x3x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x2x2x3x4xf32>) -> tensor<1x4x3x4xf32>
  %2 = stablehlo.broadcast_in_dim %arg2, dims = [0, 1, 3, 4] : (tensor<1x2x3x4xf32>) -> tensor<1x2x2x3x4xf32>
  %3 = stablehlo.reshape %2 : (tensor<1x2x2x3x4xf32>) -> tensor<1x4x3x4xf32>
  %4 = stablehlo.dot_general %arg0, %1, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [3] : (tensor<1x4x3x4xf32>, tensor<1x4x3x4xf32>) -> tensor<1x4x3x3xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<1x4x3x3xf32>
  %5 = stablehlo.multiply %4, %cst : tensor<1x4x3x3xf32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %6 = stablehlo.reduce(%5 init: %cst_0) applies stablehlo.maximum across dimensions = [3] : (tensor<1x4x3x3xf32>, tensor<f32>) -> tensor<1x4x3xf32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1, 2] : (tensor<1x4x3xf32>) -> tensor<1x4x3x3xf32>
  %8 = stablehlo.subtract %5, %7 : tensor<1x4x3x3xf32>
  %9 = stablehlo.exponential %8 : tensor<1x4x3x3xf32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %10 = stablehlo.reduce(%9 init: %cst_1) applies stablehlo.add across dimensions = [3] : (tensor<1x4x3x3xf32>, tensor<f32>) -> tensor<1x4x3xf32>
  %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1, 2] : (tensor<1x4x3xf32>) -> tensor<1x4x3x3xf32>
  %12 = stablehlo.divide %9, %11 : tensor<1x4x3x3xf32>
  %13 = stablehlo.dot_general %12, %3, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2] : (tensor<1x4x3x3xf32>, tensor<1x4x3x4xf32>) -> tensor<1x4x3x4xf32>
  return %13 : tensor<1x4x3x4xf32>
}

// -----

// Filling with -1e4 is neither adding it nor hiding.
// CHECK-LABEL: @mild_fill(
// CHECK-NOT:   irt.attention
// CHECK:       select
// CHECK-NOT:   irt.attention
// CHECK:       {{^ *(func.)?return }}
func.func @mild_fill(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>, %arg3: tensor<3x3xi1>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x3x3xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<2x3x3xf32>
  %2 = stablehlo.broadcast_in_dim %arg3, dims = [1, 2] : (tensor<3x3xi1>) -> tensor<2x3x3xi1>
  %cst_0 = stablehlo.constant dense<-1.000000e+04> : tensor<2x3x3xf32>
  %3 = stablehlo.select %2, %1, %cst_0 : tensor<2x3x3xi1>, tensor<2x3x3xf32>
  %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_1) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.subtract %3, %5 : tensor<2x3x3xf32>
  %7 = stablehlo.exponential %6 : tensor<2x3x3xf32>
  %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %8 = stablehlo.reduce(%7 init: %cst_2) applies stablehlo.add across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %9 = stablehlo.broadcast_in_dim %8, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %10 = stablehlo.divide %7, %9 : tensor<2x3x3xf32>
  %11 = stablehlo.dot_general %10, %arg2, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x3x3xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %11 : tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: @along_the_queries(
// CHECK-NOT:   irt.attention
// CHECK:       dot_general
// CHECK-NOT:   irt.attention
// CHECK:       {{^ *(func.)?return }}
func.func @along_the_queries(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x3x3xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %cst_0) applies stablehlo.maximum across dimensions = [1] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0, 2] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %4 = stablehlo.subtract %1, %3 : tensor<2x3x3xf32>
  %5 = stablehlo.exponential %4 : tensor<2x3x3xf32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %6 = stablehlo.reduce(%5 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [0, 2] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %8 = stablehlo.divide %5, %7 : tensor<2x3x3xf32>
  %9 = stablehlo.dot_general %8, %arg2, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x3x3xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %9 : tensor<2x3x4xf32>
}
