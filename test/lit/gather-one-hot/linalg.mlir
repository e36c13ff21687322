// RUN: irt-opt %s --split-input-file --gather-one-hot --check --print-vocabulary | FileCheck %s

// A known, finite table.
// CHECK-LABEL: main(
// CHECK-NOT:   matmul(
// CHECK:       gather(
// CHECK-NOT:   matmul(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = arith.constant dense<[[-7.500000e-01, -5.000000e-01], [-2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01], [7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01]]> : tensor<5x2xf32>
  %0 = tensor.empty() : tensor<3x5xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<3xi32>) outs(%0 : tensor<3x5xf32>) {
  ^bb0(%in: i32, %out: f32):
    %5 = linalg.index 1 : index
    %6 = arith.index_cast %5 : index to i32
    %7 = arith.cmpi eq, %in, %6 : i32
    %8 = arith.uitofp %7 : i1 to f32
    linalg.yield %8 : f32
  } -> tensor<3x5xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<3x2xf32>
  %3 = linalg.fill ins(%cst_0 : f32) outs(%2 : tensor<3x2xf32>) -> tensor<3x2xf32>
  %4 = linalg.matmul ins(%1, %cst : tensor<3x5xf32>, tensor<5x2xf32>) outs(%3 : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// -----

// A table that may hold a NaN.
// CHECK-LABEL: main(
// CHECK:       matmul(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %0 = tensor.empty() : tensor<3x5xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<3xi32>) outs(%0 : tensor<3x5xf32>) {
  ^bb0(%in: i32, %out: f32):
    %5 = linalg.index 1 : index
    %6 = arith.index_cast %5 : index to i32
    %7 = arith.cmpi eq, %in, %6 : i32
    %8 = arith.uitofp %7 : i1 to f32
    linalg.yield %8 : f32
  } -> tensor<3x5xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<3x2xf32>
  %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<3x2xf32>) -> tensor<3x2xf32>
  %4 = linalg.matmul ins(%1, %arg1 : tensor<3x5xf32>, tensor<5x2xf32>) outs(%3 : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// -----

// The classes are not counted from 0.
// CHECK-LABEL: main(
// CHECK:       matmul(
// CHECK:       return
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (0, d1)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = arith.constant dense<[[-7.500000e-01, -5.000000e-01], [-2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01], [7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01]]> : tensor<5x2xf32>
  %cst_0 = arith.constant dense<[[1, 2, 3, 4, 5]]> : tensor<1x5xi32>
  %0 = tensor.empty() : tensor<3x5xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel"]} ins(%arg0, %cst_0 : tensor<3xi32>, tensor<1x5xi32>) outs(%0 : tensor<3x5xf32>) {
  ^bb0(%in: i32, %in_2: i32, %out: f32):
    %5 = arith.cmpi eq, %in, %in_2 : i32
    %6 = arith.uitofp %5 : i1 to f32
    linalg.yield %6 : f32
  } -> tensor<3x5xf32>
  %cst_1 = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<3x2xf32>
  %3 = linalg.fill ins(%cst_1 : f32) outs(%2 : tensor<3x2xf32>) -> tensor<3x2xf32>
  %4 = linalg.matmul ins(%1, %cst : tensor<3x5xf32>, tensor<5x2xf32>) outs(%3 : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}
