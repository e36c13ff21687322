// RUN: irt-opt %s --split-input-file -p 'batch-reductions{min-count=3 max-size=12}' --check | FileCheck %s

// CHECK-LABEL: @global_norm(
// CHECK: stablehlo.concatenate %arg0, %arg1, %arg2
// CHECK-COUNT-2: stablehlo.reduce
// CHECK-NOT: stablehlo.reduce
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @global_norm(%x0: !t, %x1: !t, %x2: !t) -> !s {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  return %t2 : !s
}

// -----

// CHECK-LABEL: @greatest(
// CHECK: stablehlo.concatenate %arg0, %arg1, %arg2
// CHECK-COUNT-2: stablehlo.reduce
// CHECK-NOT: stablehlo.reduce
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @greatest(%x0: !t, %x1: !t, %x2: !t) -> !s {
  %start = stablehlo.constant dense<0xFF800000> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.maximum across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.maximum across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.maximum across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.maximum %s0, %s1 : !s
  %t2 = stablehlo.maximum %t1, %s2 : !s
  return %t2 : !s
}

// -----

// Each tensor keeps its own factor.
// CHECK-LABEL: @stacked(
// CHECK: stablehlo.concatenate %arg0, %arg1, %arg2
// CHECK-COUNT-2: stablehlo.reduce
// CHECK-NOT: stablehlo.reduce
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @stacked(%x0: !t, %x1: !t, %x2: !t, %a: !s, %b: !s, %shared: !s) -> !s {
  %zero = stablehlo.constant dense<0.0> : !s
  %k0 = stablehlo.broadcast_in_dim %a, dims = [] : (!s) -> !t
  %p0 = stablehlo.multiply %x0, %k0 : !t
  %s0 = stablehlo.reduce(%p0 init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %q0 = stablehlo.multiply %s0, %shared : !s
  %v0 = stablehlo.reshape %q0 : (!s) -> tensor<1xf32>
  %k1 = stablehlo.broadcast_in_dim %b, dims = [] : (!s) -> !t
  %p1 = stablehlo.multiply %x1, %k1 : !t
  %s1 = stablehlo.reduce(%p1 init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %q1 = stablehlo.multiply %s1, %shared : !s
  %v1 = stablehlo.reshape %q1 : (!s) -> tensor<1xf32>
  %k2 = stablehlo.broadcast_in_dim %a, dims = [] : (!s) -> !t
  %p2 = stablehlo.multiply %x2, %k2 : !t
  %s2 = stablehlo.reduce(%p2 init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %q2 = stablehlo.multiply %s2, %shared : !s
  %v2 = stablehlo.reshape %q2 : (!s) -> tensor<1xf32>
  %all = stablehlo.concatenate %v0, %v1, %v2, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<3xf32>
  %total = stablehlo.reduce(%all init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, !s) -> !s
  return %total : !s
}

// -----

// CHECK-LABEL: @one_differs(
// CHECK: stablehlo.add %arg1, %arg1
// CHECK: stablehlo.concatenate %arg0, %arg2, %arg3
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @one_differs(%x0: !t, %x1: !t, %x2: !t, %x3: !t) -> !s {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.add %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p3 = stablehlo.multiply %x3, %x3 : !t
  %s3 = stablehlo.reduce(%p3 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  %t3 = stablehlo.add %t2, %s3 : !s
  return %t3 : !s
}

// -----

// CHECK-LABEL: @term_is_used(
// CHECK-NOT: stablehlo.concatenate
// CHECK: return
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @term_is_used(%x0: !t, %x1: !t, %x2: !t) -> (!s, !s) {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  return %t2, %s0 : !s, !s
}

// -----

// CHECK-LABEL: @large(
// CHECK-NOT: stablehlo.concatenate
// CHECK: return
!s = tensor<f32>
!large = tensor<2x7xf32>
func.func @large(%x0: !large, %x1: !large, %x2: !large) -> !s {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !large
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!large, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !large
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!large, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !large
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!large, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  return %t2 : !s
}

// -----

// CHECK-LABEL: @sharded(
// CHECK-NOT: stablehlo.concatenate
// CHECK: return
!s = tensor<f32>
!t = tensor<2x6xf32>
func.func @sharded(%x0: !t {mhlo.sharding = "{devices=[1,1]<=[1]}"}, %x1: !t, %x2: !t) -> !s {
  %start = stablehlo.constant dense<0.0> : !s
  %p0 = stablehlo.multiply %x0, %x0 : !t
  %s0 = stablehlo.reduce(%p0 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p1 = stablehlo.multiply %x1, %x1 : !t
  %s1 = stablehlo.reduce(%p1 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %p2 = stablehlo.multiply %x2, %x2 : !t
  %s2 = stablehlo.reduce(%p2 init: %start) applies stablehlo.add across dimensions = [0, 1] : (!t, !s) -> !s
  %t1 = stablehlo.add %s0, %s1 : !s
  %t2 = stablehlo.add %t1, %s2 : !s
  return %t2 : !s
}
