// RUN: irt-opt %s --split-input-file --fuse-pooling --convert=to=stablehlo --check | FileCheck %s
// The result is shown as StableHLO, which keeps fused ops by name.

// CHECK-LABEL: @padded_average(
// CHECK-NOT:   stablehlo.pad
// CHECK:       reduce_window
// CHECK:       {{^ *(func.)?return }}
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
func.func @padded_average(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x3x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = tensor.empty() : tensor<1x2x3x3xf32>
  %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %3 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %0 : tensor<1x2x6x6xf32>, tensor<2x2xf32>) outs(%2 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%3 : tensor<1x2x3x3xf32>) outs(%1 : tensor<1x2x3x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %cst_0 = arith.constant 4.000000e+00 : f32
    %5 = arith.divf %in, %cst_0 : f32
    linalg.yield %5 : f32
  } -> tensor<1x2x3x3xf32>
  return %4 : tensor<1x2x3x3xf32>
}

// -----

// Zeros would win over negative elements.
// CHECK-LABEL: @zeros_into_maximum(
// CHECK:       stablehlo.pad
// CHECK:       reduce_window
// CHECK:       {{^ *(func.)?return }}
func.func @zeros_into_maximum(%arg0: tensor<1x2x4x4xf32>) -> tensor<1x2x3x3xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %0 = tensor.empty() : tensor<2x2xf32>
  %cst_0 = arith.constant 0xFF800000 : f32
  %1 = tensor.empty() : tensor<1x2x3x3xf32>
  %2 = linalg.fill ins(%cst_0 : f32) outs(%1 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %3 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %0 : tensor<1x2x6x6xf32>, tensor<2x2xf32>) outs(%2 : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  return %3 : tensor<1x2x3x3xf32>
}
