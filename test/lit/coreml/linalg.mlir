// RUN: irt-opt %s --split-input-file --pipeline=coreml --check --print-vocabulary | FileCheck %s

// A spelt-out norm, a product and a bias become two fp16 ops.
// CHECK-LABEL: layer(
// CHECK:       f16> = layer_norm({{.*}}e-07
// CHECK:       f16> = linear(
// CHECK-NOT:   add(
// CHECK:       f32> = cast(
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d1)>
func.func @layer(%arg0: tensor<2x4xf32>) -> tensor<2x2xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %11 = arith.addf %in, %out : f32
    linalg.yield %11 : f32
  } -> tensor<2xf32>
  %3 = tensor.empty() : tensor<2x4xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%2, %arg0 : tensor<2xf32>, tensor<2x4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %cst_3 = arith.constant 4.000000e+00 : f32
    %11 = arith.divf %in, %cst_3 : f32
    %12 = arith.subf %in_2, %11 : f32
    linalg.yield %12 : f32
  } -> tensor<2x4xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%4 : tensor<2x4xf32>) outs(%1 : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %11 = arith.mulf %in, %in : f32
    %12 = arith.addf %11, %out : f32
    linalg.yield %12 : f32
  } -> tensor<2xf32>
  %6 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %4 : tensor<2xf32>, tensor<2x4xf32>) outs(%3 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %cst_3 = arith.constant 4.000000e+00 : f32
    %11 = arith.divf %in, %cst_3 : f32
    %cst_4 = arith.constant 9.99999996E-13 : f32
    %12 = arith.addf %11, %cst_4 : f32
    %13 = math.rsqrt %12 : f32
    %14 = arith.mulf %in_2, %13 : f32
    linalg.yield %14 : f32
  } -> tensor<2x4xf32>
  %cst_0 = arith.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01], [6.250000e-01, 1.250000e-01]]> : tensor<4x2xf32>
  %7 = tensor.empty() : tensor<2x2xf32>
  %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %9 = linalg.matmul ins(%6, %cst_0 : tensor<2x4xf32>, tensor<4x2xf32>) outs(%8 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %cst_1 = arith.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>
  %10 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %cst_1 : tensor<2x2xf32>, tensor<2xf32>) outs(%7 : tensor<2x2xf32>) {
  ^bb0(%in: f32, %in_2: f32, %out: f32):
    %11 = arith.addf %in, %in_2 : f32
    linalg.yield %11 : f32
  } -> tensor<2x2xf32>
  return %10 : tensor<2x2xf32>
}
