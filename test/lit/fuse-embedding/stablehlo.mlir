// RUN: irt-opt %s --split-input-file --fuse-embedding --check | FileCheck %s

// The indices outside the table are those that clamping changes.
// CHECK-LABEL: @filled(
// CHECK-NOT:   stablehlo.and
// CHECK:       compare {{ *}}EQ
// CHECK:       select
// CHECK:       {{^ *(func.)?return }}
func.func @filled(%arg0: tensor<5x2xf32>, %arg1: tensor<3xi32>) -> tensor<3x2xf32> {
  %c = stablehlo.constant dense<0> : tensor<3xi32>
  %0 = stablehlo.compare GE, %arg1, %c : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
  %c_0 = stablehlo.constant dense<4> : tensor<3xi32>
  %1 = stablehlo.compare LE, %arg1, %c_0 : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
  %2 = stablehlo.and %0, %1 : tensor<3xi1>
  %3 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<5x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<3xi1>) -> tensor<3x2xi1>
  %cst = stablehlo.constant dense<7.000000e+00> : tensor<3x2xf32>
  %5 = stablehlo.select %4, %3, %cst : tensor<3x2xi1>, tensor<3x2xf32>
  return %5 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @other_range(
// CHECK:       stablehlo.and
// CHECK:       select
// CHECK:       {{^ *(func.)?return }}
func.func @other_range(%arg0: tensor<5x2xf32>, %arg1: tensor<3xi32>) -> tensor<3x2xf32> {
  %c = stablehlo.constant dense<0> : tensor<3xi32>
  %0 = stablehlo.compare GE, %arg1, %c : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
  %c_0 = stablehlo.constant dense<3> : tensor<3xi32>
  %1 = stablehlo.compare LE, %arg1, %c_0 : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
  %2 = stablehlo.and %0, %1 : tensor<3xi1>
  %3 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<5x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<3xi1>) -> tensor<3x2xi1>
  %cst = stablehlo.constant dense<7.000000e+00> : tensor<3x2xf32>
  %5 = stablehlo.select %4, %3, %cst : tensor<3x2xi1>, tensor<3x2xf32>
  return %5 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @positions(
// CHECK-NOT:   gather
// CHECK:       slice %arg0 [1:4, 0:2]
// CHECK-NOT:   gather
// CHECK:       {{^ *(func.)?return }}
func.func @positions(%arg0: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %c = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %0 = "stablehlo.gather"(%arg0, %c) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<5x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @shuffled(
// CHECK:       gather
// CHECK:       {{^ *(func.)?return }}
func.func @shuffled(%arg0: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %c = stablehlo.constant dense<[1, 3, 2]> : tensor<3xi32>
  %0 = "stablehlo.gather"(%arg0, %c) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<5x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}
