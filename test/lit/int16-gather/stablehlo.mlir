// RUN: irt-opt %s --split-input-file --int16-gather --check --explain --verify-diagnostics | FileCheck %s

// GPT-2's rows need uint16. The gather's own clamp comes first, in 32 bits.
// CHECK-LABEL: @vocabulary(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<50256> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg1, %c_0
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<4xui16>
// CHECK-NEXT:  %2 = "stablehlo.gather"(%arg0, %1) {{.*}} -> tensor<4x2xf32>
// CHECK-NEXT:  return %2
func.func @vocabulary(%arg0: tensor<50257x2xf32>, %arg1: tensor<4xi32>) -> tensor<4x2xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<50257x2xf32>, tensor<4xi32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// -----

// Token 47,986 reads row 47,986.
// CHECK-LABEL: @token(
// CHECK-NEXT:  %c = stablehlo.constant dense<[47986, 0, 50256]> : tensor<3xui16>
// CHECK-NEXT:  %0 = "stablehlo.gather"(%arg0, %c) {{.*}} -> tensor<3x2xf32>
// CHECK-NEXT:  return %0
func.func @token(%arg0: tensor<50257x2xf32>) -> tensor<3x2xf32> {
  %c = stablehlo.constant dense<[47986, 0, 50256]> : tensor<3xi32>
  %0 = "stablehlo.gather"(%arg0, %c) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<50257x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @largest_table(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<65535> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg1, %c_0
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<4xui16>
// CHECK-NEXT:  %2 = "stablehlo.gather"(%arg0, %1) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %2
func.func @largest_table(%arg0: tensor<65536x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<65536x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @one_row_more(
// CHECK-NEXT:  %0 = "stablehlo.gather"(%arg0, %arg1) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %0
func.func @one_row_more(%arg0: tensor<65537x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  // expected-remark @below {{indices in [-2147483648, 2147483647] into a table of 65,537 rows may not fit 16 bits}}
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<65537x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @large_table(
// CHECK-NEXT:  %0 = "stablehlo.gather"(%arg0, %arg1) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %0
func.func @large_table(%arg0: tensor<70000x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  // expected-remark @below {{indices in [-2147483648, 2147483647] into a table of 70,000 rows may not fit 16 bits}}
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<70000x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}

// -----

// The range of the indices is a proof too, and makes the gather's clamp idle.
// CHECK-LABEL: @first_rows(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<40000> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg1, %c_0
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<4xui16>
// CHECK-NEXT:  %2 = "stablehlo.gather"(%arg0, %1) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %2
func.func @first_rows(%arg0: tensor<70000x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %c_0 = stablehlo.constant dense<40000> : tensor<i32>
  %0 = stablehlo.clamp %c, %arg1, %c_0 : (tensor<i32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  %1 = "stablehlo.gather"(%arg0, %0) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<70000x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @unknown_size(
// CHECK-NEXT:  %0 = "stablehlo.gather"(%arg0, %arg1) {{.*}} -> tensor<4x2xf32>
// CHECK-NEXT:  return %0
func.func @unknown_size(%arg0: tensor<?x2xf32>, %arg1: tensor<4xi32>) -> tensor<4x2xf32> {
  // expected-remark @below {{indices in [-2147483648, 2147483647] into a table of unknown size may not fit 16 bits}}
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<?x2xf32>, tensor<4xi32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// -----

// These have to reach the gather's clamp as they are.
// CHECK-LABEL: @may_be_negative(
// CHECK-NEXT:  %c = stablehlo.constant dense<100> : tensor<4xi32>
// CHECK-NEXT:  %0 = stablehlo.remainder %arg1, %c
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<4xi16>
// CHECK-NEXT:  %2 = "stablehlo.gather"(%arg0, %1) {{.*}} -> tensor<4x1xf32>
// CHECK-NEXT:  return %2
func.func @may_be_negative(%arg0: tensor<70000x1xf32>, %arg1: tensor<4xi32>) -> tensor<4x1xf32> {
  %c = stablehlo.constant dense<100> : tensor<4xi32>
  %0 = stablehlo.remainder %arg1, %c : tensor<4xi32>
  %1 = "stablehlo.gather"(%arg0, %0) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<70000x1xf32>, tensor<4xi32>) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// -----

// Integer data keeps its type, and each gather has its own proof.
// CHECK-LABEL: @two_gathers(
// CHECK-NEXT:  %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT:  %c_0 = stablehlo.constant dense<4> : tensor<i32>
// CHECK-NEXT:  %0 = stablehlo.clamp %c, %arg1, %c_0
// CHECK-NEXT:  %1 = stablehlo.convert %0 {{.*}} -> tensor<2xui16>
// CHECK-NEXT:  %2 = "stablehlo.gather"(%arg0, %1) {{.*}} -> tensor<2xi32>
// CHECK-NEXT:  %c_1 = stablehlo.constant dense<[1, 39999]> : tensor<2xi32>
// CHECK-NEXT:  %3 = stablehlo.broadcast_in_dim %c_1, dims = [1]
// CHECK-NEXT:  %4 = stablehlo.clamp %c, %arg3, %3
// CHECK-NEXT:  %5 = stablehlo.convert %4 {{.*}} -> tensor<3x2xui16>
// CHECK-NEXT:  %6 = "stablehlo.gather"(%arg2, %5) {{.*}} -> tensor<3xf32>
// CHECK-NEXT:  return %2, %6
func.func @two_gathers(%arg0: tensor<5xi32>, %arg1: tensor<2xi32>, %arg2: tensor<2x40000xf32>, %arg3: tensor<3x2xi32>) -> (tensor<2xi32>, tensor<3xf32>) {
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<5xi32>, tensor<2xi32>) -> tensor<2xi32>
  %1 = "stablehlo.gather"(%arg2, %arg3) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<2x40000xf32>, tensor<3x2xi32>) -> tensor<3xf32>
  return %0, %1 : tensor<2xi32>, tensor<3xf32>
}

// -----

// CHECK-LABEL: @narrow_already(
// CHECK-NEXT:  %0 = "stablehlo.gather"(%arg0, %arg1) {{.*}} -> tensor<4x2xf32>
// CHECK-NEXT:  return %0
func.func @narrow_already(%arg0: tensor<5x2xf32>, %arg1: tensor<4xi16>) -> tensor<4x2xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<5x2xf32>, tensor<4xi16>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}
