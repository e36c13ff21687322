// RUN: irt-opt %s --split-input-file --fuse-attention --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @added_mask(
// CHECK-NOT:   dot_general
// CHECK:       "irt.attention" %arg0, %arg1, %arg2, %{{.*}}scale = 5.0
// CHECK-NOT:   dot_general
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @added_mask(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>, %arg3: tensor<3x3xf32>) -> tensor<2x3x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x3x3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %2 = linalg.batch_matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %arg1 : tensor<2x3x4xf32>, tensor<2x3x4xf32>) outs(%1 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %3 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %arg3 : tensor<2x3x3xf32>, tensor<3x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %cst_2 = arith.constant 5.000000e-01 : f32
    %14 = arith.mulf %in, %cst_2 : f32
    %15 = arith.addf %14, %in_1 : f32
    linalg.yield %15 : f32
  } -> tensor<2x3x3xf32>
  %cst_0 = arith.constant 0xFF800000 : f32
  %4 = tensor.empty() : tensor<2x3xf32>
  %5 = linalg.fill ins(%cst_0 : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %6 = linalg.generic {indexing_maps = [#map3, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%3 : tensor<2x3x3xf32>) outs(%5 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %14 = arith.maximumf %in, %out : f32
    linalg.yield %14 : f32
  } -> tensor<2x3xf32>
  %7 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %6 : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %14 = arith.subf %in, %in_1 : f32
    %15 = math.exp %14 : f32
    linalg.yield %15 : f32
  } -> tensor<2x3x3xf32>
  %8 = linalg.fill ins(%cst : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %9 = linalg.generic {indexing_maps = [#map3, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%7 : tensor<2x3x3xf32>) outs(%8 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %14 = arith.addf %in, %out : f32
    linalg.yield %14 : f32
  } -> tensor<2x3xf32>
  %10 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7, %9 : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %14 = arith.divf %in, %in_1 : f32
    linalg.yield %14 : f32
  } -> tensor<2x3x3xf32>
  %11 = tensor.empty() : tensor<2x3x4xf32>
  %12 = linalg.fill ins(%cst : f32) outs(%11 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %13 = linalg.batch_matmul ins(%10, %arg2 : tensor<2x3x3xf32>, tensor<2x3x4xf32>) outs(%12 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %13 : tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: @along_the_queries(
// CHECK-NOT:   irt.attention
// CHECK:       dot_general
// CHECK-NOT:   irt.attention
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d2)>
func.func @along_the_queries(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x3x4xf32>, %arg2: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x3x3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %2 = linalg.batch_matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %arg1 : tensor<2x3x4xf32>, tensor<2x3x4xf32>) outs(%1 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %3 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x3x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %cst_1 = arith.constant 5.000000e-01 : f32
    %14 = arith.mulf %in, %cst_1 : f32
    linalg.yield %14 : f32
  } -> tensor<2x3x3xf32>
  %cst_0 = arith.constant 0xFF800000 : f32
  %4 = tensor.empty() : tensor<2x3xf32>
  %5 = linalg.fill ins(%cst_0 : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %6 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "reduction", "parallel"]} ins(%3 : tensor<2x3x3xf32>) outs(%5 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %14 = arith.maximumf %in, %out : f32
    linalg.yield %14 : f32
  } -> tensor<2x3xf32>
  %7 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %6 : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %14 = arith.subf %in, %in_1 : f32
    %15 = math.exp %14 : f32
    linalg.yield %15 : f32
  } -> tensor<2x3x3xf32>
  %8 = linalg.fill ins(%cst : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %9 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "reduction", "parallel"]} ins(%7 : tensor<2x3x3xf32>) outs(%8 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %14 = arith.addf %in, %out : f32
    linalg.yield %14 : f32
  } -> tensor<2x3xf32>
  %10 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7, %9 : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %14 = arith.divf %in, %in_1 : f32
    linalg.yield %14 : f32
  } -> tensor<2x3x3xf32>
  %11 = tensor.empty() : tensor<2x3x4xf32>
  %12 = linalg.fill ins(%cst : f32) outs(%11 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %13 = linalg.batch_matmul ins(%10, %arg2 : tensor<2x3x3xf32>, tensor<2x3x4xf32>) outs(%12 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %13 : tensor<2x3x4xf32>
}
