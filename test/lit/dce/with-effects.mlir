// RUN: irt-opt %s --cse --dce | FileCheck %s
// Nothing can run these ops, so no values are compared.

// CHECK-LABEL: @effects(
// CHECK-NEXT:  custom_call @log
// CHECK-NEXT:  custom_call @log
// CHECK-NEXT:  stablehlo.if
// CHECK-NEXT:    custom_call @log
// CHECK:       other.unknown
// CHECK-NEXT:  return
func.func @effects(%x: tensor<f32>, %flag: tensor<i1>) -> tensor<f32> {
  %0 = stablehlo.custom_call @log(%x) {has_side_effect = true} : (tensor<f32>) -> tensor<f32>
  %1 = stablehlo.custom_call @log(%x) {has_side_effect = true} : (tensor<f32>) -> tensor<f32>
  %2 = "stablehlo.if"(%flag) ({
    %3 = stablehlo.custom_call @log(%x) {has_side_effect = true} : (tensor<f32>) -> tensor<f32>
    stablehlo.return %x : tensor<f32>
  }, {
    stablehlo.return %x : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  %4 = "other.unknown"(%x) : (tensor<f32>) -> tensor<f32>
  return %x : tensor<f32>
}
