// RUN: irt-opt %s --split-input-file --inline --explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @recursive
// CHECK-NEXT:  call @recursive
!f = tensor<4xf32>
func.func @recursive(%x: !f) -> !f {
  %0 = call @recursive(%x) : (!f) -> !f
  return %0 : !f
}

// -----

// CHECK-LABEL: @sharded
// CHECK-NEXT:  call @callee
!f = tensor<4xf32>
func.func @sharded(%x: !f) -> !f {
  // expected-remark@+1 {{inlining would lose mhlo.sharding}}
  %0 = call @callee(%x) : (!f) -> !f
  return %0 : !f
}
func.func private @callee(%x: !f {mhlo.sharding = "{devices=[2]<=[2]}"}) -> !f {
  return %x : !f
}

// -----

// CHECK-LABEL: @shard_map
// CHECK:       call @body
func.func @shard_map(%x: tensor<4xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @SPMDFullToShardShape(%x) {mhlo.sharding = "{manual}"} : (tensor<4xf32>) -> tensor<2xf32>
  // expected-remark@+1 {{manually sharded body}}
  %1 = call @body(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
func.func private @body(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
