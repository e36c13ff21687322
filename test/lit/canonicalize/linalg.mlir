// RUN: irt-opt %s --canonicalize --check | FileCheck %s

// Adding zero goes, and adding an epsilon stays.
// CHECK-LABEL: @sums
// CHECK:       arith.addf
// CHECK-NOT:   arith.addf
// CHECK:       return %arg0,
!f = tensor<4xf32>
func.func @sums(%x: !f) -> (!f, !f) {
  %zero = arith.constant dense<0.0> : !f
  %epsilon = arith.constant dense<1.0e-12> : !f
  %empty = tensor.empty() : !f
  %0 = linalg.map { arith.addf } ins(%x, %zero : !f, !f) outs(%empty : !f)
  %1 = linalg.map { arith.addf } ins(%x, %epsilon : !f, !f) outs(%empty : !f)
  return %0, %1 : !f, !f
}
