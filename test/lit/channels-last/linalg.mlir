// RUN: irt-opt %s --split-input-file --channels-last --check --print-vocabulary | FileCheck %s

// Transposes remain only at the ends.
// CHECK-LABEL: main(
// CHECK:       <1x6x6x3xf32> = conv(
// CHECK-NOT:   transpose(
// CHECK:       <1x3x3x3xf32> = reduce_window(
// CHECK:       <1x3x3x2xf32> = conv(
// CHECK:       <1x2x3x3xf32> = transpose(
// CHECK:       return
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
func.func @main(%arg0: tensor<1x2x6x6xf32>) -> tensor<1x2x3x3xf32> {
  %cst = arith.constant dense<[[[[-7.500000e-01]], [[-5.000000e-01]]], [[[-2.500000e-01]], [[0.000000e+00]]], [[[2.500000e-01]], [[5.000000e-01]]]]> : tensor<3x2x1x1xf32>
  %cst_0 = arith.constant dense<[[[[-7.500000e-01]], [[-5.000000e-01]], [[-2.500000e-01]]], [[[0.000000e+00]], [[2.500000e-01]], [[5.000000e-01]]]]> : tensor<2x3x1x1xf32>
  %cst_1 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3x6x6xf32>
  %1 = linalg.fill ins(%cst_1 : f32) outs(%0 : tensor<1x3x6x6xf32>) -> tensor<1x3x6x6xf32>
  %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%arg0, %cst : tensor<1x2x6x6xf32>, tensor<3x2x1x1xf32>) outs(%1 : tensor<1x3x6x6xf32>) -> tensor<1x3x6x6xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2 : tensor<1x3x6x6xf32>) outs(%0 : tensor<1x3x6x6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %11 = math.tanh %in : f32
    linalg.yield %11 : f32
  } -> tensor<1x3x6x6xf32>
  %4 = tensor.empty() : tensor<2x2xf32>
  %cst_2 = arith.constant 0xFF800000 : f32
  %5 = tensor.empty() : tensor<1x3x3x3xf32>
  %6 = linalg.fill ins(%cst_2 : f32) outs(%5 : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  %7 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%3, %4 : tensor<1x3x6x6xf32>, tensor<2x2xf32>) outs(%6 : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  %8 = tensor.empty() : tensor<1x2x3x3xf32>
  %9 = linalg.fill ins(%cst_1 : f32) outs(%8 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %10 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%7, %cst_0 : tensor<1x3x3x3xf32>, tensor<2x3x1x1xf32>) outs(%9 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  return %10 : tensor<1x2x3x3xf32>
}

// -----

// Already so.
// CHECK-LABEL: main(
// CHECK-NOT:   transpose(
// CHECK:       conv(
// CHECK-NOT:   transpose(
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
