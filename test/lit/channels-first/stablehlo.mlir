// RUN: irt-opt %s --split-input-file --channels-first --check | FileCheck %s

// CHECK-LABEL: @conv(
// CHECK-NEXT:  %0 = stablehlo.transpose %arg0, dims = [0, 3, 1, 2]
// CHECK-NEXT:  %1 = stablehlo.transpose %arg1, dims = [3, 2, 0, 1]
// CHECK-NEXT:  %2 = stablehlo.convolution(%0, %1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {}
// CHECK-NEXT:  %3 = stablehlo.transpose %2, dims = [0, 2, 3, 1]
// CHECK-NEXT:  return %3
func.func @conv(%arg0: tensor<1x5x6x2xf32>, %arg1: tensor<3x2x2x4xf32>) -> tensor<1x3x5x4xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x6x2xf32>, tensor<3x2x2x4xf32>) -> tensor<1x3x5x4xf32>
  return %0 : tensor<1x3x5x4xf32>
}

// -----

// CHECK-LABEL: @equal_sizes(
// CHECK-NEXT:  %0 = stablehlo.transpose %arg0, dims = [0, 3, 1, 2]
// CHECK-NEXT:  %1 = stablehlo.transpose %arg1, dims = [3, 2, 0, 1]
// CHECK-NEXT:  %2 = stablehlo.convolution(%0, %1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 2], pad = {{.*}}}
// CHECK-NEXT:  %3 = stablehlo.transpose %2, dims = [0, 2, 3, 1]
// CHECK-NEXT:  return %3
func.func @equal_sizes(%arg0: tensor<2x3x3x3xf32>, %arg1: tensor<3x3x3x3xf32>) -> tensor<2x2x2x3xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 2], pad = [[1, 0], [2, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x3x3xf32>, tensor<3x3x3x3xf32>) -> tensor<2x2x2x3xf32>
  return %0 : tensor<2x2x2x3xf32>
}

// -----

// CHECK-LABEL: @pool(
// CHECK-NEXT:  %0 = stablehlo.transpose %arg0, dims = [0, 3, 1, 2]
// CHECK-NEXT:  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT:  %1 = "stablehlo.reduce_window"(%0, %cst) {{.*}}
// CHECK:       %2 = stablehlo.transpose %1, dims = [0, 2, 3, 1]
// CHECK-NEXT:  return %2
func.func @pool(%arg0: tensor<1x4x6x2xf32>) -> tensor<1x2x4x2xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%arg0, %cst) <{window_dimensions = array<i64: 1, 2, 3, 1>, window_strides = array<i64: 1, 2, 1, 1>}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %1 = stablehlo.maximum %arg1, %arg2 : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<1x4x6x2xf32>, tensor<f32>) -> tensor<1x2x4x2xf32>
  return %0 : tensor<1x2x4x2xf32>
}

// -----

// CHECK-LABEL: @first_already(
// CHECK-NEXT:  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {}
// CHECK-NEXT:  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT:  %1 = "stablehlo.reduce_window"(%0, %cst) {{.*}}
// CHECK:       return %1
func.func @first_already(%arg0: tensor<1x2x5x6xf32>, %arg1: tensor<4x2x3x2xf32>) -> tensor<1x4x2x4xf32> {
  %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x5x6xf32>, tensor<4x2x3x2xf32>) -> tensor<1x4x3x5xf32>
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %1 = "stablehlo.reduce_window"(%0, %cst) <{window_dimensions = array<i64: 1, 1, 2, 2>}> ({
  ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
    %2 = stablehlo.maximum %arg2, %arg3 : tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) : (tensor<1x4x3x5xf32>, tensor<f32>) -> tensor<1x4x2x4xf32>
  return %1 : tensor<1x4x2x4xf32>
}

// -----

// CHECK-LABEL: @over_the_last_axis(
// CHECK-NEXT:  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT:  %0 = "stablehlo.reduce_window"(%arg0, %cst) {{.*}}
// CHECK:       return %0
func.func @over_the_last_axis(%arg0: tensor<2x4x6xf32>) -> tensor<2x3x5xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%arg0, %cst) <{window_dimensions = array<i64: 1, 2, 2>}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %1 = stablehlo.add %arg1, %arg2 : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<2x4x6xf32>, tensor<f32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}
