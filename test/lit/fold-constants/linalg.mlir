// RUN: irt-opt %s --split-input-file --fold-constants --check --explain --verify-diagnostics --print-vocabulary | FileCheck %s

// CHECK-LABEL: positions(
// CHECK-NEXT:  v1: <4xf32> = constant(dense<0.0, 0.5, 1.0, 1.5>)
// CHECK-NEXT:  v2: <4xf32> = add(v0, v1)
// CHECK-NEXT:  return v2
#map = affine_map<(d0) -> (d0)>
func.func @positions(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = linalg.index 0 : index
    %3 = arith.index_cast %2 : index to i32
    %4 = arith.sitofp %3 : i32 to f32
    %cst = arith.constant 5.000000e-01 : f32
    %5 = arith.mulf %4, %cst : f32
    %6 = arith.addf %in, %5 : f32
    linalg.yield %6 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// Storing this would make the file larger.
// CHECK-LABEL: large_mask(
// CHECK-NEXT:  v1: <64x1xi32> = constant(dense<...>)
// CHECK-NEXT:  v2: <64xi32> = constant(dense<...>)
// CHECK-NEXT:  v3: <64x64xi32> = subtract(v1, v2)
// CHECK-NEXT:  v4: <64x64xf32> = cast(v3, dtype=f32)
// CHECK-NEXT:  v5: <64x64xf32> = add(v0, v4)
// CHECK-NEXT:  return v5
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @large_mask(%arg0: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = tensor.empty() : tensor<64x64xf32>
  // expected-remark @below {{storing the result of cast would add 15,872 bytes}}
  // expected-remark @below {{storing the result of subtract would add 15,872 bytes}}
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<64x64xf32>) outs(%0 : tensor<64x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = linalg.index 0 : index
    %3 = arith.index_cast %2 : index to i32
    %4 = linalg.index 1 : index
    %5 = arith.index_cast %4 : index to i32
    %6 = arith.subi %3, %5 : i32
    %7 = arith.sitofp %6 : i32 to f32
    %8 = arith.addf %in, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: piece_of_a_large_result(
// CHECK-NEXT:  v1: <3xi32> = constant(dense<8000, 8002, 8004>)
// CHECK-NEXT:  v2: <3xi32> = add(v0, v1)
// CHECK-NEXT:  return v2
#map = affine_map<(d0) -> (d0)>
func.func @piece_of_a_large_result(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = tensor.empty() : tensor<4096xi32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<4096xi32>) {
  ^bb0(%out: i32):
    %4 = linalg.index 0 : index
    %5 = arith.index_cast %4 : index to i32
    %c2_i32 = arith.constant 2 : i32
    %6 = arith.muli %5, %c2_i32 : i32
    linalg.yield %6 : i32
  } -> tensor<4096xi32>
  %extracted_slice = tensor.extract_slice %1[4000] [3] [1] : tensor<4096xi32> to tensor<3xi32>
  %2 = tensor.empty() : tensor<3xi32>
  %3 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg0, %extracted_slice : tensor<3xi32>, tensor<3xi32>) outs(%2 : tensor<3xi32>) {
  ^bb0(%in: i32, %in_0: i32, %out: i32):
    %4 = arith.addi %in, %in_0 : i32
    linalg.yield %4 : i32
  } -> tensor<3xi32>
  return %3 : tensor<3xi32>
}

// -----

// 0/0 is NaN and 1/0 is infinite, as they would be at run time.
// CHECK-LABEL: special_values(
// CHECK-NEXT:  v1: <3xf32> = constant(dense<nan, inf, inf>)
// CHECK-NEXT:  v2: <3xf32> = add(v0, v1)
// CHECK-NEXT:  return v2
#map = affine_map<(d0) -> (d0)>
func.func @special_values(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = tensor.empty() : tensor<3xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<3xf32>) outs(%0 : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = linalg.index 0 : index
    %3 = arith.index_cast %2 : index to i32
    %4 = arith.sitofp %3 : i32 to f32
    %cst = arith.constant 0.000000e+00 : f32
    %5 = arith.divf %4, %cst : f32
    %6 = arith.addf %in, %5 : f32
    linalg.yield %6 : f32
  } -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
