// RUN: irt-opt %s --split-input-file --fuse-gelu --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @by_tanh(
// CHECK-NOT:   stablehlo.tanh
// CHECK:       "irt.gelu" {{.*}}approximate = true
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @by_tanh(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tensor.empty() : tensor<2x4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x4xf32>) outs(%0 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = arith.mulf %in, %in : f32
    %3 = arith.mulf %2, %in : f32
    %cst = arith.constant 4.471500e-02 : f32
    %4 = arith.mulf %3, %cst : f32
    %5 = arith.addf %in, %4 : f32
    %cst_0 = arith.constant 0.797884583 : f32
    %6 = arith.mulf %5, %cst_0 : f32
    %7 = math.tanh %6 : f32
    %cst_1 = arith.constant 1.000000e+00 : f32
    %8 = arith.addf %7, %cst_1 : f32
    %cst_2 = arith.constant 5.000000e-01 : f32
    %9 = arith.mulf %in, %cst_2 : f32
    %10 = arith.mulf %9, %8 : f32
    linalg.yield %10 : f32
  } -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @other_coefficient(
// CHECK-NOT:   composite
// CHECK:       stablehlo.tanh
// CHECK-NOT:   composite
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @other_coefficient(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tensor.empty() : tensor<2x4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x4xf32>) outs(%0 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = arith.mulf %in, %in : f32
    %3 = arith.mulf %2, %in : f32
    %cst = arith.constant 4.500000e-02 : f32
    %4 = arith.mulf %3, %cst : f32
    %5 = arith.addf %in, %4 : f32
    %cst_0 = arith.constant 0.797884583 : f32
    %6 = arith.mulf %5, %cst_0 : f32
    %7 = math.tanh %6 : f32
    %cst_1 = arith.constant 1.000000e+00 : f32
    %8 = arith.addf %7, %cst_1 : f32
    %cst_2 = arith.constant 5.000000e-01 : f32
    %9 = arith.mulf %in, %cst_2 : f32
    %10 = arith.mulf %9, %8 : f32
    linalg.yield %10 : f32
  } -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}
