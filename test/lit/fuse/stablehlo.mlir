// RUN: irt-opt %s --pipeline=fuse --check | FileCheck %s

// CHECK-LABEL: @gated(
// CHECK:       "irt.silu" %arg0
// CHECK:       "irt.softmax"
// CHECK-NEXT:  return
func.func @gated(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %gate = stablehlo.logistic %x : tensor<2x4xf32>
  %silu = stablehlo.multiply %x, %gate : tensor<2x4xf32>
  %e = stablehlo.exponential %silu : tensor<2x4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %total = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<2xf32>) -> tensor<2x4xf32>
  %y = stablehlo.divide %e, %total : tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
