// RUN: irt-opt %s --split-input-file --channels-first --check --print-vocabulary | FileCheck %s

// CHECK-LABEL: conv(
// CHECK-NEXT:  v2: <1x2x5x6xf32> = transpose(v0, perm=(0, 3, 1, 2))
// CHECK-NEXT:  v3: <4x2x3x2xf32> = transpose(v1, perm=(3, 2, 0, 1))
// CHECK-NEXT:  v4: <1x4x3x5xf32> = conv(v2, v3, strides=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1), input_dilation=(1, 1), layout=Layout(input=(0, 1, 2, 3), kernel=(0, 1, 2, 3), output=(0, 1, 2, 3)))
// CHECK-NEXT:  v5: <1x3x5x4xf32> = transpose(v4, perm=(0, 2, 3, 1))
// CHECK-NEXT:  return v5
func.func @conv(%arg0: tensor<1x5x6x2xf32>, %arg1: tensor<3x2x2x4xf32>) -> tensor<1x3x5x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3x5x4xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x3x5x4xf32>) -> tensor<1x3x5x4xf32>
  %2 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%arg0, %arg1 : tensor<1x5x6x2xf32>, tensor<3x2x2x4xf32>) outs(%1 : tensor<1x3x5x4xf32>) -> tensor<1x3x5x4xf32>
  return %2 : tensor<1x3x5x4xf32>
}

// -----

// CHECK-LABEL: pool(
// CHECK-NEXT:  v1: <1x2x4x6xf32> = transpose(v0, perm=(0, 3, 1, 2))
// CHECK-NEXT:  v2: <1x2x2x4xf32> = reduce_window(v1, combine='maximum', window=(1, 1, 2, 3), strides=(1, 1, 2, 1), padding=((0, 0), (0, 0), (0, 0), (0, 0)), dilation=(1, 1, 1, 1))
// CHECK-NEXT:  v3: <1x2x4x2xf32> = transpose(v2, perm=(0, 2, 3, 1))
// CHECK-NEXT:  return v3
func.func @pool(%arg0: tensor<1x4x6x2xf32>) -> tensor<1x2x4x2xf32> {
  %0 = tensor.empty() : tensor<2x3xf32>
  %cst = arith.constant 0xFF800000 : f32
  %1 = tensor.empty() : tensor<1x2x4x2xf32>
  %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<1x2x4x2xf32>) -> tensor<1x2x4x2xf32>
  %3 = linalg.pooling_nhwc_max {dilations = dense<1> : vector<2xi64>, strides = dense<[2, 1]> : vector<2xi64>} ins(%arg0, %0 : tensor<1x4x6x2xf32>, tensor<2x3xf32>) outs(%2 : tensor<1x2x4x2xf32>) -> tensor<1x2x4x2xf32>
  return %3 : tensor<1x2x4x2xf32>
}

// -----

// CHECK-LABEL: first_already(
// CHECK-NEXT:  v2: <1x4x3x5xf32> = conv(v0, v1, strides=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1), input_dilation=(1, 1), layout=Layout(input=(0, 1, 2, 3), kernel=(0, 1, 2, 3), output=(0, 1, 2, 3)))
// CHECK-NEXT:  v3: <1x4x2x4xf32> = reduce_window(v2, combine='maximum', window=(1, 1, 2, 2), strides=(1, 1, 1, 1), padding=((0, 0), (0, 0), (0, 0), (0, 0)), dilation=(1, 1, 1, 1))
// CHECK-NEXT:  return v3
func.func @first_already(%arg0: tensor<1x2x5x6xf32>, %arg1: tensor<4x2x3x2xf32>) -> tensor<1x4x2x4xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x4x3x5xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x4x3x5xf32>) -> tensor<1x4x3x5xf32>
  %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%arg0, %arg1 : tensor<1x2x5x6xf32>, tensor<4x2x3x2xf32>) outs(%1 : tensor<1x4x3x5xf32>) -> tensor<1x4x3x5xf32>
  %3 = tensor.empty() : tensor<2x2xf32>
  %cst_0 = arith.constant 0xFF800000 : f32
  %4 = tensor.empty() : tensor<1x4x2x4xf32>
  %5 = linalg.fill ins(%cst_0 : f32) outs(%4 : tensor<1x4x2x4xf32>) -> tensor<1x4x2x4xf32>
  %6 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%2, %3 : tensor<1x4x3x5xf32>, tensor<2x2xf32>) outs(%5 : tensor<1x4x2x4xf32>) -> tensor<1x4x2x4xf32>
  return %6 : tensor<1x4x2x4xf32>
}

// -----

// CHECK-LABEL: depthwise(
// CHECK-NEXT:  v2: <2x2x1x2xf32> = transpose(v1, perm=(3, 0, 2, 1))
// CHECK-NEXT:  v3: <1x2x7x6xf32> = transpose(v0, perm=(0, 3, 1, 2))
// CHECK-NEXT:  v4: <2x1x2x2xf32> = reshape(v2, shape=(2, 1, 2, 2))
// CHECK-NEXT:  v5: <1x2x3x3xf32> = conv(v3, v4, strides=(2, 1), padding=((0, 0), (0, 0)), dilation=(1, 3), groups=2, input_dilation=(1, 1), layout=Layout(input=(0, 1, 2, 3), kernel=(0, 1, 2, 3), output=(0, 1, 2, 3)))
// CHECK-NEXT:  v6: <1x3x3x2xf32> = transpose(v5, perm=(0, 2, 3, 1))
// CHECK-NEXT:  return v6
func.func @depthwise(%arg0: tensor<1x7x6x2xf32>, %arg1: tensor<2x2x1x2xf32>) -> tensor<1x3x3x2xf32> {
  %collapsed = tensor.collapse_shape %arg1 [[0], [1], [2, 3]] : tensor<2x2x1x2xf32> into tensor<2x2x2xf32>
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x3x3x2xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  %2 = linalg.depthwise_conv_2d_nhwc_hwc {dilations = dense<[1, 3]> : vector<2xi64>, strides = dense<[2, 1]> : vector<2xi64>} ins(%arg0, %collapsed : tensor<1x7x6x2xf32>, tensor<2x2x2xf32>) outs(%1 : tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  return %2 : tensor<1x3x3x2xf32>
}
