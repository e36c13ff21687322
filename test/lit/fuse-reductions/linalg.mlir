// RUN: irt-opt %s --split-input-file --fuse-reductions --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @shifted_logarithm(
// CHECK-NOT:   exponential
// CHECK:       "irt.logsumexp"
// CHECK-NOT:   stablehlo.add
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0, d1) -> (d0)>
func.func @shifted_logarithm(%arg0: tensor<2x4xf32>) -> tensor<2x1xf32> {
  %cst = arith.constant 0xFF800000 : f32
  %0 = tensor.empty() : tensor<2x1xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x1xf32>) -> tensor<2x1xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2x1xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.maximumf %in, %out : f32
    linalg.yield %7 : f32
  } -> tensor<2x1xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %3 = tensor.empty() : tensor<2xf32>
  %4 = linalg.fill ins(%cst_0 : f32) outs(%3 : tensor<2xf32>) -> tensor<2xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "reduction"]} ins(%arg0, %2 : tensor<2x4xf32>, tensor<2x1xf32>) outs(%4 : tensor<2xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %7 = arith.subf %in, %in_1 : f32
    %8 = math.exp %7 : f32
    %9 = arith.addf %8, %out : f32
    linalg.yield %9 : f32
  } -> tensor<2xf32>
  %6 = linalg.generic {indexing_maps = [#map2, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %2 : tensor<2xf32>, tensor<2x1xf32>) outs(%0 : tensor<2x1xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %7 = math.log %in : f32
    %8 = arith.addf %7, %in_1 : f32
    linalg.yield %8 : f32
  } -> tensor<2x1xf32>
  return %6 : tensor<2x1xf32>
}

// -----

// CHECK-LABEL: @other_function(
// CHECK-NOT:   composite
// CHECK:       stablehlo.log
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
func.func @other_function(%arg0: tensor<2x4xf32>) -> tensor<2x1xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = math.absf %in : f32
    %6 = arith.addf %5, %out : f32
    linalg.yield %6 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x1xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map], iterator_types = ["parallel", "parallel"]} ins(%2 : tensor<2xf32>) outs(%3 : tensor<2x1xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = math.log %in : f32
    linalg.yield %5 : f32
  } -> tensor<2x1xf32>
  return %4 : tensor<2x1xf32>
}
