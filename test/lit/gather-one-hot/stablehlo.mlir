// RUN: irt-opt %s --split-input-file --gather-one-hot --check --print-vocabulary | FileCheck %s

// A known, finite table.
// CHECK-LABEL: main(
// CHECK-NOT:   matmul(
// CHECK:       gather(
// CHECK-NOT:   matmul(
// CHECK:       return
func.func @main(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = stablehlo.constant dense<[[-7.500000e-01, -5.000000e-01], [-2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01], [7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01]]> : tensor<5x2xf32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xi32>) -> tensor<3x5xi32>
  %1 = stablehlo.iota dim = 1 : tensor<3x5xi32>
  %2 = stablehlo.compare EQ, %0, %1 : (tensor<3x5xi32>, tensor<3x5xi32>) -> tensor<3x5xi1>
  %3 = stablehlo.convert %2 : (tensor<3x5xi1>) -> tensor<3x5xf32>
  %4 = stablehlo.dot_general %3, %cst, contracting_dims = [1] x [0] : (tensor<3x5xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// -----

// A table that may hold a NaN.
// CHECK-LABEL: main(
// CHECK:       matmul(
// CHECK:       return
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xi32>) -> tensor<3x5xi32>
  %1 = stablehlo.iota dim = 1 : tensor<3x5xi32>
  %2 = stablehlo.compare EQ, %0, %1 : (tensor<3x5xi32>, tensor<3x5xi32>) -> tensor<3x5xi1>
  %3 = stablehlo.convert %2 : (tensor<3x5xi1>) -> tensor<3x5xf32>
  %4 = stablehlo.dot_general %3, %arg1, contracting_dims = [1] x [0] : (tensor<3x5xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// -----

// The classes are not counted from 0.
// CHECK-LABEL: main(
// CHECK:       matmul(
// CHECK:       return
func.func @main(%arg0: tensor<3xi32>) -> tensor<3x2xf32> {
  %cst = stablehlo.constant dense<[[-7.500000e-01, -5.000000e-01], [-2.500000e-01, 0.000000e+00], [2.500000e-01, 5.000000e-01], [7.500000e-01, -7.500000e-01], [-5.000000e-01, -2.500000e-01]]> : tensor<5x2xf32>
  %c = stablehlo.constant dense<[[1, 2, 3, 4, 5]]> : tensor<1x5xi32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<3xi32>) -> tensor<3x5xi32>
  %1 = stablehlo.broadcast_in_dim %c, dims = [0, 1] : (tensor<1x5xi32>) -> tensor<3x5xi32>
  %2 = stablehlo.compare EQ, %0, %1 : (tensor<3x5xi32>, tensor<3x5xi32>) -> tensor<3x5xi1>
  %3 = stablehlo.convert %2 : (tensor<3x5xi1>) -> tensor<3x5xf32>
  %4 = stablehlo.dot_general %3, %cst, contracting_dims = [1] x [0] : (tensor<3x5xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}
