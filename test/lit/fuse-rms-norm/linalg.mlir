// RUN: irt-opt %s --split-input-file --fuse-rms-norm --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @scaled(
// CHECK-NOT:   rsqrt
// CHECK:       "irt.rms_norm" %arg0, %
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
func.func @scaled(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = arith.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00, 5.000000e-01]> : tensor<4xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = arith.mulf %in, %in : f32
    %6 = arith.addf %5, %out : f32
    linalg.yield %6 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x4xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg0, %cst : tensor<2xf32>, tensor<2x4xf32>, tensor<4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_1: f32, %in_2: f32, %out: f32):
    %cst_3 = arith.constant 4.000000e+00 : f32
    %5 = arith.divf %in, %cst_3 : f32
    %cst_4 = arith.constant 9.99999997E-7 : f32
    %6 = arith.addf %5, %cst_4 : f32
    %7 = math.rsqrt %6 : f32
    %8 = arith.mulf %in_1, %7 : f32
    %9 = arith.mulf %8, %in_2 : f32
    linalg.yield %9 : f32
  } -> tensor<2x4xf32>
  return %4 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @of_another_value(
// CHECK-NOT:   composite
// CHECK:       rsqrt
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
func.func @of_another_value(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = arith.mulf %in, %in : f32
    %6 = arith.addf %5, %out : f32
    linalg.yield %6 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x4xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg1 : tensor<2xf32>, tensor<2x4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %cst_1 = arith.constant 4.000000e+00 : f32
    %5 = arith.divf %in, %cst_1 : f32
    %cst_2 = arith.constant 9.99999997E-7 : f32
    %6 = arith.addf %5, %cst_2 : f32
    %7 = math.rsqrt %6 : f32
    %8 = arith.mulf %in_0, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<2x4xf32>
  return %4 : tensor<2x4xf32>
}
