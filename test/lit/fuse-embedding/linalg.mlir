// RUN: irt-opt %s --split-input-file --fuse-embedding --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @positions(
// CHECK-NOT:   gather
// CHECK:       slice %arg0 [1:4, 0:2]
// CHECK-NOT:   gather
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @positions(%arg0: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %cst = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %0 = tensor.empty() : tensor<3x2xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<3xi32>) outs(%0 : tensor<3x2xf32>) {
  ^bb0(%in: i32, %out: f32):
    %2 = arith.index_cast %in : i32 to index
    %3 = linalg.index 1 : index
    %extracted = tensor.extract %arg0[%2, %3] : tensor<5x2xf32>
    linalg.yield %extracted : f32
  } -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @shuffled(
// CHECK:       gather
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @shuffled(%arg0: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %cst = arith.constant dense<[1, 3, 2]> : tensor<3xi32>
  %0 = tensor.empty() : tensor<3x2xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<3xi32>) outs(%0 : tensor<3x2xf32>) {
  ^bb0(%in: i32, %out: f32):
    %2 = arith.index_cast %in : i32 to index
    %3 = linalg.index 1 : index
    %extracted = tensor.extract %arg0[%2, %3] : tensor<5x2xf32>
    linalg.yield %extracted : f32
  } -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
