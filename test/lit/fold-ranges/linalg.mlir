// RUN: irt-opt %s --split-input-file --fold-ranges --check --print-vocabulary | FileCheck %s

// After a clamp, the wrap of negative indices does nothing.
// CHECK-LABEL: idle_wrap(
// CHECK-NEXT:  v1: <4xi32> = maximum(v0, 0)
// CHECK-NEXT:  return v1
#map = affine_map<(d0) -> (d0)>
func.func @idle_wrap(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.maxsi %in, %c0_i32 : i32
    %c10_i32 = arith.constant 10 : i32
    %3 = arith.addi %2, %c10_i32 : i32
    %4 = arith.cmpi slt, %2, %c0_i32 : i32
    %5 = arith.select %4, %3, %2 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// CHECK-LABEL: needed_wrap(
// CHECK-NEXT:  v1: <4xi32> = maximum(v0, -1)
// CHECK-NEXT:  v2: <4xi32> = add(v1, 10)
// CHECK-NEXT:  v3: <4xi1> = less(v1, 0)
// CHECK-NEXT:  v4: <4xi32> = where(v3, v2, v1)
// CHECK-NEXT:  return v4
#map = affine_map<(d0) -> (d0)>
func.func @needed_wrap(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c-1_i32 = arith.constant -1 : i32
    %2 = arith.maxsi %in, %c-1_i32 : i32
    %c10_i32 = arith.constant 10 : i32
    %3 = arith.addi %2, %c10_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %4 = arith.cmpi slt, %2, %c0_i32 : i32
    %5 = arith.select %4, %3, %2 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// CHECK-LABEL: either_order(
// CHECK-NEXT:  v2: <4xi32> = minimum(v0, 0)
// CHECK-NEXT:  v3: <4xi32> = maximum(v1, 0)
// CHECK-NEXT:  return v3, v2
#map = affine_map<(d0) -> (d0)>
func.func @either_order(%arg0: tensor<4xi32>, %arg1: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %5 = arith.minsi %in, %c0_i32 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %5 = arith.maxsi %in, %c0_i32 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  %3 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%1, %2 : tensor<4xi32>, tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %in_0: i32, %out: i32):
    %5 = arith.maxsi %in, %in_0 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  %4 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%2, %1 : tensor<4xi32>, tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %in_0: i32, %out: i32):
    %5 = arith.minsi %in, %in_0 : i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  return %3, %4 : tensor<4xi32>, tensor<4xi32>
}

// -----

// CHECK-LABEL: fits_int16(
// CHECK-NEXT:  v1: <4xi32> = maximum(v0, 0)
// CHECK-NEXT:  v2: <4xi32> = minimum(v1, 32767)
// CHECK-NEXT:  return v2
#map = affine_map<(d0) -> (d0)>
func.func @fits_int16(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.maxsi %in, %c0_i32 : i32
    %c32767_i32 = arith.constant 32767 : i32
    %3 = arith.minsi %2, %c32767_i32 : i32
    %4 = arith.trunci %3 : i32 to i16
    %5 = arith.extsi %4 : i16 to i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// CHECK-LABEL: beyond_int16(
// CHECK-NEXT:  v1: <4xi32> = maximum(v0, 0)
// CHECK-NEXT:  v2: <4xi32> = minimum(v1, 32768)
// CHECK-NEXT:  v3: <4xi16> = cast(v2, dtype=i16)
// CHECK-NEXT:  v4: <4xi32> = cast(v3, dtype=i32)
// CHECK-NEXT:  return v4
#map = affine_map<(d0) -> (d0)>
func.func @beyond_int16(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.maxsi %in, %c0_i32 : i32
    %c32768_i32 = arith.constant 32768 : i32
    %3 = arith.minsi %2, %c32768_i32 : i32
    %4 = arith.trunci %3 : i32 to i16
    %5 = arith.extsi %4 : i16 to i32
    linalg.yield %5 : i32
  } -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// The sum may wrap around.
// CHECK-LABEL: may_overflow(
// CHECK-NEXT:  v1: <4xi32> = maximum(v0, 0)
// CHECK-NEXT:  v2: <4xi32> = add(v1, 1)
// CHECK-NEXT:  v3: <4xi32> = maximum(v2, 0)
// CHECK-NEXT:  return v3
#map = affine_map<(d0) -> (d0)>
func.func @may_overflow(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tensor.empty() : tensor<4xi32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xi32>) outs(%0 : tensor<4xi32>) {
  ^bb0(%in: i32, %out: i32):
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.maxsi %in, %c0_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %3 = arith.addi %2, %c1_i32 : i32
    %4 = arith.maxsi %3, %c0_i32 : i32
    linalg.yield %4 : i32
  } -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// -----

// CHECK-LABEL: may_be_nan(
// CHECK-NEXT:  v1: <4xf32> = abs(v0)
// CHECK-NEXT:  v2: <4xi1> = greater_equal(v1, 0.0)
// CHECK-NEXT:  v3: <4xf32> = where(v2, v0, 1.0)
// CHECK-NEXT:  return v3
#map = affine_map<(d0) -> (d0)>
func.func @may_be_nan(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg0 : tensor<4xf32>) outs(%0 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = math.absf %in : f32
    %cst = arith.constant 0.000000e+00 : f32
    %3 = arith.cmpf oge, %2, %cst : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %4 = arith.select %3, %in, %cst_0 : f32
    linalg.yield %4 : f32
  } -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
