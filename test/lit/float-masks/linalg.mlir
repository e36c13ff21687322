// RUN: irt-opt %s --split-input-file --float-masks --check --print-vocabulary | FileCheck %s

// Ones and zeros are multiplied.
// CHECK-LABEL: conjunction(
// CHECK-NOT:   bitwise_and(
// CHECK:       f16> = multiply(
// CHECK:       where(
#map = affine_map<(d0) -> (d0)>
func.func @conjunction(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = ["parallel"]} ins(%arg1, %arg0, %arg2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %in_1: f32, %out: f32):
    %cst = arith.constant 0.000000e+00 : f32
    %2 = arith.cmpf ogt, %in, %cst : f32
    %3 = arith.cmpf ogt, %in_0, %cst : f32
    %4 = arith.andi %3, %2 : i1
    %5 = arith.select %4, %in_1, %cst : f32
    linalg.yield %5 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// A negation alone is eligible as it is.
// CHECK-LABEL: negation(
// CHECK-NOT:   f16>
// CHECK:       return
#map = affine_map<(d0) -> (d0)>
func.func @negation(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg0, %arg1 : tensor<4xf32>, tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %cst = arith.constant 0.000000e+00 : f32
    %2 = arith.cmpf ogt, %in, %cst : f32
    %true = arith.constant true
    %3 = arith.xori %2, %true : i1
    %4 = arith.select %3, %in_0, %cst : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
