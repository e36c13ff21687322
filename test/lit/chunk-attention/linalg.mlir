// RUN: irt-opt %s --split-input-file --chunk-attention=queries=2 --check --print-vocabulary | FileCheck %s

// Keys and values stay whole, and the remainder is a chunk of its own.
// CHECK-LABEL: three_queries(
// CHECK:       <2x4xf32> = softmax(
// CHECK:       <1x4xf32> = softmax(
// CHECK:       <3x2xf32> = concat(
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @three_queries(%arg0: tensor<3x2xf32>, %arg1: tensor<4x2xf32>, %arg2: tensor<4x2xf32>) -> tensor<3x2xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<3x4xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<3x4xf32>) -> tensor<3x4xf32>
  %2 = linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %arg1 : tensor<3x2xf32>, tensor<4x2xf32>) outs(%1 : tensor<3x4xf32>) -> tensor<3x4xf32>
  %3 = linalg.softmax dimension(1) ins(%2 : tensor<3x4xf32>) outs(%0 : tensor<3x4xf32>) -> tensor<3x4xf32>
  %4 = tensor.empty() : tensor<3x2xf32>
  %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<3x2xf32>) -> tensor<3x2xf32>
  %6 = linalg.matmul ins(%3, %arg2 : tensor<3x4xf32>, tensor<4x2xf32>) outs(%5 : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %6 : tensor<3x2xf32>
}

// -----

// These fit one chunk.
// CHECK-LABEL: two_queries(
// CHECK-NOT:   concat(
// CHECK:       return
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @two_queries(%arg0: tensor<2x2xf32>, %arg1: tensor<4x2xf32>, %arg2: tensor<4x2xf32>) -> tensor<2x2xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x4xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x4xf32>) -> tensor<2x4xf32>
  %2 = linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %arg1 : tensor<2x2xf32>, tensor<4x2xf32>) outs(%1 : tensor<2x4xf32>) -> tensor<2x4xf32>
  %3 = linalg.softmax dimension(1) ins(%2 : tensor<2x4xf32>) outs(%0 : tensor<2x4xf32>) -> tensor<2x4xf32>
  %4 = tensor.empty() : tensor<2x2xf32>
  %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %6 = linalg.matmul ins(%3, %arg2 : tensor<2x4xf32>, tensor<4x2xf32>) outs(%5 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %6 : tensor<2x2xf32>
}
