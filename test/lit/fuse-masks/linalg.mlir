// RUN: irt-opt %s --split-input-file --fuse-masks --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @arithmetic(
// CHECK-NOT:   subtract
// CHECK:       select
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0) -> (d0)>
func.func @arithmetic(%arg0: tensor<4xi1>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi1>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: i1, %out: f32):
    %2 = arith.uitofp %in : i1 to f32
    %cst = arith.constant 1.000000e+00 : f32
    %3 = arith.subf %cst, %2 : f32
    %cst_0 = arith.constant -1.000000e+04 : f32
    %4 = arith.mulf %3, %cst_0 : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// A mask of integers may hold more than two values.
// CHECK-LABEL: @integers(
// CHECK:       subtract
// CHECK:       multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0) -> (d0)>
func.func @integers(%arg0: tensor<4xi32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: i32, %out: f32):
    %2 = arith.sitofp %in : i32 to f32
    %cst = arith.constant 1.000000e+00 : f32
    %3 = arith.subf %cst, %2 : f32
    %cst_0 = arith.constant -1.000000e+04 : f32
    %4 = arith.mulf %3, %cst_0 : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
