// RUN: irt-opt %s --split-input-file --fuse-group-norm --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @two_groups(
// CHECK-NOT:   subtract
// CHECK:       "irt.group_norm" %arg0, %{{.*}}groups = 2
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d1, 0)>
func.func @two_groups(%arg0: tensor<1x4x3xf32>) -> tensor<1x4x3xf32> {
  %collapsed = tensor.collapse_shape %arg0 [[0, 1, 2]] : tensor<1x4x3xf32> into tensor<12xf32>
  %expanded = tensor.expand_shape %collapsed [[0, 1, 2]] output_shape [1, 2, 6] : tensor<12xf32> into tensor<1x2x6xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%expanded : tensor<1x2x6xf32>) outs(%1 : tensor<1x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %9 = arith.addf %in, %out : f32
    linalg.yield %9 : f32
  } -> tensor<1x2xf32>
  %3 = tensor.empty() : tensor<1x2x6xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %expanded : tensor<1x2xf32>, tensor<1x2x6xf32>) outs(%3 : tensor<1x2x6xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %cst_4 = arith.constant 6.000000e+00 : f32
    %9 = arith.divf %in, %cst_4 : f32
    %10 = arith.subf %in_3, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<1x2x6xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%4 : tensor<1x2x6xf32>) outs(%1 : tensor<1x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %9 = arith.mulf %in, %in : f32
    %10 = arith.addf %9, %out : f32
    linalg.yield %10 : f32
  } -> tensor<1x2xf32>
  %6 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5, %4 : tensor<1x2xf32>, tensor<1x2x6xf32>) outs(%3 : tensor<1x2x6xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %cst_4 = arith.constant 6.000000e+00 : f32
    %9 = arith.divf %in, %cst_4 : f32
    %cst_5 = arith.constant 9.99999974E-6 : f32
    %10 = arith.addf %9, %cst_5 : f32
    %11 = math.rsqrt %10 : f32
    %12 = arith.mulf %in_3, %11 : f32
    linalg.yield %12 : f32
  } -> tensor<1x2x6xf32>
  %collapsed_0 = tensor.collapse_shape %6 [[0, 1, 2]] : tensor<1x2x6xf32> into tensor<12xf32>
  %expanded_1 = tensor.expand_shape %collapsed_0 [[0, 1, 2]] output_shape [1, 4, 3] : tensor<12xf32> into tensor<1x4x3xf32>
  %cst_2 = arith.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00], [5.000000e-01]]> : tensor<4x1xf32>
  %7 = tensor.empty() : tensor<1x4x3xf32>
  %8 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_1, %cst_2 : tensor<1x4x3xf32>, tensor<4x1xf32>) outs(%7 : tensor<1x4x3xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %9 = arith.mulf %in, %in_3 : f32
    linalg.yield %9 : f32
  } -> tensor<1x4x3xf32>
  return %8 : tensor<1x4x3xf32>
}

// -----

// A set that holds one and a half channels is no group.
// CHECK-LABEL: @groups_across_channels(
// CHECK-NOT:   irt.group_norm
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d1, 0)>
func.func @groups_across_channels(%arg0: tensor<1x3x4xf32>) -> tensor<1x3x4xf32> {
  %collapsed = tensor.collapse_shape %arg0 [[0, 1, 2]] : tensor<1x3x4xf32> into tensor<12xf32>
  %expanded = tensor.expand_shape %collapsed [[0, 1, 2]] output_shape [1, 2, 6] : tensor<12xf32> into tensor<1x2x6xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%expanded : tensor<1x2x6xf32>) outs(%1 : tensor<1x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %9 = arith.addf %in, %out : f32
    linalg.yield %9 : f32
  } -> tensor<1x2xf32>
  %3 = tensor.empty() : tensor<1x2x6xf32>
  %4 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %expanded : tensor<1x2xf32>, tensor<1x2x6xf32>) outs(%3 : tensor<1x2x6xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %cst_4 = arith.constant 6.000000e+00 : f32
    %9 = arith.divf %in, %cst_4 : f32
    %10 = arith.subf %in_3, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<1x2x6xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%4 : tensor<1x2x6xf32>) outs(%1 : tensor<1x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %9 = arith.mulf %in, %in : f32
    %10 = arith.addf %9, %out : f32
    linalg.yield %10 : f32
  } -> tensor<1x2xf32>
  %6 = linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5, %4 : tensor<1x2xf32>, tensor<1x2x6xf32>) outs(%3 : tensor<1x2x6xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %cst_4 = arith.constant 6.000000e+00 : f32
    %9 = arith.divf %in, %cst_4 : f32
    %cst_5 = arith.constant 9.99999974E-6 : f32
    %10 = arith.addf %9, %cst_5 : f32
    %11 = math.rsqrt %10 : f32
    %12 = arith.mulf %in_3, %11 : f32
    linalg.yield %12 : f32
  } -> tensor<1x2x6xf32>
  %collapsed_0 = tensor.collapse_shape %6 [[0, 1, 2]] : tensor<1x2x6xf32> into tensor<12xf32>
  %expanded_1 = tensor.expand_shape %collapsed_0 [[0, 1, 2]] output_shape [1, 3, 4] : tensor<12xf32> into tensor<1x3x4xf32>
  %cst_2 = arith.constant dense<[[-1.000000e+00], [-5.000000e-01], [0.000000e+00]]> : tensor<3x1xf32>
  %7 = tensor.empty() : tensor<1x3x4xf32>
  %8 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_1, %cst_2 : tensor<1x3x4xf32>, tensor<3x1xf32>) outs(%7 : tensor<1x3x4xf32>) {
  ^bb0(%in: f32, %in_3: f32, %out: f32):
    %9 = arith.mulf %in, %in_3 : f32
    linalg.yield %9 : f32
  } -> tensor<1x3x4xf32>
  return %8 : tensor<1x3x4xf32>
}
