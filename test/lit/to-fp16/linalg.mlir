// RUN: irt-opt %s --split-input-file --to-fp16 --check --print-vocabulary | FileCheck %s

// The work is in fp16, and the interface keeps its types.
// CHECK-LABEL: product(
// CHECK:       f16> = matmul(
// CHECK:       f32> = cast(
func.func @product(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = linalg.matmul ins(%arg0, %arg1 : tensor<2x3xf32>, tensor<3x2xf32>) outs(%1 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// -----

// A constant that fp16 cannot hold keeps its arithmetic wide, until the value is bounded again.
// CHECK-LABEL: large_factor(
// CHECK:       f32> = multiply(
// CHECK:       f32> = tanh(
// CHECK:       f16> = matmul(
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @large_factor(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %0 = tensor.empty() : tensor<2x3xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<2x3xf32>) outs(%0 : tensor<2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %cst_0 = arith.constant 1.000000e+06 : f32
    %5 = arith.mulf %in, %cst_0 : f32
    %6 = math.tanh %5 : f32
    linalg.yield %6 : f32
  } -> tensor<2x3xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<2x2xf32>
  %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = linalg.matmul ins(%1, %arg1 : tensor<2x3xf32>, tensor<3x2xf32>) outs(%3 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
}
