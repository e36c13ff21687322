// RUN: irt-opt %s --split-input-file --float-masks --check --print-vocabulary | FileCheck %s

// Ones and zeros are multiplied.
// CHECK-LABEL: conjunction(
// CHECK-NOT:   bitwise_and(
// CHECK:       f16> = multiply(
// CHECK:       where(
func.func @conjunction(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> tensor<4xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %0 = stablehlo.compare GT, %arg0, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %1 = stablehlo.compare GT, %arg1, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %2 = stablehlo.and %0, %1 : tensor<4xi1>
  %3 = stablehlo.select %2, %arg2, %cst : tensor<4xi1>, tensor<4xf32>
  return %3 : tensor<4xf32>
}

// -----

// A negation alone is eligible as it is.
// CHECK-LABEL: negation(
// CHECK-NOT:   f16>
// CHECK:       return
func.func @negation(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %0 = stablehlo.compare GT, %arg0, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %1 = stablehlo.not %0 : tensor<4xi1>
  %2 = stablehlo.select %1, %arg1, %cst : tensor<4xi1>, tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// A chain stays numbers, up to its last cast.
// CHECK-LABEL: chain(
// CHECK:       f16> = maximum(
// CHECK-NOT:   i1>
// CHECK:       f16> = subtract(1.0
// CHECK-NOT:   i1>
// CHECK:       return
func.func @chain(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %0 = stablehlo.compare GT, %arg0, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %1 = stablehlo.compare GT, %arg1, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %2 = stablehlo.or %0, %1 : tensor<4xi1>
  %3 = stablehlo.not %2 : tensor<4xi1>
  %4 = stablehlo.convert %3 : (tensor<4xi1>) -> tensor<4xf32>
  return %4 : tensor<4xf32>
}

// -----

// A boolean tile is reported to stop a model compiling.
// CHECK-LABEL: tiled(
// CHECK:       f16> = {{tile|broadcast_to|concat}}(
func.func @tiled(%arg0: tensor<2x2xf32>) -> tensor<2x6xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<2x2xf32>
  %0 = stablehlo.compare GT, %arg0, %cst : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xi1>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 2] : (tensor<2x2xi1>) -> tensor<2x3x2xi1>
  %2 = stablehlo.reshape %1 : (tensor<2x3x2xi1>) -> tensor<2x6xi1>
  %3 = stablehlo.convert %2 : (tensor<2x6xi1>) -> tensor<2x6xf32>
  return %3 : tensor<2x6xf32>
}

// -----

// Integers are no masks.
// CHECK-LABEL: bits(
// CHECK-NOT:   f16>
// CHECK:       i32> = bitwise_and(
func.func @bits(%arg0: tensor<4xi32>, %arg1: tensor<4xi32>) -> tensor<4xi32> {
  %0 = stablehlo.and %arg0, %arg1 : tensor<4xi32>
  return %0 : tensor<4xi32>
}

// -----

// One position is cast, and the comparison with each slot is in fp16.
// CHECK-LABEL: positions(
// CHECK:       <{{(1x)?}}f16> = cast(
// CHECK:       equal(
func.func @positions(%arg0: tensor<1xi32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %c = stablehlo.constant dense<[0, 1, 2, 3]> : tensor<4xi32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<1xi32>) -> tensor<4xi32>
  %1 = stablehlo.compare LE, %c, %0 : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %2 = stablehlo.select %1, %arg1, %cst : tensor<4xi1>, tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// fp16 cannot tell 2,048 from 2,049.
// CHECK-LABEL: far_positions(
// CHECK-NOT:   f16>
// CHECK:       return
func.func @far_positions(%arg0: tensor<1xi32>, %arg1: tensor<2xf32>) -> tensor<2xf32> {
  %c = stablehlo.constant dense<[0, 2048]> : tensor<2xi32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<1xi32>) -> tensor<2xi32>
  %1 = stablehlo.compare EQ, %0, %c : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<2xf32>
  %2 = stablehlo.select %1, %arg1, %cst : tensor<2xi1>, tensor<2xf32>
  return %2 : tensor<2xf32>
}

// -----

// A comparison that chooses integers stays with them.
// CHECK-LABEL: wrapped_index(
// CHECK-NOT:   f16>
// CHECK:       return
func.func @wrapped_index(%arg0: tensor<1xi32>, %arg1: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<[0, 1, 2, 3]> : tensor<4xi32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0] : (tensor<1xi32>) -> tensor<4xi32>
  %1 = stablehlo.compare LT, %c, %0 : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %c_0 = stablehlo.constant dense<0> : tensor<4xi32>
  %2 = stablehlo.select %1, %arg1, %c_0 : tensor<4xi1>, tensor<4xi32>
  return %2 : tensor<4xi32>
}
