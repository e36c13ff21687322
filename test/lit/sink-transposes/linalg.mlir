// RUN: irt-opt %s --split-input-file --sink-transposes --check --explain --verify-diagnostics --print-vocabulary | FileCheck %s

// CHECK-LABEL: softmax_axis(
// CHECK-NEXT:  v1: <3x3x3xf32> = softmax(v0, axis=2)
// CHECK-NEXT:  return v1
func.func @softmax_axis(%arg0: tensor<3x3x3xf32>) -> tensor<3x3x3xf32> {
  %0 = tensor.empty() : tensor<3x3x3xf32>
  %transposed = linalg.transpose ins(%arg0 : tensor<3x3x3xf32>) outs(%0 : tensor<3x3x3xf32>) permutation = [2, 0, 1] 
  %1 = linalg.softmax dimension(0) ins(%transposed : tensor<3x3x3xf32>) outs(%0 : tensor<3x3x3xf32>) -> tensor<3x3x3xf32>
  %transposed_0 = linalg.transpose ins(%1 : tensor<3x3x3xf32>) outs(%0 : tensor<3x3x3xf32>) permutation = [1, 2, 0] 
  return %transposed_0 : tensor<3x3x3xf32>
}

// -----

// CHECK-LABEL: inner_value_returned(
// CHECK-NEXT:  v1: <2x3x4xf32> = exp(v0)
// CHECK-NEXT:  v2: <4x2x3xf32> = transpose(v1, perm=(2, 0, 1))
// CHECK-NEXT:  v3: <2x3x4xf32> = tanh(v1)
// CHECK-NEXT:  return v2, v3
#map = affine_map<(d0, d1, d2) -> (d1, d2, d0)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d2, d0, d1)>
func.func @inner_value_returned(%arg0: tensor<2x3x4xf32>) -> (tensor<4x2x3xf32>, tensor<2x3x4xf32>) {
  %0 = tensor.empty() : tensor<4x2x3xf32>
  // expected-remark @below {{another layout here would move no fewer elements}}
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x3x4xf32>) outs(%0 : tensor<4x2x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %4 = math.exp %in : f32
    linalg.yield %4 : f32
  } -> tensor<4x2x3xf32>
  %2 = tensor.empty() : tensor<2x3x4xf32>
  %3 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<4x2x3xf32>) outs(%2 : tensor<2x3x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %4 = math.tanh %in : f32
    linalg.yield %4 : f32
  } -> tensor<2x3x4xf32>
  return %1, %3 : tensor<4x2x3xf32>, tensor<2x3x4xf32>
}

// -----

// CHECK-LABEL: nothing_to_gain(
// CHECK-NEXT:  v2: <4x2x3xf32> = transpose(v0, perm=(2, 0, 1))
// CHECK-NEXT:  v3: <4x2x3xf32> = add(v2, v1)
// CHECK-NEXT:  return v3
#map = affine_map<(d0, d1, d2) -> (d1, d2, d0)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
func.func @nothing_to_gain(%arg0: tensor<2x3x4xf32>, %arg1: tensor<4x2x3xf32>) -> tensor<4x2x3xf32> {
  %0 = tensor.empty() : tensor<4x2x3xf32>
  // expected-remark @below {{another layout here would move no fewer elements}}
  %1 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %arg1 : tensor<2x3x4xf32>, tensor<4x2x3xf32>) outs(%0 : tensor<4x2x3xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %2 = arith.addf %in, %in_0 : f32
    linalg.yield %2 : f32
  } -> tensor<4x2x3xf32>
  return %1 : tensor<4x2x3xf32>
}
