// RUN: irt-opt %s --split-input-file --cse --check | FileCheck %s

// CHECK-LABEL: @either_order(
// CHECK-NEXT:  %0 = stablehlo.add %arg0, %arg1
// CHECK-NEXT:  %1 = stablehlo.multiply %0, %0
// CHECK-NEXT:  return %1
func.func @either_order(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.add %arg0, %arg1 : tensor<4xf32>
  %1 = stablehlo.add %arg1, %arg0 : tensor<4xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @order_matters(
// CHECK-NEXT:  %0 = stablehlo.subtract %arg0, %arg1
// CHECK-NEXT:  %1 = stablehlo.subtract %arg1, %arg0
// CHECK-NEXT:  %2 = stablehlo.multiply %0, %1
// CHECK-NEXT:  return %2
func.func @order_matters(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.subtract %arg0, %arg1 : tensor<4xf32>
  %1 = stablehlo.subtract %arg1, %arg0 : tensor<4xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @returned_twice(
// CHECK-NEXT:  %0 = stablehlo.tanh %arg0
// CHECK-NEXT:  return %0, %0
func.func @returned_twice(%arg0: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = stablehlo.tanh %arg0 : tensor<4xf32>
  %1 = stablehlo.tanh %arg0 : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: @other_axis(
// CHECK-NEXT:  %0 = stablehlo.composite "irt.softmax" %arg0
// CHECK-NEXT:  %1 = stablehlo.composite "irt.softmax" %arg0
// CHECK-NEXT:  return %0, %1
func.func @other_axis(%arg0: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %0 = stablehlo.composite "irt.softmax" %arg0 {composite_attributes = {axis = 0 : i64}, decomposition = @irt.softmax} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %1 = stablehlo.composite "irt.softmax" %arg0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax_1} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %0, %1 : tensor<3x3xf32>, tensor<3x3xf32>
}
func.func private @irt.softmax(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<3xf32>) -> tensor<3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [1] : (tensor<3xf32>) -> tensor<3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x3xf32>
  return %6 : tensor<3x3xf32>
}
func.func private @irt.softmax_1(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<3xf32>) -> tensor<3x3xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<3x3xf32>
  %3 = stablehlo.exponential %2 : tensor<3x3xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<3xf32>) -> tensor<3x3xf32>
  %6 = stablehlo.divide %3, %5 : tensor<3x3xf32>
  return %6 : tensor<3x3xf32>
}

// -----

// CHECK-LABEL: @signed_zeros(
// CHECK-NEXT:  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
// CHECK-NEXT:  %0 = stablehlo.multiply %arg0, %cst
// CHECK-NEXT:  %cst_0 = stablehlo.constant dense<-0.000000e+00> : tensor<4xf32>
// CHECK-NEXT:  %1 = stablehlo.multiply %arg0, %cst_0
// CHECK-NEXT:  return %0, %1
func.func @signed_zeros(%arg0: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<4xf32>
  %cst_0 = stablehlo.constant dense<-0.000000e+00> : tensor<4xf32>
  %1 = stablehlo.multiply %arg0, %cst_0 : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
