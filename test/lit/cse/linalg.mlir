// RUN: irt-opt %s --split-input-file --cse --check --print-vocabulary | FileCheck %s

// CHECK-LABEL: either_order(
// CHECK-NEXT:  v2: <4xf32> = add(v1, v0)
// CHECK-NEXT:  v3: <4xf32> = multiply(v2, v2)
// CHECK-NEXT:  return v3
#map = affine_map<(d0) -> (d0)>
func.func @either_order(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg1, %arg0 : tensor<4xf32>, tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %2 = arith.addf %in, %in_0 : f32
    %3 = arith.addf %in_0, %in : f32
    %4 = arith.mulf %3, %2 : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// CHECK-LABEL: order_matters(
// CHECK-NEXT:  v2: <4xf32> = subtract(v1, v0)
// CHECK-NEXT:  v3: <4xf32> = subtract(v0, v1)
// CHECK-NEXT:  v4: <4xf32> = multiply(v3, v2)
// CHECK-NEXT:  return v4
#map = affine_map<(d0) -> (d0)>
func.func @order_matters(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg1, %arg0 : tensor<4xf32>, tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %2 = arith.subf %in, %in_0 : f32
    %3 = arith.subf %in_0, %in : f32
    %4 = arith.mulf %3, %2 : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// CHECK-LABEL: returned_twice(
// CHECK-NEXT:  v1: <4xf32> = tanh(v0)
// CHECK-NEXT:  return v1, v1
#map = affine_map<(d0) -> (d0)>
func.func @returned_twice(%arg0: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %3 = math.tanh %in : f32
    linalg.yield %3 : f32
  } -> tensor<4xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %3 = math.tanh %in : f32
    linalg.yield %3 : f32
  } -> tensor<4xf32>
  return %1, %2 : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: other_axis(
// CHECK-NEXT:  v1: <3x3xf32> = softmax(v0, axis=0)
// CHECK-NEXT:  v2: <3x3xf32> = softmax(v0, axis=1)
// CHECK-NEXT:  return v1, v2
func.func @other_axis(%arg0: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %0 = tensor.empty() : tensor<3x3xf32>
  %1 = linalg.softmax dimension(0) ins(%arg0 : tensor<3x3xf32>) outs(%0 : tensor<3x3xf32>) -> tensor<3x3xf32>
  %2 = linalg.softmax dimension(1) ins(%arg0 : tensor<3x3xf32>) outs(%0 : tensor<3x3xf32>) -> tensor<3x3xf32>
  return %1, %2 : tensor<3x3xf32>, tensor<3x3xf32>
}

// -----

// CHECK-LABEL: signed_zeros(
// CHECK-NEXT:  v1: <4xf32> = multiply(v0, 0.0)
// CHECK-NEXT:  v2: <4xf32> = multiply(v0, -0.0)
// CHECK-NEXT:  return v1, v2
#map = affine_map<(d0) -> (d0)>
func.func @signed_zeros(%arg0: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %cst = arith.constant 0.000000e+00 : f32
    %3 = arith.mulf %in, %cst : f32
    linalg.yield %3 : f32
  } -> tensor<4xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %cst = arith.constant -0.000000e+00 : f32
    %3 = arith.mulf %in, %cst : f32
    linalg.yield %3 : f32
  } -> tensor<4xf32>
  return %1, %2 : tensor<4xf32>, tensor<4xf32>
}
