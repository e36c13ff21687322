// RUN: irt-opt %s --split-input-file --drop-repeats --check --print-vocabulary | FileCheck %s

// Three heads share each set of keys.
// CHECK-LABEL: main(
// CHECK-NOT:   <6x5x4xf32>
// CHECK:       <2x3x{{(1x)?}}5xf32> = {{(einsum|matmul)}}(
// CHECK:       return
func.func @main(%arg0: tensor<6x1x4xf32>, %arg1: tensor<2x5x4xf32>) -> tensor<6x1x5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 2, 3] : (tensor<2x5x4xf32>) -> tensor<2x3x5x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<2x3x5x4xf32>) -> tensor<6x5x4xf32>
  %2 = stablehlo.dot_general %arg0, %1, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<6x1x4xf32>, tensor<6x5x4xf32>) -> tensor<6x1x5xf32>
  return %2 : tensor<6x1x5xf32>
}

// -----

// Each copy is scaled differently.
// CHECK-LABEL: main(
// CHECK:       <6x4x5xf32> = multiply(
// CHECK:       <6x1x5xf32> = matmul(
// CHECK:       return
func.func @main(%arg0: tensor<6x1x4xf32>, %arg1: tensor<2x4x5xf32>, %arg2: tensor<6x1x1xf32>) -> tensor<6x1x5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 2, 3] : (tensor<2x4x5xf32>) -> tensor<2x3x4x5xf32>
  %1 = stablehlo.reshape %0 : (tensor<2x3x4x5xf32>) -> tensor<6x4x5xf32>
  %2 = stablehlo.broadcast_in_dim %arg2, dims = [0, 1, 2] : (tensor<6x1x1xf32>) -> tensor<6x4x5xf32>
  %3 = stablehlo.multiply %1, %2 : tensor<6x4x5xf32>
  %4 = stablehlo.dot_general %arg0, %3, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<6x1x4xf32>, tensor<6x4x5xf32>) -> tensor<6x1x5xf32>
  return %4 : tensor<6x1x5xf32>
}
