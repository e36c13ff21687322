// RUN: irt-opt %s --split-input-file --lower-complex --check --print-vocabulary | FileCheck %s
// RUN: irt-opt %s --split-input-file -p 'convert{to=mil}' --check | FileCheck %s --check-prefix=MIL
// RUN: irt-opt %s --split-input-file -p 'convert{to=linalg}' --check | FileCheck %s --check-prefix=LINALG

// A real factor costs two products, not four.
// CHECK-LABEL:   real_factor(
// CHECK-COUNT-2: multiply
// CHECK-NOT:     {{multiply|subtract|add}}
// CHECK:         return
// MIL-LABEL:     real_factor
// MIL-SAME:      tensor<4x2xf32>
// MIL-SAME:      -> (tensor<4x2xf32>
// LINALG-LABEL:  @real_factor(
// LINALG-SAME:   -> tensor<4xcomplex<f32>>
// LINALG:        complex.create
func.func @real_factor(%z: tensor<4xcomplex<f32>>, %x: tensor<4xf32>) -> tensor<4xcomplex<f32>> {
  %0 = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xcomplex<f32>>
  %1 = stablehlo.multiply %z, %0 : tensor<4xcomplex<f32>>
  return %1 : tensor<4xcomplex<f32>>
}

// -----

// CHECK-LABEL:   real_part_of_a_product(
// CHECK-COUNT-2: matmul
// CHECK-NOT:     matmul
// CHECK:         return
func.func @real_part_of_a_product(%z: tensor<3x3xcomplex<f32>>, %w: tensor<3x3xcomplex<f32>>) -> tensor<3x3xf32> {
  %0 = stablehlo.dot_general %z, %w, contracting_dims = [1] x [0] : (tensor<3x3xcomplex<f32>>, tensor<3x3xcomplex<f32>>) -> tensor<3x3xcomplex<f32>>
  %1 = stablehlo.real %0 : (tensor<3x3xcomplex<f32>>) -> tensor<3x3xf32>
  return %1 : tensor<3x3xf32>
}

// -----

// A short transform is one product, and its power spectrum needs no root.
// CHECK-LABEL: power_spectrum(
// CHECK:       matmul
// CHECK-NOT:   {{matmul|sqrt|complex}}
// CHECK:       return
func.func @power_spectrum(%x: tensor<?x12xf32>) -> tensor<?x7xf32> {
  %0 = stablehlo.fft %x, type = RFFT, length = [12] : (tensor<?x12xf32>) -> tensor<?x7xcomplex<f32>>
  %1 = stablehlo.abs %0 : (tensor<?x7xcomplex<f32>>) -> tensor<?x7xf32>
  %2 = stablehlo.multiply %1, %1 : tensor<?x7xf32>
  return %2 : tensor<?x7xf32>
}

// -----

// The product of two magnitudes is no power spectrum.
// CHECK-LABEL:   two_magnitudes(
// CHECK-COUNT-2: sqrt
func.func @two_magnitudes(%z: tensor<4xcomplex<f32>>, %w: tensor<4xcomplex<f32>>) -> tensor<4xf32> {
  %0 = stablehlo.abs %z : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %1 = stablehlo.abs %w : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----

// A long one is split. A real signal halves the first round of products.
// CHECK-LABEL:   long_transform(
// CHECK-COUNT-6: matmul
// CHECK-NOT:     {{matmul|fft}}
// CHECK:         return
func.func @long_transform(%x: tensor<2000xf32>) -> tensor<1001xcomplex<f32>> {
  %0 = stablehlo.fft %x, type = RFFT, length = [2000] : (tensor<2000xf32>) -> tensor<1001xcomplex<f32>>
  return %0 : tensor<1001xcomplex<f32>>
}

// -----

// CHECK-LABEL: loop(
// CHECK:       while_loop
// CHECK-NOT:   {{real|imag}}
// CHECK:       complex(
// MIL-LABEL:   @loop
// MIL:         mil.while_loop
func.func @loop(%z: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<3> : tensor<i32>
  %0:2 = stablehlo.while(%i = %one, %w = %z) : tensor<i32>, tensor<2xcomplex<f32>> cond {
    %1 = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.add %i, %one : tensor<i32>
    %2 = stablehlo.multiply %w, %w : tensor<2xcomplex<f32>>
    stablehlo.return %1, %2 : tensor<i32>, tensor<2xcomplex<f32>>
  }
  return %0#1 : tensor<2xcomplex<f32>>
}
