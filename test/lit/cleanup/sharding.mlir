// RUN: irt-opt %s --pipeline=cleanup --mlir-print-debuginfo | FileCheck %s

// Nothing cancels across a constraint or a collective, and equal collectives both run.
// The body of a shard_map is cleaned, and keeps constants of its own.
// CHECK:      @main(%arg0: tensor<4xf32> {jax.buffer_donor = true, sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>}
// CHECK-SAME: {tf.aliasing_output = 1 : i32}
// CHECK:      stablehlo.negate {{.*}} loc(#[[FIRST:.*]])
// CHECK-NEXT: sdy.sharding_constraint
// CHECK-NEXT: stablehlo.negate
// CHECK:      sdy.manual_computation
// CHECK-NOT:  stablehlo.convert
// CHECK:      stablehlo.constant dense<2.0
// CHECK:      stablehlo.negate
// CHECK-NEXT: stablehlo.collective_permute
// CHECK-NEXT: stablehlo.collective_permute
// CHECK-NEXT: stablehlo.negate
// CHECK:      #[[FIRST]] = loc("model.py":7:3)
!f = tensor<4xf32>
!part = tensor<2xf32>
#pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>
sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: !f {jax.buffer_donor = true, sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>},
                %y: !f {tf.aliasing_output = 1 : i32}) -> (!f, !f) {
  %0 = stablehlo.negate %x : !f loc("model.py":7:3)
  %1 = sdy.sharding_constraint %0 <@mesh, [{}]> : !f
  %2 = stablehlo.negate %1 : !f
  %twos = stablehlo.constant dense<2.0> : !f
  %3 = stablehlo.multiply %y, %twos : !f
  %4 = sdy.manual_computation(%3) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%p: !part) {
    %a = stablehlo.convert %p : !part
    %two = stablehlo.constant dense<2.0> : !part
    %b = stablehlo.multiply %a, %two : !part
    %c = stablehlo.negate %b : !part
    %d = "stablehlo.collective_permute"(%c) {source_target_pairs = #pairs} : (!part) -> !part
    %e = "stablehlo.collective_permute"(%c) {source_target_pairs = #pairs} : (!part) -> !part
    %f = stablehlo.negate %d : !part
    %g = stablehlo.multiply %e, %f : !part
    sdy.return %g : !part
  } : (!f) -> !f
  return %2, %4 : !f, !f
}
