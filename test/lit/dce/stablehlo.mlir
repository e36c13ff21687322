// RUN: irt-opt %s --split-input-file --dce --check | FileCheck %s

// CHECK-LABEL: @unused(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>)
// CHECK-NEXT:  %0 = stablehlo.tanh %arg0
// CHECK-NEXT:  return %0
func.func @unused(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.tanh %x : tensor<4xf32>
  %1 = stablehlo.add %0, %y : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unused_loop(
// CHECK-NEXT:  return %arg0
func.func @unused_loop(%x: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.while(%i = %one) : tensor<i32> cond {
    %more = stablehlo.compare LT, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %x : tensor<i32>
}

// -----

// Only a private function can go.
// CHECK-LABEL: @main(
// CHECK:       call @called
// CHECK-NOT:   @forgotten
// CHECK:       private @called(
// CHECK:       @exported(
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @called(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @forgotten(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func private @called(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func @exported(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
