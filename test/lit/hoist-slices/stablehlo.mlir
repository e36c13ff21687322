// RUN: irt-opt %s --split-input-file --hoist-slices --check --print-vocabulary | FileCheck %s

// Through a product and a residual sum.
// CHECK-LABEL: main(
// CHECK:       <2x2x4xf32> = matmul(
// CHECK:       <2x2x4xf32> = tanh(
// CHECK:       return
func.func @main(%arg0: tensor<2x6x4xf32>, %arg1: tensor<4x4xf32>) -> tensor<2x2x4xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [2] x [0] : (tensor<2x6x4xf32>, tensor<4x4xf32>) -> tensor<2x6x4xf32>
  %1 = stablehlo.tanh %0 : tensor<2x6x4xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<2x6x4xf32>
  %3 = stablehlo.slice %2 [0:2, 4:6, 0:4] : (tensor<2x6x4xf32>) -> tensor<2x2x4xf32>
  return %3 : tensor<2x2x4xf32>
}

// -----

// A sum needs all that it runs along.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = exp(
// CHECK:       reduce_sum(
// CHECK:       return
func.func @main(%arg0: tensor<2x6xf32>) -> tensor<2x1xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<2x6xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x6xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<2xf32>) -> tensor<2x6xf32>
  %3 = stablehlo.divide %arg0, %2 : tensor<2x6xf32>
  %4 = stablehlo.slice %3 [0:2, 0:1] : (tensor<2x6xf32>) -> tensor<2x1xf32>
  return %4 : tensor<2x1xf32>
}

// -----

// The whole is returned too.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = tanh(
// CHECK:       return
func.func @main(%arg0: tensor<2x6xf32>) -> (tensor<2xf32>, tensor<2x6xf32>) {
  %0 = stablehlo.tanh %arg0 : tensor<2x6xf32>
  %1 = stablehlo.slice %0 [0:2, 5:6] : (tensor<2x6xf32>) -> tensor<2x1xf32>
  %2 = stablehlo.reshape %1 : (tensor<2x1xf32>) -> tensor<2xf32>
  return %2, %0 : tensor<2xf32>, tensor<2x6xf32>
}

// -----

// Most of it is kept.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = tanh(
// CHECK:       return
func.func @main(%arg0: tensor<2x6xf32>) -> tensor<2x5xf32> {
  %0 = stablehlo.tanh %arg0 : tensor<2x6xf32>
  %1 = stablehlo.slice %0 [0:2, 1:6] : (tensor<2x6xf32>) -> tensor<2x5xf32>
  return %1 : tensor<2x5xf32>
}
