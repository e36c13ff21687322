// RUN: irt-opt %s --split-input-file --fuse-linear --linear-to-conv --check --print-vocabulary | FileCheck %s

// Both transposes go.
// CHECK-LABEL: between_transposes(
// CHECK-NOT:   transpose(v0
// CHECK:       conv(v0
// CHECK-NOT:   transpose(
// CHECK:       return
#map = affine_map<(d0, d1, d2, d3) -> (d0, d3, d1)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
func.func @between_transposes(%arg0: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %cst = arith.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3x2xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %cst : tensor<1x2x3xf32>, tensor<2x2xf32>) outs(%1 : tensor<1x3x2xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %4 = arith.mulf %in, %in_1 : f32
    %5 = arith.addf %out, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<1x3x2xf32>
  %3 = tensor.empty() : tensor<1x2x3xf32>
  %transposed = linalg.transpose ins(%2 : tensor<1x3x2xf32>) outs(%3 : tensor<1x2x3xf32>) permutation = [0, 2, 1] 
  return %transposed : tensor<1x2x3xf32>
}

// -----

// A convolution would need two transposes.
// CHECK-LABEL: channels_last(
// CHECK-NOT:   conv(
// CHECK:       return
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
func.func @channels_last(%arg0: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
  %cst = arith.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3x2xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %cst : tensor<1x3x2xf32>, tensor<2x2xf32>) outs(%1 : tensor<1x3x2xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %3 = arith.mulf %in, %in_1 : f32
    %4 = arith.addf %out, %3 : f32
    linalg.yield %4 : f32
  } -> tensor<1x3x2xf32>
  return %2 : tensor<1x3x2xf32>
}
