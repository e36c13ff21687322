// RUN: irt-opt %s --split-input-file --to-fp16 --fp16-interface --check --print-vocabulary | FileCheck %s

// No cast is left.
// CHECK-LABEL: product(
// CHECK-NOT:   cast(
// CHECK:       f16> = matmul(v0, v1
// CHECK-NOT:   cast(
// CHECK:       return
func.func @product(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = linalg.matmul ins(%arg0, %arg1 : tensor<2x3xf32>, tensor<3x2xf32>) outs(%1 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// -----

// Integers keep their type.
// CHECK-LABEL: integers(
// CHECK:       v0: <2xi32>, v1: <2x2xf16>
// CHECK:       i32> = add(
#map = affine_map<(d0) -> (d0)>
func.func @integers(%arg0: tensor<2xi32>, %arg1: tensor<2x2xf32>) -> (tensor<2xi32>, tensor<2x2xf32>) {
  %0 = tensor.empty() : tensor<2xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<2xi32>) outs(%0 : tensor<2xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c1_i32 = arith.constant 1 : i32
    %5 = arith.addi %in, %c1_i32 : i32
    linalg.yield %5 : i32
  } -> tensor<2xi32>
  %cst = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<2x2xf32>
  %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = linalg.matmul ins(%arg1, %arg1 : tensor<2x2xf32>, tensor<2x2xf32>) outs(%3 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1, %4 : tensor<2xi32>, tensor<2x2xf32>
}
