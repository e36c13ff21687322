// RUN: irt-opt %s --split-input-file --split-oversized --check --print-vocabulary | FileCheck %s

// 20,000 outputs are over the limit of 16,384.
// CHECK-LABEL: head(
// CHECK:       <1x10048xf32> = 
// CHECK:       <1x9952xf32> = 
// CHECK:       <1x20000xf32> = concat(
func.func @head(%arg0: tensor<1x2xf32>) -> tensor<1x20000xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x20000xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x20000xf32>) -> tensor<1x20000xf32>
  return %0 : tensor<1x20000xf32>
}

// -----

// These fit.
// CHECK-LABEL: at_the_limit(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @at_the_limit(%arg0: tensor<1x2xf32>) -> tensor<1x16384xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<2x16384xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x16384xf32>) -> tensor<1x16384xf32>
  return %0 : tensor<1x16384xf32>
}

// -----

// The parts of a computed operand would have to be sliced on the CPU.
// CHECK-LABEL: computed(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @computed(%arg0: tensor<1x2xf32>, %arg1: tensor<2x20000xf32>) -> tensor<1x20000xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x20000xf32>) -> tensor<1x20000xf32>
  return %0 : tensor<1x20000xf32>
}

// -----

// A convolution may have 65,536 channels.
// CHECK-LABEL: channels(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @channels(%arg0: tensor<1x2x2xf32>) -> tensor<1x20000x2xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<20000x2x1xf32>
  %0 = stablehlo.convolution(%arg0, %cst) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x2xf32>, tensor<20000x2x1xf32>) -> tensor<1x20000x2xf32>
  return %0 : tensor<1x20000x2xf32>
}

// -----

// But no more.
// CHECK-LABEL: more_channels(
// CHECK-COUNT-2:  = conv(
// CHECK:       concat({{.*}}axis=1
func.func @more_channels(%arg0: tensor<1x2x2xf32>) -> tensor<1x70000x2xf32> {
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<70000x2x1xf32>
  %0 = stablehlo.convolution(%arg0, %cst) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x2xf32>, tensor<70000x2x1xf32>) -> tensor<1x70000x2xf32>
  return %0 : tensor<1x70000x2xf32>
}
