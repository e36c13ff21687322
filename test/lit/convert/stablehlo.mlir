// RUN: irt-opt %s --split-input-file --convert=to=linalg --check | FileCheck %s
// RUN: irt-opt %s --split-input-file -p 'convert{to=mil keep=stablehlo}' | FileCheck %s --check-prefix=KEPT

// Calls are inlined.
// CHECK-LABEL: @main(
// CHECK-NOT:   call
// CHECK:       linalg.matmul
// CHECK-NOT:   {{@square|stablehlo}}
// KEPT:        call @square
// KEPT:        stablehlo.dot_general
func.func @main(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = call @square(%x) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}
func.func private @square(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}
