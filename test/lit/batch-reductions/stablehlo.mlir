// RUN: irt-opt %s --split-input-file -p 'batch-reductions{min-count=3 max-size=12}' --check | FileCheck %s

// CHECK-LABEL: @sharded(
// CHECK-NOT: stablehlo.concatenate
// CHECK: return
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @sharded(%x0: !t {mhlo.sharding = "{devices=[1,1]<=[1]}"}, %x1: !t, %x2: !t) -> !s {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  return %t2 : !s
}
