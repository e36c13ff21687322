// RUN: irt-opt %s --split-input-file --hoist-slices --check --print-vocabulary | FileCheck %s

// Through a product and a residual sum.
// CHECK-LABEL: main(
// CHECK:       <2x2x4xf32> = matmul(
// CHECK:       <2x2x4xf32> = tanh(
// CHECK:       return
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d3, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
func.func @main(%arg0: tensor<2x6x4xf32>, %arg1: tensor<4x4xf32>) -> tensor<2x2x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x6x4xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x6x4xf32>) -> tensor<2x6x4xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<2x6x4xf32>, tensor<4x4xf32>) outs(%1 : tensor<2x6x4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %4 = arith.mulf %in, %in_0 : f32
    %5 = arith.addf %out, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<2x6x4xf32>
  %3 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %arg0 : tensor<2x6x4xf32>, tensor<2x6x4xf32>) outs(%0 : tensor<2x6x4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %4 = math.tanh %in : f32
    %5 = arith.addf %in_0, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<2x6x4xf32>
  %extracted_slice = tensor.extract_slice %3[0, 4, 0] [2, 2, 4] [1, 1, 1] : tensor<2x6x4xf32> to tensor<2x2x4xf32>
  return %extracted_slice : tensor<2x2x4xf32>
}

// -----

// A sum needs all that it runs along.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = exp(
// CHECK:       reduce_sum(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
func.func @main(%arg0: tensor<2x6xf32>) -> tensor<2x1xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x6xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = math.exp %in : f32
    %6 = arith.addf %5, %out : f32
    linalg.yield %6 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x6xf32>
  %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %2 : tensor<2x6xf32>, tensor<2xf32>) outs(%3 : tensor<2x6xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %5 = arith.divf %in, %in_0 : f32
    linalg.yield %5 : f32
  } -> tensor<2x6xf32>
  %extracted_slice = tensor.extract_slice %4[0, 0] [2, 1] [1, 1] : tensor<2x6xf32> to tensor<2x1xf32>
  return %extracted_slice : tensor<2x1xf32>
}

// -----

// The whole is returned too.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = tanh(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%arg0: tensor<2x6xf32>) -> (tensor<2xf32>, tensor<2x6xf32>) {
  %0 = tensor.empty() : tensor<2x6xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x6xf32>) outs(%0 : tensor<2x6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = math.tanh %in : f32
    linalg.yield %2 : f32
  } -> tensor<2x6xf32>
  %extracted_slice = tensor.extract_slice %1[0, 5] [2, 1] [1, 1] : tensor<2x6xf32> to tensor<2xf32>
  return %extracted_slice, %1 : tensor<2xf32>, tensor<2x6xf32>
}

// -----

// Most of it is kept.
// CHECK-LABEL: main(
// CHECK:       <2x6xf32> = tanh(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%arg0: tensor<2x6xf32>) -> tensor<2x5xf32> {
  %0 = tensor.empty() : tensor<2x6xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x6xf32>) outs(%0 : tensor<2x6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = math.tanh %in : f32
    linalg.yield %2 : f32
  } -> tensor<2x6xf32>
  %extracted_slice = tensor.extract_slice %1[0, 1] [2, 5] [1, 1] : tensor<2x6xf32> to tensor<2x5xf32>
  return %extracted_slice : tensor<2x5xf32>
}
