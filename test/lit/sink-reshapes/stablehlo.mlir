// RUN: irt-opt %s --split-input-file --sink-reshapes --check --explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @cancelling(
// CHECK-NEXT:  %0 = stablehlo.tanh %arg0
// CHECK-NEXT:  return %0
func.func @cancelling(%arg0: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  %1 = stablehlo.tanh %0 : tensor<2x3x4xf32>
  %2 = stablehlo.reshape %1 : (tensor<2x3x4xf32>) -> tensor<6x4xf32>
  return %2 : tensor<6x4xf32>
}

// -----

// CHECK-LABEL: @bias_on_either_side(
// CHECK-NEXT:  %0 = stablehlo.broadcast_in_dim %arg1, dims = [1]
// CHECK-NEXT:  %1 = stablehlo.subtract %0, %arg0
// CHECK-NEXT:  %2 = stablehlo.convert %1 {{.*}} -> tensor<6x4xf16>
// CHECK-NEXT:  return %2
func.func @bias_on_either_side(%arg0: tensor<6x4xf32>, %arg1: tensor<4xf32>) -> tensor<6x4xf16> {
  %0 = stablehlo.reshape %arg0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  %1 = stablehlo.broadcast_in_dim %arg1, dims = [2] : (tensor<4xf32>) -> tensor<2x3x4xf32>
  %2 = stablehlo.subtract %1, %0 : tensor<2x3x4xf32>
  %3 = stablehlo.convert %2 : (tensor<2x3x4xf32>) -> tensor<2x3x4xf16>
  %4 = stablehlo.reshape %3 : (tensor<2x3x4xf16>) -> tensor<6x4xf16>
  return %4 : tensor<6x4xf16>
}

// -----

// CHECK-LABEL: @bias_along_a_split_axis(
// CHECK-NEXT:  %0 = stablehlo.reshape %arg0 {{.*}} -> tensor<2x3x4xf32>
// CHECK-NEXT:  %1 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2]
// CHECK-NEXT:  %2 = stablehlo.add %0, %1
// CHECK-NEXT:  %3 = stablehlo.reshape %2 {{.*}} -> tensor<6x4xf32>
// CHECK-NEXT:  return %3
func.func @bias_along_a_split_axis(%arg0: tensor<6x4xf32>, %arg1: tensor<3x1xf32>) -> tensor<6x4xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  %1 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2] : (tensor<3x1xf32>) -> tensor<2x3x4xf32>
  // expected-remark @below {{an operand varies along}}
  %2 = stablehlo.add %0, %1 : tensor<2x3x4xf32>
  %3 = stablehlo.reshape %2 : (tensor<2x3x4xf32>) -> tensor<6x4xf32>
  return %3 : tensor<6x4xf32>
}

// -----

// CHECK-LABEL: @whole_axes_reduced(
// CHECK-NEXT:  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT:  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0, 1]
// CHECK-NEXT:  %1 = stablehlo.reshape %0 {{.*}} -> tensor<1x2xf32>
// CHECK-NEXT:  return %1
func.func @whole_axes_reduced(%arg0: tensor<2x2x2xf32>) -> tensor<1x2xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<2x2x2xf32>) -> tensor<4x2xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<4x2xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}

// -----

// CHECK-LABEL: @part_of_an_axis_reduced(
// CHECK-NEXT:  %0 = stablehlo.reshape %arg0 {{.*}} -> tensor<2x2x2xf32>
// CHECK-NEXT:  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT:  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.maximum across dimensions = [1]
// CHECK-NEXT:  %2 = stablehlo.reshape %1 {{.*}} -> tensor<2x1x2xf32>
// CHECK-NEXT:  return %2
func.func @part_of_an_axis_reduced(%arg0: tensor<4x2xf32>) -> tensor<2x1x2xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<4x2xf32>) -> tensor<2x2x2xf32>
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  // expected-remark @below {{the reshape mixes axes (1,) with others}}
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2x2xf32>) -> tensor<2x1x2xf32>
  return %2 : tensor<2x1x2xf32>
}

// -----

// CHECK-LABEL: @softmax_axis(
// CHECK-NEXT:  %0 = stablehlo.composite "irt.softmax" %arg0
// CHECK-NEXT:  return %0
func.func @softmax_axis(%arg0: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 2 : i64}, decomposition = @irt.softmax} : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %2 = stablehlo.reshape %1 : (tensor<2x3x4xf32>) -> tensor<6x4xf32>
  return %2 : tensor<6x4xf32>
}
func.func private @irt.softmax(%arg0: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [2] : (tensor<2x3x4xf32>, tensor<f32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x4xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x3x4xf32>
  %3 = stablehlo.exponential %2 : tensor<2x3x4xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [2] : (tensor<2x3x4xf32>, tensor<f32>) -> tensor<2x3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x4xf32>
  %6 = stablehlo.divide %3, %5 : tensor<2x3x4xf32>
  return %6 : tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: @reshape_returned(
// CHECK-NEXT:  %0 = stablehlo.reshape %arg0 {{.*}} -> tensor<2x3x4xf32>
// CHECK-NEXT:  %1 = stablehlo.tanh %0
// CHECK-NEXT:  return %0, %1
func.func @reshape_returned(%arg0: tensor<6x4xf32>) -> (tensor<2x3x4xf32>, tensor<2x3x4xf32>) {
  %0 = stablehlo.reshape %arg0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  // expected-remark @below {{that would leave no fewer reshapes}}
  %1 = stablehlo.tanh %0 : tensor<2x3x4xf32>
  return %0, %1 : tensor<2x3x4xf32>, tensor<2x3x4xf32>
}

// -----

// The reshape could move from one operand to the other for ever.
// CHECK-LABEL: @no_back_and_forth(
// CHECK-NEXT:  %0 = stablehlo.abs %arg1
// CHECK-NEXT:  %1 = stablehlo.reshape %0 {{.*}} -> tensor<3x1x3xf32>
// CHECK-NEXT:  %2 = stablehlo.subtract %arg0, %1
// CHECK-NEXT:  %3 = stablehlo.exponential %2
// CHECK-NEXT:  %4 = stablehlo.tanh %2
// CHECK-NEXT:  return %3, %4
func.func @no_back_and_forth(%arg0: tensor<3x1x3xf32>, %arg1: tensor<3x3x1xf32>) -> (tensor<3x1x3xf32>, tensor<3x1x3xf32>) {
  %0 = stablehlo.reshape %arg0 : (tensor<3x1x3xf32>) -> tensor<3x3x1xf32>
  %1 = stablehlo.abs %arg1 : tensor<3x3x1xf32>
  // expected-remark @below {{that would leave no fewer reshapes}}
  %2 = stablehlo.subtract %0, %1 : tensor<3x3x1xf32>
  %3 = stablehlo.reshape %2 : (tensor<3x3x1xf32>) -> tensor<3x1x3xf32>
  %4 = stablehlo.exponential %3 : tensor<3x1x3xf32>
  %5 = stablehlo.tanh %3 : tensor<3x1x3xf32>
  return %4, %5 : tensor<3x1x3xf32>, tensor<3x1x3xf32>
}

// -----

// CHECK-LABEL: @slices_alike(
// CHECK-NEXT:  %0 = stablehlo.reshape %arg0 {{.*}} -> tensor<2x4x2xf32>
// CHECK-NEXT:  %1 = stablehlo.slice %0 [0:2, 0:2, 0:2]
// CHECK-NEXT:  %2 = stablehlo.slice %0 [0:2, 2:4, 0:2]
// CHECK-NEXT:  return %1, %2
func.func @slices_alike(%arg0: tensor<2x8xf32>) -> (tensor<2x2x2xf32>, tensor<2x2x2xf32>) {
  %0 = stablehlo.slice %arg0 [0:2, 0:4] : (tensor<2x8xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<2x4xf32>) -> tensor<2x2x2xf32>
  %2 = stablehlo.slice %arg0 [0:2, 4:8] : (tensor<2x8xf32>) -> tensor<2x4xf32>
  %3 = stablehlo.reshape %2 : (tensor<2x4xf32>) -> tensor<2x2x2xf32>
  return %1, %3 : tensor<2x2x2xf32>, tensor<2x2x2xf32>
}
