// RUN: irt-opt %s --split-input-file --fuse-layer-norm --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @centred(
// CHECK-NOT:   subtract
// CHECK:       "irt.layer_norm" %arg0, %{{.*}}, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
func.func @centred(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.addf %in, %out : f32
    linalg.yield %7 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x4xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg0 : tensor<2xf32>, tensor<2x4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %cst_2 = arith.constant 4.000000e+00 : f32
    %7 = arith.divf %in, %cst_2 : f32
    %8 = arith.subf %in_1, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<2x4xf32>
  %cst_0 = arith.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00, 5.000000e-01]> : tensor<4xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%4 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.mulf %in, %in : f32
    %8 = arith.addf %7, %out : f32
    linalg.yield %8 : f32
  } -> tensor<2xf32>
  %6 = linalg.generic {indexing_maps = [#map1, #map, #map2, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %4, %cst_0, %cst_0 : tensor<2xf32>, tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_1: f32, %in_2: f32, %in_3: f32, %out: f32):
    %cst_4 = arith.constant 4.000000e+00 : f32
    %7 = arith.divf %in, %cst_4 : f32
    %cst_5 = arith.constant 9.99999974E-6 : f32
    %8 = arith.addf %7, %cst_5 : f32
    %9 = math.rsqrt %8 : f32
    %10 = arith.mulf %in_1, %9 : f32
    %11 = arith.mulf %10, %in_2 : f32
    %12 = arith.addf %11, %in_3 : f32
    linalg.yield %12 : f32
  } -> tensor<2x4xf32>
  return %6 : tensor<2x4xf32>
}

// -----

// The mean is taken along another axis than the variance.
// CHECK-LABEL: @other_mean(
// CHECK-NOT:   composite
// CHECK:       rsqrt
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
func.func @other_mean(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<3xf32>) -> tensor<3xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["reduction", "parallel"]} ins(%arg0 : tensor<3x3xf32>) outs(%1 : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.addf %in, %out : f32
    linalg.yield %7 : f32
  } -> tensor<3xf32>
  %3 = tensor.empty() : tensor<3x3xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg0 : tensor<3xf32>, tensor<3x3xf32>) outs(%3 : tensor<3x3xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %cst_1 = arith.constant 3.000000e+00 : f32
    %7 = arith.divf %in, %cst_1 : f32
    %8 = arith.subf %in_0, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<3x3xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "reduction"]} ins(%4 : tensor<3x3xf32>) outs(%1 : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.mulf %in, %in : f32
    %8 = arith.addf %7, %out : f32
    linalg.yield %8 : f32
  } -> tensor<3xf32>
  %6 = linalg.generic {indexing_maps = [#map2, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %4 : tensor<3xf32>, tensor<3x3xf32>) outs(%3 : tensor<3x3xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %cst_1 = arith.constant 3.000000e+00 : f32
    %7 = arith.divf %in, %cst_1 : f32
    %cst_2 = arith.constant 9.99999997E-7 : f32
    %8 = arith.addf %7, %cst_2 : f32
    %9 = math.rsqrt %8 : f32
    %10 = arith.mulf %in_0, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<3x3xf32>
  return %6 : tensor<3x3xf32>
}
