// RUN: irt-opt %s --split-input-file --fuse-conv --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @padding_and_batch_norm(
// CHECK-NOT:   stablehlo.pad
// CHECK:       convolution
// CHECK-NOT:   multiply
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
func.func @padding_and_batch_norm(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x6x6xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %cst_0 = arith.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %0 = tensor.empty() : tensor<1x2x6x6xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_0 : tensor<1x2x6x6xf32>, tensor<2x2x1x1xf32>) outs(%1 : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  %cst_1 = arith.constant dense<[[[-1.000000e+00]], [[-5.000000e-01]]]> : tensor<2x1x1xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2, %cst_1, %cst_1 : tensor<1x2x6x6xf32>, tensor<2x1x1xf32>, tensor<2x1x1xf32>) outs(%0 : tensor<1x2x6x6xf32>) {
  ^bb0(%in: f32, %in_2: f32, %in_3: f32, %out: f32):
    %4 = arith.subf %in, %in_2 : f32
    %5 = arith.mulf %4, %in_3 : f32
    linalg.yield %5 : f32
  } -> tensor<1x2x6x6xf32>
  return %3 : tensor<1x2x6x6xf32>
}

// -----

// CHECK-LABEL: @ones_around(
// CHECK:       stablehlo.pad
// CHECK:       convolution
// CHECK:       {{^ *(func.)?return }}
func.func @ones_around(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x6x6xf32> {
  %cst = arith.constant 1.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %cst_0 = arith.constant dense<[[[[-1.000000e+00]], [[-5.000000e-01]]], [[[0.000000e+00]], [[5.000000e-01]]]]> : tensor<2x2x1x1xf32>
  %cst_1 = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x2x6x6xf32>
  %1 = linalg.fill ins(%cst_1 : f32) outs(%0 : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_0 : tensor<1x2x6x6xf32>, tensor<2x2x1x1xf32>) outs(%1 : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  return %2 : tensor<1x2x6x6xf32>
}
