// RUN: irt-opt %s --split-input-file --to-fp16 --fp16-interface --check --print-vocabulary | FileCheck %s

// No cast is left.
// CHECK-LABEL: product(
// CHECK-NOT:   cast(
// CHECK:       f16> = matmul(v0, v1
// CHECK-NOT:   cast(
// CHECK:       return
func.func @product(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

// Integers keep their type.
// CHECK-LABEL: integers(
// CHECK:       v0: <2xi32>, v1: <2x2xf16>
// CHECK:       i32> = add(
func.func @integers(%arg0: tensor<2xi32>, %arg1: tensor<2x2xf32>) -> (tensor<2xi32>, tensor<2x2xf32>) {
  %c = stablehlo.constant dense<1> : tensor<2xi32>
  %0 = stablehlo.add %arg0, %c : tensor<2xi32>
  %1 = stablehlo.dot_general %arg1, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1 : tensor<2xi32>, tensor<2x2xf32>
}
