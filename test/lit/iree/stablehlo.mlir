// RUN: irt-opt %s --pipeline=iree --check | FileCheck %s
// RUN: irt-opt %s --pipeline=iree -o %t.vmfb && irt-run %t.vmfb | FileCheck %s --check-prefix=RUNS

// Only the last row is read, so only it is computed.
// CHECK-LABEL: @main(
// CHECK:       stablehlo.slice %arg0
// CHECK:       stablehlo.dot_general {{.*}} -> tensor<1x8xf32>
// CHECK-NOT:   stablehlo.slice
// RUNS:        1x8
func.func @main(%x: tensor<16x4xf32>, %w: tensor<4x8xf32>) -> tensor<1x8xf32> {
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x8xf32>) -> tensor<16x8xf32>
  %all = stablehlo.tanh %product : tensor<16x8xf32>
  %last = stablehlo.slice %all [15:16, 0:8] : (tensor<16x8xf32>) -> tensor<1x8xf32>
  return %last : tensor<1x8xf32>
}
