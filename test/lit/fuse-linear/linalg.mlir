// RUN: irt-opt %s --split-input-file --fuse-linear --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @bias_and_scale(
// CHECK:       dot_general
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
func.func @bias_and_scale(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = arith.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01], [1.000000e+00, -1.000000e+00, -5.000000e-01]]> : tensor<4x3xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x3xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = linalg.matmul ins(%arg0, %cst : tensor<2x4xf32>, tensor<4x3xf32>) outs(%1 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %cst_1 = arith.constant dense<[-1.000000e+00, -5.000000e-01, 0.000000e+00]> : tensor<3xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %cst_1, %cst_1 : tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) outs(%0 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %in_2: f32, %in_3: f32, %out: f32):
    %4 = arith.addf %in, %in_2 : f32
    %5 = arith.mulf %4, %in_3 : f32
    linalg.yield %5 : f32
  } -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// -----

// Dividing by the product does not scale it.
// CHECK-LABEL: @divisor(
// CHECK:       dot_general
// CHECK:       divide
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @divisor(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = arith.constant dense<[2.000000e+00, 8.000000e+00, 4.000000e+00]> : tensor<3xf32>
  %cst_0 = arith.constant dense<[[-1.000000e+00, -5.000000e-01, 0.000000e+00], [5.000000e-01, 1.000000e+00, -1.000000e+00], [-5.000000e-01, 0.000000e+00, 5.000000e-01], [1.000000e+00, -1.000000e+00, -5.000000e-01]]> : tensor<4x3xf32>
  %cst_1 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x3xf32>
  %1 = linalg.fill ins(%cst_1 : f32) outs(%0 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = linalg.matmul ins(%arg0, %cst_0 : tensor<2x4xf32>, tensor<4x3xf32>) outs(%1 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst, %2 : tensor<3xf32>, tensor<2x3xf32>) outs(%0 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %4 = arith.divf %in, %in_2 : f32
    linalg.yield %4 : f32
  } -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}
