// RUN: irt-opt %s --split-input-file --inline --check | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT:  %[[ONCE:.*]] = stablehlo.tanh %arg0
// CHECK-NEXT:  %[[TWICE:.*]] = stablehlo.tanh %[[ONCE]]
// CHECK-NEXT:  return %[[TWICE]], %arg0
// CHECK-NOT:   private
!f = tensor<4xf32>
func.func @main(%x: !f) -> (!f, !f) {
  %0:2 = call @twice(%x) : (!f) -> (!f, !f)
  return %0#0, %0#1 : !f, !f
}
func.func private @twice(%x: !f) -> (!f, !f) {
  %0 = call @once(%x) : (!f) -> !f
  %1 = call @once(%0) : (!f) -> !f
  return %1, %x : !f, !f
}
func.func private @once(%x: !f) -> !f {
  %0 = stablehlo.tanh %x : !f
  return %0 : !f
}

// -----

// In linalg. A public function stays.
// CHECK-LABEL: @main
// CHECK-NOT:   call
// CHECK:       math.exp
// CHECK:       func.func @exported
!f = tensor<4xf32>
func.func @main(%x: !f) -> !f {
  %0 = call @exported(%x) : (!f) -> !f
  return %0 : !f
}
func.func @exported(%x: !f) -> !f {
  %empty = tensor.empty() : !f
  %0 = linalg.map { math.exp } ins(%x : !f) outs(%empty : !f)
  return %0 : !f
}
