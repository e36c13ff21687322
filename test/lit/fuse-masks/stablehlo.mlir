// RUN: irt-opt %s --split-input-file --fuse-masks --check | FileCheck %s

// CHECK-LABEL: @arithmetic(
// CHECK-NOT:   subtract
// CHECK:       select
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
func.func @arithmetic(%arg0: tensor<4xi1>) -> tensor<4xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<4xi1>) -> tensor<4xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<4xf32>
  %1 = stablehlo.subtract %cst, %0 : tensor<4xf32>
  %cst_0 = stablehlo.constant dense<-1.000000e+04> : tensor<4xf32>
  %2 = stablehlo.multiply %1, %cst_0 : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// A finite mask hides no row whole.
// CHECK-LABEL: @idle_guard(
// CHECK-NOT:   compare
// CHECK:       "irt.softmax"
// CHECK-NOT:   select
// CHECK:       {{^ *(func.)?return }}
func.func @idle_guard(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>) -> tensor<2x3x3xf32> {
  %cst = stablehlo.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01]]> : tensor<3x3xf32>
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %1 = stablehlo.broadcast_in_dim %cst, dims = [1, 2] : (tensor<3x3xf32>) -> tensor<2x3x3xf32>
  %2 = stablehlo.add %0, %1 : tensor<2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<2x3x3xf32>
  %3 = stablehlo.compare EQ, %2, %cst_0 : (tensor<2x3x3xf32>, tensor<2x3x3xf32>) -> tensor<2x3x3xi1>
  %c = stablehlo.constant dense<true> : tensor<i1>
  %4 = stablehlo.reduce(%3 init: %c) applies stablehlo.and across dimensions = [2] : (tensor<2x3x3xi1>, tensor<i1>) -> tensor<2x3xi1>
  %5 = stablehlo.composite "irt.softmax" %2 {composite_attributes = {axis = 2 : i64}, decomposition = @irt.softmax} : (tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xi1>) -> tensor<2x3x3xi1>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<2x3x3xf32>
  %7 = stablehlo.select %6, %cst_1, %5 : tensor<2x3x3xi1>, tensor<2x3x3xf32>
  return %7 : tensor<2x3x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<2x3x3xf32>) -> tensor<2x3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<2x3x3xf32>
  return %6 : tensor<2x3x3xf32>
}

// -----

// A mask that is an input may hide a row.
// CHECK-LABEL: @needed_guard(
// CHECK:       "irt.softmax"
// CHECK:       select
// CHECK:       {{^ *(func.)?return }}
func.func @needed_guard(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<3x3xf32>) -> tensor<2x3x3xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x3xf32>
  %1 = stablehlo.broadcast_in_dim %arg2, dims = [1, 2] : (tensor<3x3xf32>) -> tensor<2x3x3xf32>
  %2 = stablehlo.add %0, %1 : tensor<2x3x3xf32>
  %cst = stablehlo.constant dense<0xFF800000> : tensor<2x3x3xf32>
  %3 = stablehlo.compare EQ, %2, %cst : (tensor<2x3x3xf32>, tensor<2x3x3xf32>) -> tensor<2x3x3xi1>
  %c = stablehlo.constant dense<true> : tensor<i1>
  %4 = stablehlo.reduce(%3 init: %c) applies stablehlo.and across dimensions = [2] : (tensor<2x3x3xi1>, tensor<i1>) -> tensor<2x3xi1>
  %5 = stablehlo.composite "irt.softmax" %2 {composite_attributes = {axis = 2 : i64}, decomposition = @irt.softmax} : (tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xi1>) -> tensor<2x3x3xi1>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<2x3x3xf32>
  %7 = stablehlo.select %6, %cst_0, %5 : tensor<2x3x3xi1>, tensor<2x3x3xf32>
  return %7 : tensor<2x3x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<2x3x3xf32>) -> tensor<2x3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<2x3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [2] : (tensor<2x3x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<2x3x3xf32>
  return %6 : tensor<2x3x3xf32>
}

// -----

// A mask of integers may hold more than two values.
// CHECK-LABEL: @integers(
// CHECK:       subtract
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
func.func @integers(%arg0: tensor<4xi32>) -> tensor<4xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<4xi32>) -> tensor<4xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<4xf32>
  %1 = stablehlo.subtract %cst, %0 : tensor<4xf32>
  %cst_0 = stablehlo.constant dense<-1.000000e+04> : tensor<4xf32>
  %2 = stablehlo.multiply %1, %cst_0 : tensor<4xf32>
  return %2 : tensor<4xf32>
}
