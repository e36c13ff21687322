// RUN: irt-opt %s --split-input-file --simplify-guards --check | FileCheck %s

// CHECK-LABEL: @all_to_nan(
// CHECK: stablehlo.is_finite %arg0
// CHECK: stablehlo.select
// CHECK-NOT: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @all_to_nan(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0x7FC00000> : !f
  %for_inf = stablehlo.constant dense<0x7FC00000> : !f
  %for_ninf = stablehlo.constant dense<0x7FC00000> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}

// -----

// CHECK-LABEL: @nan_to_num(
// CHECK: stablehlo.select
// CHECK: stablehlo.clamp
// CHECK-NOT: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @nan_to_num(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0.0> : !f
  %for_inf = stablehlo.constant dense<3.40282347E+38> : !f
  %for_ninf = stablehlo.constant dense<-3.40282347E+38> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}

// -----

// NaN becomes infinity, which the next guard replaces.
// CHECK-LABEL: @twice_replaced(
// CHECK: stablehlo.is_finite %arg0
// CHECK: stablehlo.select
// CHECK-NOT: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @twice_replaced(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0x7F800000> : !f
  %for_inf = stablehlo.constant dense<2.0> : !f
  %for_ninf = stablehlo.constant dense<2.0> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}

// -----

// CHECK-LABEL: @one_test(
// CHECK: stablehlo.is_finite %arg0
// CHECK: stablehlo.select
// CHECK-NOT: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @one_test(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %zero = stablehlo.constant dense<0.0> : !f
  %0 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %1 = stablehlo.abs %x : !f
  %2 = stablehlo.compare EQ, %1, %inf : (!f, !f) -> !b
  %3 = stablehlo.or %0, %2 : !b
  %4 = stablehlo.select %3, %zero, %x : !b, !f
  return %4 : !f
}

// -----

// A clamp to 5 would change finite numbers.
// CHECK-LABEL: @not_the_limits(
// CHECK-COUNT-3: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @not_the_limits(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0.0> : !f
  %for_inf = stablehlo.constant dense<5.0> : !f
  %for_ninf = stablehlo.constant dense<-5.0> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}

// -----

// CHECK-LABEL: @two_zeros(
// CHECK-COUNT-3: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @two_zeros(%x: !f) -> !f {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0.0> : !f
  %for_inf = stablehlo.constant dense<0.0> : !f
  %for_ninf = stablehlo.constant dense<-0.0> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6 : !f
}

// -----

// A gradient reads the conditions.
// CHECK-LABEL: @test_is_used(
// CHECK-COUNT-3: stablehlo.select
!f = tensor<4xf32>
!b = tensor<4xi1>
func.func @test_is_used(%x: !f) -> (!f, !b) {
  %inf = stablehlo.constant dense<0x7F800000> : !f
  %ninf = stablehlo.constant dense<0xFF800000> : !f
  %for_nan = stablehlo.constant dense<0.0> : !f
  %for_inf = stablehlo.constant dense<0.0> : !f
  %for_ninf = stablehlo.constant dense<0.0> : !f
  %1 = stablehlo.compare NE, %x, %x : (!f, !f) -> !b
  %2 = stablehlo.select %1, %for_nan, %x : !b, !f
  %3 = stablehlo.compare EQ, %2, %inf : (!f, !f) -> !b
  %4 = stablehlo.select %3, %for_inf, %2 : !b, !f
  %5 = stablehlo.compare EQ, %4, %ninf : (!f, !f) -> !b
  %6 = stablehlo.select %5, %for_ninf, %4 : !b, !f
  return %6, %3 : !f, !b
}
