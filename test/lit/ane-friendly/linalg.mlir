// RUN: irt-opt %s --split-input-file --pipeline=ane-friendly --check --print-vocabulary | FileCheck %s

// Indices are 16 bits wide, and the rest is fp16.
// CHECK-LABEL: lookup(
// CHECK:       ui16> = cast(
// CHECK:       f16> = gather(
// CHECK:       f16> = tanh(
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @lookup(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = arith.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01], [2.500000e-01, -2.500000e-01], [6.250000e-01, 1.250000e-01]]> : tensor<4x2xf32>
  %0 = tensor.empty() : tensor<3x2xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<3xi32>) outs(%0 : tensor<3x2xf32>) {
  ^bb0(%in: i32, %out: f32):
    %2 = arith.index_cast %in : i32 to index
    %c0 = arith.constant 0 : index
    %3 = arith.maxsi %2, %c0 : index
    %c3 = arith.constant 3 : index
    %4 = arith.minui %3, %c3 : index
    %5 = linalg.index 1 : index
    %extracted = tensor.extract %cst[%4, %5] : tensor<4x2xf32>
    %6 = math.tanh %extracted : f32
    linalg.yield %6 : f32
  } -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
