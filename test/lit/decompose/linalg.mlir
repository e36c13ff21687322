// RUN: irt-opt %s --split-input-file --decompose=kinds=silu,softmax --check --print-vocabulary | FileCheck %s

// CHECK-LABEL: down_the_columns(
// CHECK-NEXT:  v1: <1x3xf32> = reduce_max(v0, axes=(0,))
// CHECK-NEXT:  v2: <3x3xf32> = subtract(v0, v1)
// CHECK-NEXT:  v3: <3x3xf32> = exp(v2)
// CHECK-NEXT:  v4: <1x3xf32> = reduce_sum(v3, axes=(0,))
// CHECK-NEXT:  v5: <3x3xf32> = divide(v3, v4)
// CHECK-NEXT:  return v5
func.func @down_the_columns(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = tensor.empty() : tensor<3x3xf32>
  %1 = linalg.softmax dimension(0) ins(%arg0 : tensor<3x3xf32>) outs(%0 : tensor<3x3xf32>) -> tensor<3x3xf32>
  return %1 : tensor<3x3xf32>
}
