// RUN: irt-opt %s --split-input-file --fold-transposes --check --print-vocabulary | FileCheck %s

// Several rows.
// CHECK-LABEL: main(
// CHECK:       <4x3xf32> = constant(
// CHECK:       matmul(
// CHECK-NOT:   transpose_b
// CHECK:       return
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @main(%arg0: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %cst = arith.constant dense<[[-7.500000e-01, -5.000000e-01, -2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01, 7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01, 0.000000e+00, 2.500000e-01]]> : tensor<3x4xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x3xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %cst : tensor<2x4xf32>, tensor<3x4xf32>) outs(%1 : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// -----

// One row.
// CHECK-LABEL: main(
// CHECK:       matmul({{.*}}transpose_b=True
// CHECK:       return
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @main(%arg0: tensor<1x4xf32>) -> tensor<1x3xf32> {
  %cst = arith.constant dense<[[-7.500000e-01, -5.000000e-01, -2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01, 7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01, 0.000000e+00, 2.500000e-01]]> : tensor<3x4xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3xf32>
  %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<1x3xf32>) -> tensor<1x3xf32>
  %2 = linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %cst : tensor<1x4xf32>, tensor<3x4xf32>) outs(%1 : tensor<1x3xf32>) -> tensor<1x3xf32>
  return %2 : tensor<1x3xf32>
}
