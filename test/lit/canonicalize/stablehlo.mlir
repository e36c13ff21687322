// RUN: irt-opt %s --split-input-file --canonicalize --check | FileCheck %s

// CHECK-LABEL: @no_ops(
// CHECK-NEXT: return %arg0
!f = tensor<4xf32>
!b = tensor<4xi1>
!s = tensor<f32>
func.func @no_ops(%x: !f) -> !f {
  %zero = stablehlo.constant dense<0.0> : !s
  %zeros = stablehlo.constant dense<0.0> : !f
  %true = stablehlo.constant dense<true> : !b
  %0 = stablehlo.add %x, %zeros : !f
  %1 = stablehlo.select %true, %0, %zeros : !b, !f
  %2 = stablehlo.pad %1, %zero, low = [0], high = [0], interior = [0] : (!f, !s) -> !f
  %3 = stablehlo.slice %2 [0:4] : (!f) -> !f
  %4 = stablehlo.convert %3 : !f
  %5 = stablehlo.maximum %4, %4 : !f
  return %5 : !f
}
