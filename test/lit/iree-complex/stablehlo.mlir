// RUN: irt-opt %s --split-input-file --iree-complex --check | FileCheck %s

// CHECK-LABEL: @no_power_of_two(
// CHECK-NOT:   stablehlo.fft
// CHECK:       dot_general
// CHECK-NOT:   stablehlo.fft
// CHECK:       return
func.func @no_power_of_two(%x: tensor<2x12xf32>) -> tensor<2x7xcomplex<f32>> {
  %0 = stablehlo.fft %x, type = RFFT, length = [12] : (tensor<2x12xf32>) -> tensor<2x7xcomplex<f32>>
  return %0 : tensor<2x7xcomplex<f32>>
}

// -----

// CHECK-LABEL: @power_of_two(
// CHECK-NEXT:  stablehlo.fft
// CHECK-NEXT:  return
func.func @power_of_two(%z: tensor<2x9xcomplex<f32>>) -> tensor<2x16xf32> {
  %0 = stablehlo.fft %z, type = IRFFT, length = [16] : (tensor<2x9xcomplex<f32>>) -> tensor<2x16xf32>
  return %0 : tensor<2x16xf32>
}

// -----

// CHECK-LABEL: @two_axes(
// CHECK-NOT:   stablehlo.fft
// CHECK:       return
func.func @two_axes(%z: tensor<4x4xcomplex<f32>>) -> tensor<4x4xcomplex<f32>> {
  %0 = stablehlo.fft %z, type = FFT, length = [4, 4] : (tensor<4x4xcomplex<f32>>) -> tensor<4x4xcomplex<f32>>
  return %0 : tensor<4x4xcomplex<f32>>
}

// -----

// CHECK-LABEL: @doubles(
// CHECK-NOT:   stablehlo.fft
// CHECK:       return
func.func @doubles(%x: tensor<8xf64>) -> tensor<5xcomplex<f64>> {
  %0 = stablehlo.fft %x, type = RFFT, length = [8] : (tensor<8xf64>) -> tensor<5xcomplex<f64>>
  return %0 : tensor<5xcomplex<f64>>
}
