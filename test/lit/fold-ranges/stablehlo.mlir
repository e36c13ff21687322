// RUN: irt-opt %s --split-input-file --fold-ranges --check | FileCheck %s

// A byte is never negative.
// CHECK-LABEL: @idle_clamp(
// CHECK-NEXT:  %0 = stablehlo.convert %arg0 {{.*}} -> tensor<4xi32>
// CHECK-NEXT:  return %0
func.func @idle_clamp(%arg0: tensor<4xui8>) -> tensor<4xi32> {
  %0 = stablehlo.convert %arg0 : (tensor<4xui8>) -> tensor<4xi32>
  %c = stablehlo.constant dense<0> : tensor<4xi32>
  %1 = stablehlo.maximum %0, %c : tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// After a clamp, the wrap of negative indices does nothing.
// CHECK-LABEL: @idle_wrap(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<4xi32>
// CHECK-NEXT:  %0 = stablehlo.maximum %arg0, %c
// CHECK-NEXT:  return %0
func.func @idle_wrap(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<0> : tensor<4xi32>
  %0 = stablehlo.maximum %arg0, %c : tensor<4xi32>
  %1 = stablehlo.compare LT, %0, %c : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %c_0 = stablehlo.constant dense<10> : tensor<4xi32>
  %2 = stablehlo.add %0, %c_0 : tensor<4xi32>
  %3 = stablehlo.select %1, %2, %0 : tensor<4xi1>, tensor<4xi32>
  return %3 : tensor<4xi32>
}

// -----

// CHECK-LABEL: @needed_wrap(
// CHECK-NEXT:  %c = stablehlo.constant dense<-1> : tensor<4xi32>
// CHECK-NEXT:  %0 = stablehlo.maximum %arg0, %c
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<0> : tensor<4xi32>
// CHECK-NEXT:  %1 = stablehlo.compare LT, %0, %c_0
// CHECK-NEXT:  %c_1 = stablehlo.constant dense<10> : tensor<4xi32>
// CHECK-NEXT:  %2 = stablehlo.add %0, %c_1
// CHECK-NEXT:  %3 = stablehlo.select %1, %2, %0
// CHECK-NEXT:  return %3
func.func @needed_wrap(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<-1> : tensor<4xi32>
  %0 = stablehlo.maximum %arg0, %c : tensor<4xi32>
  %c_0 = stablehlo.constant dense<0> : tensor<4xi32>
  %1 = stablehlo.compare LT, %0, %c_0 : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %c_1 = stablehlo.constant dense<10> : tensor<4xi32>
  %2 = stablehlo.add %0, %c_1 : tensor<4xi32>
  %3 = stablehlo.select %1, %2, %0 : tensor<4xi1>, tensor<4xi32>
  return %3 : tensor<4xi32>
}

// -----

// CHECK-LABEL: @either_order(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<4xi32>
// CHECK-NEXT:  %0 = stablehlo.minimum %arg0, %c
// CHECK-NEXT:  %1 = stablehlo.maximum %arg1, %c
// CHECK-NEXT:  return %1, %0
func.func @either_order(%arg0: tensor<4xi32>, %arg1: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %c = stablehlo.constant dense<0> : tensor<4xi32>
  %0 = stablehlo.minimum %arg0, %c : tensor<4xi32>
  %1 = stablehlo.maximum %arg1, %c : tensor<4xi32>
  %2 = stablehlo.maximum %0, %1 : tensor<4xi32>
  %3 = stablehlo.minimum %1, %0 : tensor<4xi32>
  return %2, %3 : tensor<4xi32>, tensor<4xi32>
}

// -----

// CHECK-LABEL: @fits_int16(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<32767> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg0, %c_0
// CHECK-NEXT:  return %0
func.func @fits_int16(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %c_0 = stablehlo.constant dense<32767> : tensor<i32>
  %0 = stablehlo.clamp %c, %arg0, %c_0 : (tensor<i32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  %1 = stablehlo.convert %0 : (tensor<4xi32>) -> tensor<4xi16>
  %2 = stablehlo.convert %1 : (tensor<4xi16>) -> tensor<4xi32>
  return %2 : tensor<4xi32>
}

// -----

// CHECK-LABEL: @beyond_int16(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<32768> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg0, %c_0
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<4xi16>
// CHECK-NEXT:  %2 = stablehlo.convert %1 {{.*}} -> tensor<4xi32>
// CHECK-NEXT:  return %2
func.func @beyond_int16(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %c_0 = stablehlo.constant dense<32768> : tensor<i32>
  %0 = stablehlo.clamp %c, %arg0, %c_0 : (tensor<i32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  %1 = stablehlo.convert %0 : (tensor<4xi32>) -> tensor<4xi16>
  %2 = stablehlo.convert %1 : (tensor<4xi16>) -> tensor<4xi32>
  return %2 : tensor<4xi32>
}

// -----

// The sum may wrap around.
// CHECK-LABEL: @may_overflow(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<4xi32>
// CHECK-NEXT:  %0 = stablehlo.maximum %arg0, %c
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<1> : tensor<4xi32>
// CHECK-NEXT:  %1 = stablehlo.add %0, %c_0
// CHECK-NEXT:  %2 = stablehlo.maximum %1, %c
// CHECK-NEXT:  return %2
func.func @may_overflow(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %c = stablehlo.constant dense<0> : tensor<4xi32>
  %0 = stablehlo.maximum %arg0, %c : tensor<4xi32>
  %c_0 = stablehlo.constant dense<1> : tensor<4xi32>
  %1 = stablehlo.add %0, %c_0 : tensor<4xi32>
  %2 = stablehlo.maximum %1, %c : tensor<4xi32>
  return %2 : tensor<4xi32>
}

// -----

// CHECK-LABEL: @may_be_nan(
// CHECK-NEXT:  %0 = stablehlo.abs %arg0
// CHECK-NEXT:  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
// CHECK-NEXT:  %1 = stablehlo.compare GE, %0, %cst
// CHECK-NEXT:  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<4xf32>
// CHECK-NEXT:  %2 = stablehlo.select %1, %arg0, %cst_0
// CHECK-NEXT:  return %2
func.func @may_be_nan(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.abs %arg0 : tensor<4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf32>
  %1 = stablehlo.compare GE, %0, %cst : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<4xf32>
  %2 = stablehlo.select %1, %arg0, %cst_0 : tensor<4xi1>, tensor<4xf32>
  return %2 : tensor<4xf32>
}
