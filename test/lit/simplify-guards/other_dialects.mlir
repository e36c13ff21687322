// RUN: irt-opt %s -p 'convert{to=mil}' --emit mil | irt-opt - --simplify-guards --check | FileCheck %s
// RUN: irt-opt %s -p 'convert{to=linalg}' | irt-opt - --simplify-guards --check | FileCheck %s

// CHECK:     {{select\(|arith.select}}
// CHECK-NOT: {{select\(|arith.select}}
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @main(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<1.0> : !f
  %for_inf = stablehlo.constant dense<1.0> : !f
  %for_ninf = stablehlo.constant dense<1.0> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}
