// RUN: irt-opt %s --split-input-file --fold-constants=growth=200000 --assume-finite --winograd --check --print-vocabulary | FileCheck %s

// Sixteen tiles, some of them partial.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       <36x16x64xf32> = matmul(
// CHECK-NOT:   conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x14x15x64xf32>) -> tensor<1x14x15x64xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<36864xf32>
  %1 = stablehlo.reshape %0 : (tensor<36864xf32>) -> tensor<3x3x64x64xf32>
  %2 = stablehlo.sine %1 : tensor<3x3x64x64xf32>
  %3 = stablehlo.convolution(%arg0, %2) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x14x15x64xf32>, tensor<3x3x64x64xf32>) -> tensor<1x14x15x64xf32>
  return %3 : tensor<1x14x15x64xf32>
}

// -----

// Too few tiles.
// CHECK-LABEL: main(
// CHECK:       conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x7x7x64xf32>) -> tensor<1x7x7x64xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<36864xf32>
  %1 = stablehlo.reshape %0 : (tensor<36864xf32>) -> tensor<3x3x64x64xf32>
  %2 = stablehlo.sine %1 : tensor<3x3x64x64xf32>
  %3 = stablehlo.convolution(%arg0, %2) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x7x7x64xf32>, tensor<3x3x64x64xf32>) -> tensor<1x7x7x64xf32>
  return %3 : tensor<1x7x7x64xf32>
}
