// RUN: irt-opt %s --split-input-file --chunk-attention=queries=2 --check --print-vocabulary | FileCheck %s

// Keys and values stay whole, and the remainder is a chunk of its own.
// CHECK-LABEL: three_queries(
// CHECK:       <2x4xf32> = softmax(
// CHECK:       <1x4xf32> = softmax(
// CHECK:       <3x2xf32> = concat(
func.func @three_queries(%arg0: tensor<3x2xf32>, %arg1: tensor<4x2xf32>, %arg2: tensor<4x2xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [1] : (tensor<3x2xf32>, tensor<4x2xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<3x4xf32>) -> tensor<3x4xf32>
  %2 = stablehlo.dot_general %1, %arg2, contracting_dims = [1] x [0] : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}
func.func private @irt.softmax(%arg0: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<3xf32>) -> tensor<3x4xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x4xf32>
  %3 = stablehlo.exponential %2 : tensor<3x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<3xf32>) -> tensor<3x4xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x4xf32>
  return %6 : tensor<3x4xf32>
}

// -----

// These fit one chunk.
// CHECK-LABEL: two_queries(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @two_queries(%arg0: tensor<2x2xf32>, %arg1: tensor<4x2xf32>, %arg2: tensor<4x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [1] : (tensor<2x2xf32>, tensor<4x2xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %2 = stablehlo.dot_general %1, %arg2, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}
func.func private @irt.softmax(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x4xf32>
  %3 = stablehlo.exponential %2 : tensor<2x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %6 = stablehlo.divide %3, %5 : tensor<2x4xf32>
  return %6 : tensor<2x4xf32>
}

// -----

// A mask is cut with the queries.
// CHECK-LABEL: masked(
// CHECK-COUNT-2:  <2x3xf32> = softmax(
func.func @masked(%arg0: tensor<4x2xf32>, %arg1: tensor<3x2xf32>, %arg2: tensor<3x2xf32>, %arg3: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %cst = stablehlo.constant dense<2.000000e+00> : tensor<4x3xf32>
  %0 = stablehlo.multiply %arg3, %cst : tensor<4x3xf32>
  %1 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [1] : (tensor<4x2xf32>, tensor<3x2xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.add %0, %1 : tensor<4x3xf32>
  %3 = stablehlo.composite "irt.softmax" %2 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %4 = stablehlo.dot_general %3, %arg2, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
  return %4 : tensor<4x2xf32>
}
func.func private @irt.softmax(%arg0: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<4x3xf32>
  %3 = stablehlo.exponential %2 : tensor<4x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<4x3xf32>
  return %6 : tensor<4x3xf32>
}

// -----

// With the values first, the chunks are joined along the last axis.
// CHECK-LABEL: channels_first(
// CHECK-COUNT-2:  softmax(
// CHECK:       concat({{.*}}axis=1
func.func @channels_first(%arg0: tensor<2x4xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<2x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [0] x [0] : (tensor<2x4xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.dot_general %arg2, %1, contracting_dims = [1] x [1] : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}
func.func private @irt.softmax(%arg0: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<4x3xf32>
  %3 = stablehlo.exponential %2 : tensor<4x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<4x3xf32>
  return %6 : tensor<4x3xf32>
}

// -----

// A softmax over the queries needs them all.
// CHECK-LABEL: over_queries(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @over_queries(%arg0: tensor<4x2xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<3x2xf32>) -> tensor<4x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<4x2xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 0 : i64}, decomposition = @irt.softmax} : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.dot_general %1, %arg2, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
  return %2 : tensor<4x2xf32>
}
func.func private @irt.softmax(%arg0: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<4x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<4x3xf32>
  %3 = stablehlo.exponential %2 : tensor<4x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<4x3xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [1] : (tensor<3xf32>) -> tensor<4x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<4x3xf32>
  return %6 : tensor<4x3xf32>
}

// -----

// The weights are wanted whole.
// CHECK-LABEL: weights_returned(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @weights_returned(%arg0: tensor<4x2xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<3x2xf32>) -> (tensor<4x2xf32>, tensor<4x3xf32>) {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<4x2xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.dot_general %1, %arg2, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
  return %2, %1 : tensor<4x2xf32>, tensor<4x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<4x3xf32>
  %3 = stablehlo.exponential %2 : tensor<4x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<4x3xf32>
  return %6 : tensor<4x3xf32>
}
