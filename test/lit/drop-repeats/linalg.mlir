// RUN: irt-opt %s --split-input-file --drop-repeats --check --print-vocabulary | FileCheck %s

// Three heads share each set of keys.
// CHECK-LABEL: main(
// CHECK-NOT:   <6x5x4xf32>
// CHECK:       <2x3x{{(1x)?}}5xf32> = {{(einsum|matmul)}}(
// CHECK:       return
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
func.func @main(%arg0: tensor<6x1x4xf32>, %arg1: tensor<2x5x4xf32>) -> tensor<6x1x5xf32> {
  %0 = tensor.empty() : tensor<2x3x5x4xf32>
  %broadcasted = linalg.broadcast ins(%arg1 : tensor<2x5x4xf32>) outs(%0 : tensor<2x3x5x4xf32>) dimensions = [1] 
  %collapsed = tensor.collapse_shape %broadcasted [[0, 1], [2], [3]] : tensor<2x3x5x4xf32> into tensor<6x5x4xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %1 = tensor.empty() : tensor<6x1x5xf32>
  %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<6x1x5xf32>) -> tensor<6x1x5xf32>
  %3 = linalg.batch_matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %collapsed : tensor<6x1x4xf32>, tensor<6x5x4xf32>) outs(%2 : tensor<6x1x5xf32>) -> tensor<6x1x5xf32>
  return %3 : tensor<6x1x5xf32>
}

// -----

// Each copy is scaled differently.
// CHECK-LABEL: main(
// CHECK:       <6x4x5xf32> = multiply(
// CHECK:       <6x1x5xf32> = matmul(
// CHECK:       return
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, 0, 0)>
func.func @main(%arg0: tensor<6x1x4xf32>, %arg1: tensor<2x4x5xf32>, %arg2: tensor<6x1x1xf32>) -> tensor<6x1x5xf32> {
  %0 = tensor.empty() : tensor<2x3x4x5xf32>
  %broadcasted = linalg.broadcast ins(%arg1 : tensor<2x4x5xf32>) outs(%0 : tensor<2x3x4x5xf32>) dimensions = [1] 
  %collapsed = tensor.collapse_shape %broadcasted [[0, 1], [2], [3]] : tensor<2x3x4x5xf32> into tensor<6x4x5xf32>
  %1 = tensor.empty() : tensor<6x4x5xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed, %arg2 : tensor<6x4x5xf32>, tensor<6x1x1xf32>) outs(%1 : tensor<6x4x5xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %6 = arith.mulf %in, %in_0 : f32
    linalg.yield %6 : f32
  } -> tensor<6x4x5xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %3 = tensor.empty() : tensor<6x1x5xf32>
  %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<6x1x5xf32>) -> tensor<6x1x5xf32>
  %5 = linalg.batch_matmul ins(%arg0, %2 : tensor<6x1x4xf32>, tensor<6x4x5xf32>) outs(%4 : tensor<6x1x5xf32>) -> tensor<6x1x5xf32>
  return %5 : tensor<6x1x5xf32>
}
