// RUN: irt-opt %s --split-input-file --to-fp16 --check --print-vocabulary | FileCheck %s

// The work is in fp16, and the interface keeps its types.
// CHECK-LABEL: product(
// CHECK:       f16> = matmul(
// CHECK:       f32> = cast(
func.func @product(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

// A constant that fp16 cannot hold keeps its arithmetic wide, until the value is bounded again.
// CHECK-LABEL: large_factor(
// CHECK:       f32> = multiply(
// CHECK:       f32> = tanh(
// CHECK:       f16> = matmul(
func.func @large_factor(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<1.000000e+06> : tensor<2x3xf32>
  %0 = stablehlo.multiply %arg0, %cst : tensor<2x3xf32>
  %1 = stablehlo.tanh %0 : tensor<2x3xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// -----

// An element of 256 would overflow.
// CHECK-LABEL: sum_of_squares(
// CHECK:       f16> = matmul(
// CHECK:       f32> = multiply(
// CHECK:       f32> = reduce_sum(
func.func @sum_of_squares(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x1xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.multiply %0, %0 : tensor<2x2xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %3 = stablehlo.reshape %2 : (tensor<2xf32>) -> tensor<2x1xf32>
  %4 = stablehlo.sqrt %3 : tensor<2x1xf32>
  return %4 : tensor<2x1xf32>
}

// -----

// A power spectrum is wide through its filter bank, up to the logarithm.
// CHECK-LABEL: log_mel(
// CHECK:       f32> = log(
// CHECK:       f16> = {{matmul|linear}}(
func.func @log_mel(%arg0: tensor<2x3x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<2x3x2xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<2x3x2xf32>, tensor<f32>) -> tensor<2x3xf32>
  %cst_0 = stablehlo.constant dense<[[5.000000e-01, 3.750000e-01], [1.250000e-01, 6.250000e-01], [2.500000e-01, 2.500000e-01]]> : tensor<3x2xf32>
  %2 = stablehlo.dot_general %1, %cst_0, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  %cst_1 = stablehlo.constant dense<5.96046448E-8> : tensor<2x2xf32>
  %3 = stablehlo.add %2, %cst_1 : tensor<2x2xf32>
  %4 = stablehlo.log %3 : tensor<2x2xf32>
  %cst_2 = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %5 = stablehlo.dot_general %4, %cst_2, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %5 : tensor<2x2xf32>
}

// -----

// A timestep of 981.3 would be off by a fifth of a radian.
// CHECK-LABEL: timestep(
// CHECK:       f32> = multiply(
// CHECK:       f32> = sin(
// CHECK:       f16> = matmul(
func.func @timestep(%arg0: tensor<2x1xf32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<[1.000000e+00, 5.000000e-01, 2.500000e-01]> : tensor<3xf32>
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<2x3xf32>
  %3 = stablehlo.sine %2 : tensor<2x3xf32>
  %4 = stablehlo.dot_general %3, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
}

// -----

// So would coordinates times their frequencies.
// CHECK-LABEL: fourier_features(
// CHECK:       f32> = {{matmul|linear}}(
// CHECK:       f32> = cos(
// CHECK:       f16> = matmul(
func.func @fourier_features(%arg0: tensor<3x2xf32>, %arg1: tensor<8x2xf32>) -> tensor<3x2xf32> {
  %cst = stablehlo.constant dense<[[-3.200000e+01, 2.400000e+01, -8.000000e+00, -4.000000e+01, 1.600000e+01, -1.600000e+01, 4.000000e+01, 8.000000e+00], [-2.400000e+01, 3.200000e+01, 0.000000e+00, -3.200000e+01, 2.400000e+01, -8.000000e+00, -4.000000e+01, 1.600000e+01]]> : tensor<2x8xf32>
  %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x8xf32>) -> tensor<3x8xf32>
  %1 = stablehlo.cosine %0 : tensor<3x8xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<3x8xf32>, tensor<8x2xf32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}

// -----

// fp16 cannot tell 3001 from 3000.
// CHECK-LABEL: large_threshold(
// CHECK:       less(v0, 3001.0)
// CHECK:       f16> = where(
func.func @large_threshold(%arg0: tensor<2x2xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<3.001000e+03> : tensor<2x2xf32>
  %0 = stablehlo.compare LT, %arg0, %cst : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xi1>
  %1 = stablehlo.dot_general %arg1, %arg2, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<2x2xf32>
  %2 = stablehlo.select %0, %1, %cst_0 : tensor<2x2xi1>, tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// -----

// Nothing says that these integers are small.
// CHECK-LABEL: unbounded_integers(
// CHECK:       f32> = cast(v0
// CHECK:       f32> = multiply(
// CHECK:       f16> = matmul(
func.func @unbounded_integers(%arg0: tensor<2x3xi32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<2x3xi32>) -> tensor<2x3xf32>
  %cst = stablehlo.constant dense<1.250000e-01> : tensor<2x3xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<2x3xf32>
  %2 = stablehlo.tanh %1 : tensor<2x3xf32>
  %3 = stablehlo.dot_general %2, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}

// -----

// These are.
// CHECK-LABEL: bounded_integers(
// CHECK-NOT:   f32> = 
// CHECK:       f16> = multiply(
func.func @bounded_integers(%arg0: tensor<2x3xi32>, %arg1: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %c_0 = stablehlo.constant dense<99> : tensor<i32>
  %0 = stablehlo.clamp %c, %arg0, %c_0 : (tensor<i32>, tensor<2x3xi32>, tensor<i32>) -> tensor<2x3xi32>
  %1 = stablehlo.convert %0 : (tensor<2x3xi32>) -> tensor<2x3xf32>
  %cst = stablehlo.constant dense<1.250000e-01> : tensor<2x3xf32>
  %2 = stablehlo.multiply %1, %cst : tensor<2x3xf32>
  %3 = stablehlo.tanh %2 : tensor<2x3xf32>
  %4 = stablehlo.dot_general %3, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
}

// -----

// An integer mask is wide only until it is scaled, even if a bias of full size is added next.
// CHECK-LABEL: integer_mask(
// CHECK:       f16> = multiply({{.*}}, -1e+04)
// CHECK-NOT:   f32> = 
// CHECK:       f16> = softmax(
func.func @integer_mask(%arg0: tensor<1x2xi32>, %arg1: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.dot_general %arg1, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %c = stablehlo.constant dense<1> : tensor<1x2xi32>
  %1 = stablehlo.minimum %arg0, %c : tensor<1x2xi32>
  %2 = stablehlo.convert %1 : (tensor<1x2xi32>) -> tensor<1x2xf32>
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<1x2xf32>
  %3 = stablehlo.subtract %cst, %2 : tensor<1x2xf32>
  %cst_0 = stablehlo.constant dense<-1.000000e+09> : tensor<1x2xf32>
  %4 = stablehlo.multiply %3, %cst_0 : tensor<1x2xf32>
  %cst_1 = stablehlo.constant dense<[[-5.000000e-01, 3.750000e-01], [-1.250000e-01, -6.250000e-01]]> : tensor<2x2xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<1x2xf32>) -> tensor<2x2xf32>
  %6 = stablehlo.add %5, %cst_1 : tensor<2x2xf32>
  %7 = stablehlo.add %0, %6 : tensor<2x2xf32>
  %8 = stablehlo.composite "irt.softmax" %7 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %8 : tensor<2x2xf32>
}
func.func private @irt.softmax(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<2x2xf32>
  %3 = stablehlo.exponential %2 : tensor<2x2xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %6 = stablehlo.divide %3, %5 : tensor<2x2xf32>
  return %6 : tensor<2x2xf32>
}

// -----

// An fp16 model that rounds positions on their way to an angle is widened.
// CHECK-LABEL: rounded_positions(
// CHECK-NOT:   f16> = cast
// CHECK:       f32> = multiply(
// CHECK:       f32> = sin(
func.func @rounded_positions(%arg0: tensor<2x1xi32>) -> tensor<2x2xf16> {
  %0 = stablehlo.convert %arg0 : (tensor<2x1xi32>) -> tensor<2x1xf16>
  %cst = stablehlo.constant dense<[1.000000e+00, 5.000000e-01]> : tensor<2xf16>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<2x1xf16>) -> tensor<2x2xf16>
  %2 = stablehlo.broadcast_in_dim %cst, dims = [1] : (tensor<2xf16>) -> tensor<2x2xf16>
  %3 = stablehlo.multiply %1, %2 : tensor<2x2xf16>
  %4 = stablehlo.sine %3 : tensor<2x2xf16>
  return %4 : tensor<2x2xf16>
}

// -----

// A transpose moves the narrow values.
// CHECK-LABEL: widened_output(
// CHECK:       f16> = transpose(
// CHECK:       f32> = cast(
func.func @widened_output(%arg0: tensor<2x3xf16>) -> tensor<3x2xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<2x3xf16>) -> tensor<2x3xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// -----

// One light op is not worth three casts.
// CHECK-LABEL: lone_op(
// CHECK-NOT:   cast(
// CHECK:       f32> = add(
func.func @lone_op(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %arg0, %arg1 : tensor<2xf32>
  return %0 : tensor<2xf32>
}
