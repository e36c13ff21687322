// RUN: irt-opt %s --convert=to=stablehlo --check | FileCheck %s
// RUN: irt-opt %s --convert=to=mil --check | FileCheck %s --check-prefix=MIL

// What the product accumulates into is added to it.
// CHECK:      %0 = stablehlo.dot_general %arg0, %arg1
// CHECK-NEXT: %1 = stablehlo.add {{%0, %arg2|%arg2, %0}}
// CHECK-NEXT: return %1
// MIL:        mil.matmul
// MIL-NEXT:   mil.add
// MIL-NEXT:   return
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %c: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<3x4xf32>) outs(%c : tensor<2x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}
