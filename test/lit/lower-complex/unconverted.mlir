// RUN: irt-opt %s --lower-complex | FileCheck %s
// RUN: not irt-opt %s --pipeline=coreml 2>&1 | FileCheck %s --check-prefix=REFUSED

// An op outside the vocabulary keeps its complex numbers, so Core ML cannot have it.
// CHECK:       stablehlo.complex
// CHECK-NEXT:  stablehlo.maximum
// CHECK-NEXT:  stablehlo.real
// REFUSED:     stablehlo.maximum at {{.*}}: irt does not order complex numbers
func.func @main(%x: tensor<4xf64>, %z: tensor<4xcomplex<f64>>) -> tensor<4xf64> {
  %0 = stablehlo.complex %x, %x : tensor<4xcomplex<f64>>
  %1 = stablehlo.maximum %0, %z : tensor<4xcomplex<f64>>
  %2 = stablehlo.real %1 : (tensor<4xcomplex<f64>>) -> tensor<4xf64>
  %3 = stablehlo.add %2, %x : tensor<4xf64>
  return %3 : tensor<4xf64>
}
