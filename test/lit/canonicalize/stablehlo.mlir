// RUN: irt-opt %s --split-input-file --canonicalize --check | FileCheck %s

// CHECK-LABEL: @involution(
// CHECK-NEXT: return %arg0
!f = tensor<4xf32>
func.func @involution(%x: !f) -> !f {
  %0 = stablehlo.negate %x : !f
  %1 = stablehlo.negate %0 : !f
  return %1 : !f
}

// -----

// CHECK-LABEL: @no_ops(
// CHECK-NEXT: return %arg0
!f = tensor<4xf32>
!b = tensor<4xi1>
!s = tensor<f32>
func.func @no_ops(%x: !f) -> !f {
  %zero = stablehlo.constant dense<0.0> : !s
  %zeros = stablehlo.constant dense<0.0> : !f
  %true = stablehlo.constant dense<true> : !b
  %0 = stablehlo.add %x, %zeros : !f
  %1 = stablehlo.select %true, %0, %zeros : !b, !f
  %2 = stablehlo.pad %1, %zero, low = [0], high = [0], interior = [0] : (!f, !s) -> !f
  %3 = stablehlo.slice %2 [0:4] : (!f) -> !f
  %4 = stablehlo.convert %3 : !f
  %5 = stablehlo.maximum %4, %4 : !f
  return %5 : !f
}

// -----

// CHECK-LABEL: @epsilon(
// CHECK: stablehlo.add
func.func @epsilon(%x: tensor<4xf16>) -> tensor<4xf16> {
  %c = stablehlo.constant dense<1.0e-5> : tensor<4xf16>
  %0 = stablehlo.add %x, %c : tensor<4xf16>
  return %0 : tensor<4xf16>
}

// -----

// Only the integers: NaN times zero is NaN.
// CHECK-LABEL: @times_zero(
// CHECK: stablehlo.multiply %arg0
// CHECK-NOT: stablehlo.multiply
!f = tensor<4xf32>
!i = tensor<4xi32>
func.func @times_zero(%x: !f, %n: !i) -> (!f, !i) {
  %f = stablehlo.constant dense<0.0> : !f
  %i = stablehlo.constant dense<0> : !i
  %0 = stablehlo.multiply %x, %f : !f
  %1 = stablehlo.multiply %n, %i : !i
  return %0, %1 : !f, !i
}

// -----

// CHECK-LABEL: @negations(
// CHECK-NEXT: stablehlo.subtract %arg0, %arg1
// CHECK-NEXT: stablehlo.select %arg2, %arg1,
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @negations(%x: !f, %y: !f, %c: !b) -> !f {
  %0 = stablehlo.negate %y : !f
  %1 = stablehlo.add %0, %x : !f
  %2 = stablehlo.not %c : !b
  %3 = stablehlo.select %2, %1, %y : !b, !f
  return %3 : !f
}

// -----

// CHECK-LABEL: @unit_axes(
// CHECK-NEXT: stablehlo.reshape %arg0
// CHECK-NEXT: return
!s = tensor<f32>
func.func @unit_axes(%x: tensor<1x4x1xf32>) -> tensor<4x1xf32> {
  %zero = stablehlo.constant dense<0.0> : !s
  %0 = stablehlo.transpose %x, dims = [1, 2, 0] : (tensor<1x4x1xf32>) -> tensor<4x1x1xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [2] : (tensor<4x1x1xf32>, !s) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// -----

// CHECK-LABEL: @outer_product(
// CHECK-NOT: dot_general
// CHECK: stablehlo.multiply
!m = tensor<2x4xf32>
func.func @outer_product(%a: tensor<2x1xf32>, %b: tensor<1x4xf32>) -> !m {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x1xf32>, tensor<1x4xf32>) -> !m
  return %0 : !m
}

// -----

// In order the slices are the whole; swapped they are not.
// CHECK-LABEL: @rejoined(
// CHECK: %[[SWAPPED:.*]] = stablehlo.concatenate
// CHECK-NEXT: return %arg0, %[[SWAPPED]]
!f = tensor<4xf32>
func.func @rejoined(%x: !f) -> (!f, !f) {
  %0 = stablehlo.slice %x [0:2] : (!f) -> tensor<2xf32>
  %1 = stablehlo.slice %x [2:4] : (!f) -> tensor<2xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> !f
  %3 = stablehlo.concatenate %1, %0, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> !f
  return %2, %3 : !f, !f
}

// -----

// CHECK-LABEL: @nested_concat(
// CHECK-NEXT: stablehlo.concatenate %arg0, %arg1, %arg0,
!f = tensor<4xf32>
func.func @nested_concat(%x: !f, %y: !f) -> tensor<12xf32> {
  %0 = stablehlo.concatenate %x, %y, dim = 0 : (!f, !f) -> tensor<8xf32>
  %1 = stablehlo.concatenate %0, %x, dim = 0 : (tensor<8xf32>, !f) -> tensor<12xf32>
  return %1 : tensor<12xf32>
}

// -----

// The second slice reads the padding.
// CHECK-LABEL: @sliced_pad(
// CHECK: %[[EDGE:.*]] = stablehlo.slice
// CHECK-NEXT: return %arg0, %[[EDGE]]
!f = tensor<4xf32>
!s = tensor<f32>
func.func @sliced_pad(%x: !f, %v: !s) -> (!f, !f) {
  %0 = stablehlo.pad %x, %v, low = [1], high = [1], interior = [0] : (!f, !s) -> tensor<6xf32>
  %1 = stablehlo.slice %0 [1:5] : (tensor<6xf32>) -> !f
  %2 = stablehlo.slice %0 [2:6] : (tensor<6xf32>) -> !f
  return %1, %2 : !f, !f
}
