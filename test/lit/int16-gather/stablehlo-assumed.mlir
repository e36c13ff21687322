// RUN: irt-opt %s --split-input-file --int16-gather --assume-range arg1=0:8321 --check | FileCheck %s

// Indices that are promised to be valid need neither the wrap nor a clamp.
// CHECK-LABEL: @promised(
// CHECK-NEXT:  %0 = stablehlo.convert %arg1 {{.*}} -> tensor<4xui16>
// CHECK-NEXT:  %1 = "stablehlo.gather"(%arg0, %0) {{.*}} -> tensor<4x2xf32>
// CHECK-NEXT:  return %1
func.func @promised(%arg0: tensor<8322x2xf32>, %arg1: tensor<4xi32>) -> tensor<4x2xf32> {
  %0 = stablehlo.convert %arg1 : (tensor<4xi32>) -> tensor<4xi16>
  %1 = stablehlo.convert %0 : (tensor<4xi16>) -> tensor<4xi32>
  %c = stablehlo.constant dense<0> : tensor<4xi32>
  %2 = stablehlo.compare GE, %1, %c : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %c_0 = stablehlo.constant dense<8322> : tensor<4xi32>
  %3 = stablehlo.add %1, %c_0 : tensor<4xi32>
  %4 = stablehlo.select %2, %1, %3 : tensor<4xi1>, tensor<4xi32>
  %5 = "stablehlo.gather"(%arg0, %4) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<8322x2xf32>, tensor<4xi32>) -> tensor<4x2xf32>
  return %5 : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @large_table(
// CHECK-NEXT:  %0 = stablehlo.convert %arg1 {{.*}} -> tensor<4xui16>
// CHECK-NEXT:  %1 = "stablehlo.gather"(%arg0, %0) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %1
func.func @large_table(%arg0: tensor<70000x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<70000x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}
