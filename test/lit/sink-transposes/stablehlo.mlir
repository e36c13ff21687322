// RUN: irt-opt %s --split-input-file --sink-transposes --check --explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @three_cycle(
// CHECK-NEXT:  %0 = stablehlo.tanh %arg0
// CHECK-NEXT:  return %0
func.func @three_cycle(%arg0: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
  %1 = stablehlo.tanh %0 : tensor<4x2x3xf32>
  %2 = stablehlo.transpose %1, dims = [1, 2, 0] : (tensor<4x2x3xf32>) -> tensor<2x3x4xf32>
  return %2 : tensor<2x3x4xf32>
}

// -----

// The exponent has to turn with the base.
// CHECK-LABEL: @other_operand(
// CHECK-NEXT:  %0 = stablehlo.exponential %arg0
// CHECK-NEXT:  %1 = stablehlo.broadcast_in_dim %arg1, dims = [0]
// CHECK-NEXT:  %2 = stablehlo.power %0, %1
// CHECK-NEXT:  return %2
func.func @other_operand(%arg0: tensor<2x2xf32>, %arg1: tensor<2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<2x2xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<2xf32>) -> tensor<2x2xf32>
  %3 = stablehlo.power %1, %2 : tensor<2x2xf32>
  %4 = stablehlo.transpose %3, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
}

// -----

// With equal sizes, only the permutation tells which axis is which.
// CHECK-LABEL: @along_axes(
// CHECK-NEXT:  %0 = stablehlo.composite "irt.softmax" %arg0
// CHECK-NEXT:  %1 = stablehlo.slice %0 [1:3, 0:3, 0:3]
// CHECK-NEXT:  %2 = stablehlo.reverse %1, dims = [1]
// CHECK-NEXT:  return %2
func.func @along_axes(%arg0: tensor<3x3x3xf32>) -> tensor<2x3x3xf32> {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<3x3x3xf32>) -> tensor<3x3x3xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 0 : i64}, decomposition = @irt.softmax} : (tensor<3x3x3xf32>) -> tensor<3x3x3xf32>
  %2 = stablehlo.slice %1 [0:3, 1:3, 0:3] : (tensor<3x3x3xf32>) -> tensor<3x2x3xf32>
  %3 = stablehlo.reverse %2, dims = [2] : tensor<3x2x3xf32>
  %4 = stablehlo.transpose %3, dims = [1, 2, 0] : (tensor<3x2x3xf32>) -> tensor<2x3x3xf32>
  return %4 : tensor<2x3x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<3x3x3xf32>) -> tensor<3x3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<3x3x3xf32>, tensor<f32>) -> tensor<3x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1, 2] : (tensor<3x3xf32>) -> tensor<3x3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<3x3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<3x3x3xf32>, tensor<f32>) -> tensor<3x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [1, 2] : (tensor<3x3xf32>) -> tensor<3x3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x3x3xf32>
  return %6 : tensor<3x3x3xf32>
}

// -----

// CHECK-LABEL: @inner_value_returned(
// CHECK-NEXT:  %0 = stablehlo.exponential %arg0
// CHECK-NEXT:  %1 = stablehlo.transpose %0, dims = [2, 0, 1]
// CHECK-NEXT:  %2 = stablehlo.tanh %0
// CHECK-NEXT:  return %1, %2
func.func @inner_value_returned(%arg0: tensor<2x3x4xf32>) -> (tensor<4x2x3xf32>, tensor<2x3x4xf32>) {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
  // expected-remark @below {{another layout here would move no fewer elements}}
  %1 = stablehlo.exponential %0 : tensor<4x2x3xf32>
  %2 = stablehlo.tanh %1 : tensor<4x2x3xf32>
  %3 = stablehlo.transpose %2, dims = [1, 2, 0] : (tensor<4x2x3xf32>) -> tensor<2x3x4xf32>
  return %1, %3 : tensor<4x2x3xf32>, tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: @into_matmul(
// CHECK-NEXT:  %0 = stablehlo.dot_general %arg1, %arg0, contracting_dims = [0] x [1]
// CHECK-NEXT:  return %0
func.func @into_matmul(%arg0: tensor<2x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<4x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @across_reshape(
// CHECK-NEXT:  %0 = stablehlo.reshape %arg0 {{.*}} -> tensor<6x4xf32>
// CHECK-NEXT:  return %0
func.func @across_reshape(%arg0: tensor<2x3x4xf32>) -> tensor<6x4xf32> {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x2x3xf32>) -> tensor<4x6xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<4x6xf32>) -> tensor<6x4xf32>
  return %2 : tensor<6x4xf32>
}

// -----

// CHECK-LABEL: @nothing_to_gain(
// CHECK-NEXT:  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1]
// CHECK-NEXT:  %1 = stablehlo.add %0, %arg1
// CHECK-NEXT:  return %1
func.func @nothing_to_gain(%arg0: tensor<2x3x4xf32>, %arg1: tensor<4x2x3xf32>) -> tensor<4x2x3xf32> {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
  // expected-remark @below {{another layout here would move no fewer elements}}
  %1 = stablehlo.add %0, %arg1 : tensor<4x2x3xf32>
  return %1 : tensor<4x2x3xf32>
}

// -----

// CHECK-LABEL: @dynamic(
// CHECK-NEXT:  %0 = stablehlo.tanh %arg0
// CHECK-NEXT:  return %0
func.func @dynamic(%arg0: tensor<?x3x4xf32>) -> tensor<?x3x4xf32> {
  %0 = stablehlo.transpose %arg0, dims = [2, 0, 1] : (tensor<?x3x4xf32>) -> tensor<4x?x3xf32>
  %1 = stablehlo.tanh %0 : tensor<4x?x3xf32>
  %2 = stablehlo.transpose %1, dims = [1, 2, 0] : (tensor<4x?x3xf32>) -> tensor<?x3x4xf32>
  return %2 : tensor<?x3x4xf32>
}
