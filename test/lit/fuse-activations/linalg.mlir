// RUN: irt-opt %s --split-input-file --fuse-activations --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @swish(
// CHECK-NOT:   exponential
// CHECK:       "irt.silu"
// CHECK-NOT:   divide
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @swish(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tensor.empty() : tensor<2x4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x4xf32>) outs(%0 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = arith.negf %in : f32
    %3 = math.exp %2 : f32
    %cst = arith.constant 1.000000e+00 : f32
    %4 = arith.addf %3, %cst : f32
    %5 = arith.divf %in, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @nearly_logistic(
// CHECK:       exponential
// CHECK-NOT:   stablehlo.logistic
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @nearly_logistic(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tensor.empty() : tensor<2x4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x4xf32>) outs(%0 : tensor<2x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = arith.negf %in : f32
    %3 = math.exp %2 : f32
    %cst = arith.constant 1.001000e+00 : f32
    %4 = arith.addf %3, %cst : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %5 = arith.divf %cst_0, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}
