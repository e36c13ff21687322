// RUN: irt-opt %s --split-input-file --convert=to=mil --check | FileCheck %s
// RUN: irt-opt %s --split-input-file --convert=to=mil --deployment-target=ios16 --check | FileCheck %s --check-prefix=OLD

// StableHLO clamps an index, and Core ML does not.
// CHECK-LABEL: @lookup(
// CHECK:       mil.maximum
// CHECK:       mil.minimum
// CHECK:       mil.gather
func.func @lookup(%table: tensor<5x3xf32>, %ids: tensor<4x1xi32>) -> tensor<4x3xf32> {
  %0 = "stablehlo.gather"(%table, %ids) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 3>
  } : (tensor<5x3xf32>, tensor<4x1xi32>) -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

// -----

// The broadcast stays implicit, and the sum drops its axis itself.
// CHECK-LABEL: @biased_sum(
// CHECK-NEXT:  mil.add
// CHECK-NEXT:  mil.reduce_sum{{.*}}keep_dims = dense<false>
// CHECK-NEXT:  return
func.func @biased_sum(%x: tensor<4x3xf32>, %bias: tensor<3xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.add %x, %0 : tensor<4x3xf32>
  %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @cache(
// CHECK:       mil.slice_update
// OLD-LABEL:   @cache(
// OLD-NOT:     mil.slice_update
// OLD:         mil.select
func.func @cache(%cache: tensor<8xf32>, %new: tensor<2xf32>, %at: tensor<i32>) -> tensor<8xf32> {
  %0 = stablehlo.dynamic_update_slice %cache, %new, %at : (tensor<8xf32>, tensor<2xf32>, tensor<i32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
