// RUN: irt-opt %s --split-input-file --frames-to-conv --check --print-vocabulary | FileCheck %s
// RUN: irt-opt %s --split-input-file -p 'convert{to=mil},frames-to-conv' --check --print-vocabulary | FileCheck %s
// RUN: irt-opt %s --split-input-file -p 'convert{to=linalg},frames-to-conv' --check --print-vocabulary | FileCheck %s
// RUN: irt-opt %s --split-input-file --frames-to-conv --explain 2>&1 | FileCheck %s --check-prefix=WHY

// CHECK-LABEL: windowed(
// CHECK-NOT:   {{gather|multiply}}
// CHECK:       conv({{.*}}strides=(2,)
// CHECK-NOT:   matmul
// CHECK:       return
func.func @windowed(%x: tensor<8xf32>) -> tensor<3x2xf32> {
  %at = stablehlo.constant dense<[[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7]]> : tensor<3x4xi32>
  %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>}> : (tensor<8xf32>, tensor<3x4xi32>) -> tensor<3x4xf32>
  %taps = stablehlo.constant dense<[0.25, 1.0, 0.75, 0.5]> : tensor<4xf32>
  %window = stablehlo.broadcast_in_dim %taps, dims = [1] : (tensor<4xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.multiply %0, %window : tensor<3x4xf32>
  %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, -1.0], [0.5, 4.0], [-2.0, 1.5]]> : tensor<4x2xf32>
  %y = stablehlo.dot_general %1, %w, contracting_dims = [1] x [0] : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// -----

// WHY:         not known to be evenly spaced
// CHECK-LABEL: uneven(
// CHECK:       gather
// CHECK-NOT:   conv(
// CHECK:       return
func.func @uneven(%x: tensor<8xf32>) -> tensor<3x2xf32> {
  %at = stablehlo.constant dense<[[0, 1, 2, 3], [1, 2, 3, 4], [4, 5, 6, 7]]> : tensor<3x4xi32>
  %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>}> : (tensor<8xf32>, tensor<3x4xi32>) -> tensor<3x4xf32>
  %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, -1.0], [0.5, 4.0], [-2.0, 1.5]]> : tensor<4x2xf32>
  %y = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// -----

// WHY:         a frame may reach beyond the signal
// CHECK-LABEL: clamped(
// CHECK:       gather
// CHECK-NOT:   conv(
// CHECK:       return
func.func @clamped(%x: tensor<7xf32>) -> tensor<3x2xf32> {
  %at = stablehlo.constant dense<[[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7]]> : tensor<3x4xi32>
  %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>}> : (tensor<7xf32>, tensor<3x4xi32>) -> tensor<3x4xf32>
  %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, -1.0], [0.5, 4.0], [-2.0, 1.5]]> : tensor<4x2xf32>
  %y = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// -----

// WHY:         each frame has a window of its own
// CHECK-LABEL: gain_of_each_frame(
// CHECK:       gather
// CHECK-NOT:   conv(
// CHECK:       return
func.func @gain_of_each_frame(%x: tensor<8xf32>) -> tensor<3x2xf32> {
  %at = stablehlo.constant dense<[[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7]]> : tensor<3x4xi32>
  %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>}> : (tensor<8xf32>, tensor<3x4xi32>) -> tensor<3x4xf32>
  %gains = stablehlo.constant dense<[0.25, 1.0, 0.75]> : tensor<3xf32>
  %window = stablehlo.broadcast_in_dim %gains, dims = [0] : (tensor<3xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.multiply %0, %window : tensor<3x4xf32>
  %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, -1.0], [0.5, 4.0], [-2.0, 1.5]]> : tensor<4x2xf32>
  %y = stablehlo.dot_general %1, %w, contracting_dims = [1] x [0] : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
