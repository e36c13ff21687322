// RUN: irt-opt %s --split-input-file --fold-constants=growth=200000 --assume-finite --winograd --check --print-vocabulary | FileCheck %s

// Sixteen tiles, some of them partial.
// CHECK-LABEL: main(
// CHECK-NOT:   conv(
// CHECK:       <36x16x64xf32> = matmul(
// CHECK-NOT:   conv(
// CHECK:       return
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
func.func @main(%arg0: tensor<1x14x15x64xf32>) -> tensor<1x14x15x64xf32> {
  %0 = tensor.empty() : tensor<36864xf32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<36864xf32>) {
  ^bb0(%out: f32):
    %7 = linalg.index 0 : index
    %8 = arith.index_cast %7 : index to i64
    %9 = arith.sitofp %8 : i64 to f32
    linalg.yield %9 : f32
  } -> tensor<36864xf32>
  %expanded = tensor.expand_shape %1 [[0, 1, 2, 3]] output_shape [3, 3, 64, 64] : tensor<36864xf32> into tensor<3x3x64x64xf32>
  %2 = tensor.empty() : tensor<3x3x64x64xf32>
  %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<3x3x64x64xf32>) outs(%2 : tensor<3x3x64x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = math.sin %in : f32
    linalg.yield %7 : f32
  } -> tensor<3x3x64x64xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x14x15x64xf32> to tensor<1x16x17x64xf32>
  %4 = tensor.empty() : tensor<1x14x15x64xf32>
  %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<1x14x15x64xf32>) -> tensor<1x14x15x64xf32>
  %6 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %3 : tensor<1x16x17x64xf32>, tensor<3x3x64x64xf32>) outs(%5 : tensor<1x14x15x64xf32>) -> tensor<1x14x15x64xf32>
  return %6 : tensor<1x14x15x64xf32>
}

// -----

// Too few tiles.
// CHECK-LABEL: main(
// CHECK:       conv(
// CHECK:       return
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
func.func @main(%arg0: tensor<1x7x7x64xf32>) -> tensor<1x7x7x64xf32> {
  %0 = tensor.empty() : tensor<36864xf32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<36864xf32>) {
  ^bb0(%out: f32):
    %7 = linalg.index 0 : index
    %8 = arith.index_cast %7 : index to i64
    %9 = arith.sitofp %8 : i64 to f32
    linalg.yield %9 : f32
  } -> tensor<36864xf32>
  %expanded = tensor.expand_shape %1 [[0, 1, 2, 3]] output_shape [3, 3, 64, 64] : tensor<36864xf32> into tensor<3x3x64x64xf32>
  %2 = tensor.empty() : tensor<3x3x64x64xf32>
  %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<3x3x64x64xf32>) outs(%2 : tensor<3x3x64x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = math.sin %in : f32
    linalg.yield %7 : f32
  } -> tensor<3x3x64x64xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %padded = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
    tensor.yield %cst : f32
  } : tensor<1x7x7x64xf32> to tensor<1x9x9x64xf32>
  %4 = tensor.empty() : tensor<1x7x7x64xf32>
  %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<1x7x7x64xf32>) -> tensor<1x7x7x64xf32>
  %6 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %3 : tensor<1x9x9x64xf32>, tensor<3x3x64x64xf32>) outs(%5 : tensor<1x7x7x64xf32>) -> tensor<1x7x7x64xf32>
  return %6 : tensor<1x7x7x64xf32>
}
