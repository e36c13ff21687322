// RUN: not irt-opt %s --convert=to=mil 2>&1 | FileCheck %s

// CHECK: error: 1 op cannot be expressed in mil
// CHECK-NEXT: stablehlo.custom_call at {{.*}}refused.mlir:6
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
