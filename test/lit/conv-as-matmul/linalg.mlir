// RUN: irt-opt %s --split-input-file --conv-as-matmul --check --print-vocabulary | FileCheck %s

// A 1x1 kernel with a stride.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       <4x3xf32> = matmul(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x4x2xf32>, %arg1: tensor<1x1x2x3xf32>) -> tensor<1x2x2x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x2x2x3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>
  %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%arg0, %arg1 : tensor<1x4x4x2xf32>, tensor<1x1x2x3xf32>) outs(%1 : tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>
  return %2 : tensor<1x2x2x3xf32>
}

// -----

// Windows that tile the input, with a column left over.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       transpose(
// CHECK:       <6x3xf32> = matmul(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x7x2xf32>, %arg1: tensor<2x2x2x3xf32>) -> tensor<1x2x3x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x2x3x3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%arg0, %arg1 : tensor<1x4x7x2xf32>, tensor<2x2x2x3xf32>) outs(%1 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  return %2 : tensor<1x2x3x3xf32>
}

// -----

// Windows that overlap.
// CHECK-LABEL: main(
// CHECK:       conv(
// CHECK:       return
func.func @main(%arg0: tensor<1x4x4x2xf32>, %arg1: tensor<3x3x2x3xf32>) -> tensor<1x4x4x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%arg2: index, %arg3: index, %arg4: index, %arg5: index):
    tensor.yield %cst : f32
  } : tensor<1x4x4x2xf32> to tensor<1x6x6x2xf32>
  %0 = tensor.empty() : tensor<1x4x4x3xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %arg1 : tensor<1x6x6x2xf32>, tensor<3x3x2x3xf32>) outs(%1 : tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  return %2 : tensor<1x4x4x3xf32>
}
