// RUN: irt-opt %s --pipeline=xla --check | FileCheck %s
// RUN: irt-opt %s --pipeline=xla --device=gpu --check | FileCheck %s --check-prefix=GPU

// A depthwise convolution becomes shifted products, but only for a CPU.
// CHECK-LABEL: @depthwise(
// CHECK-NOT:   stablehlo.convolution
// CHECK:       stablehlo.multiply
// CHECK-NOT:   stablehlo.convolution
// GPU:         stablehlo.convolution
func.func @depthwise(%x: tensor<1x9x8xf32>, %w: tensor<2x1x8xf32>) -> tensor<1x8x8xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 8 : i64} : (tensor<1x9x8xf32>, tensor<2x1x8xf32>) -> tensor<1x8x8xf32>
  return %y : tensor<1x8x8xf32>
}
