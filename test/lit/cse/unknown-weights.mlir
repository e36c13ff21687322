// RUN: irt-opt %s --cse --share-weights --fold-constants | FileCheck %s
// RUN: irt-opt %s --cse --share-weights --random-weights --check -o %t.mlir

// Two elided weights are not one, and nothing is computed from them.
// CHECK-LABEL: @main(
// CHECK-NEXT:  %[[A:.*]] = stablehlo.constant dense_resource
// CHECK-NEXT:  %[[B:.*]] = stablehlo.constant dense_resource
// CHECK-NEXT:  stablehlo.subtract %[[A]], %[[B]]
func.func @main() -> tensor<4xf32> {
  %a = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  %b = stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  %0 = stablehlo.subtract %a, %b : tensor<4xf32>
  return %0 : tensor<4xf32>
}
