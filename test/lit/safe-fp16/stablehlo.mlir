// RUN: irt-opt %s --split-input-file --safe-fp16 --check --print-vocabulary | FileCheck %s

// A mask of -1e9 would be infinite in fp16.
// CHECK-LABEL: mask(
// CHECK:       -10000.0
// CHECK:       softmax(
func.func @mask(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<[[0.000000e+00, -1.000000e+09], [0.000000e+00, 0.000000e+00]]> : tensor<2x2xf32>
  %0 = stablehlo.add %arg0, %cst : tensor<2x2xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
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

// The sum is a result too, so the number matters.
// CHECK-LABEL: no_mask(
// CHECK-NOT:   -10000.0
// CHECK:       softmax(
func.func @no_mask(%arg0: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %cst = stablehlo.constant dense<[[0.000000e+00, -1.000000e+09], [0.000000e+00, 0.000000e+00]]> : tensor<2x2xf32>
  %0 = stablehlo.add %arg0, %cst : tensor<2x2xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1, %0 : tensor<2x2xf32>, tensor<2x2xf32>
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

// Scaled so far down, -1e4 would hide nothing.
// CHECK-LABEL: scaled_mask(
// CHECK-NOT:   -10000.0
// CHECK:       softmax(
func.func @scaled_mask(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<[[0.000000e+00, -1.000000e+09], [0.000000e+00, 0.000000e+00]]> : tensor<2x2xf32>
  %0 = stablehlo.add %arg0, %cst : tensor<2x2xf32>
  %cst_0 = stablehlo.constant dense<6.10351563E-5> : tensor<2x2xf32>
  %1 = stablehlo.multiply %0, %cst_0 : tensor<2x2xf32>
  %2 = stablehlo.composite "irt.softmax" %1 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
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

// Two levels of masking stay two.
// CHECK-LABEL: two_levels(
// CHECK-NOT:   -10000.0
// CHECK:       softmax(
func.func @two_levels(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<[[-4.000000e+04, -6.000000e+04], [0.000000e+00, 0.000000e+00]]> : tensor<2x2xf32>
  %0 = stablehlo.add %arg0, %cst : tensor<2x2xf32>
  %1 = stablehlo.composite "irt.softmax" %0 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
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

// A fill is a mask too.
// CHECK-LABEL: selected_mask(
// CHECK:       where({{.*}}, -10000.0)
func.func @selected_mask(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<2x2xf32>
  %0 = stablehlo.compare GT, %arg0, %cst : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xi1>
  %c = stablehlo.constant dense<[true, false]> : tensor<2xi1>
  %1 = stablehlo.broadcast_in_dim %c, dims = [1] : (tensor<2xi1>) -> tensor<2x2xi1>
  %2 = stablehlo.or %0, %1 : tensor<2x2xi1>
  %cst_0 = stablehlo.constant dense<-3.000000e+38> : tensor<2x2xf32>
  %3 = stablehlo.select %2, %arg1, %cst_0 : tensor<2x2xi1>, tensor<2x2xf32>
  %4 = stablehlo.composite "irt.softmax" %3 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %4 : tensor<2x2xf32>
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

// A mask that the caller passes is held at -1e4.
// CHECK-LABEL: mask_input(
// CHECK:       maximum(v1, -10000.0)
func.func @mask_input(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg0, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.add %0, %arg1 : tensor<2x2xf32>
  %2 = stablehlo.composite "irt.softmax" %1 {composite_attributes = {axis = 1 : i64}, decomposition = @irt.softmax} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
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

// 1e-12 is 0 in fp16.
// CHECK-LABEL: epsilon(
// CHECK:       layer_norm({{.*}}epsilon={{1.*e-07|9.9.*e-08}}
func.func @epsilon(%arg0: tensor<2x4xf16>) -> tensor<2x4xf16> {
  %0 = stablehlo.composite "irt.layer_norm" %arg0 {composite_attributes = {axes = [1], epsilon = 9.9999999999999998E-13 : f64}, decomposition = @irt.layer_norm} : (tensor<2x4xf16>) -> tensor<2x4xf16>
  return %0 : tensor<2x4xf16>
}
func.func private @irt.layer_norm(%arg0: tensor<2x4xf16>) -> tensor<2x4xf16> {
  %0 = stablehlo.convert %arg0 : (tensor<2x4xf16>) -> tensor<2x4xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<2x1xf32>
  %3 = stablehlo.divide %2, %cst_0 : tensor<2x1xf32>
  %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %5 = stablehlo.subtract %0, %4 : tensor<2x4xf32>
  %6 = stablehlo.multiply %5, %5 : tensor<2x4xf32>
  %7 = stablehlo.reduce(%6 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %8 = stablehlo.reshape %7 : (tensor<2xf32>) -> tensor<2x1xf32>
  %9 = stablehlo.divide %8, %cst_0 : tensor<2x1xf32>
  %cst_1 = stablehlo.constant dense<9.99999996E-13> : tensor<2x1xf32>
  %10 = stablehlo.add %9, %cst_1 : tensor<2x1xf32>
  %11 = stablehlo.rsqrt %10 : tensor<2x1xf32>
  %12 = stablehlo.broadcast_in_dim %11, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %13 = stablehlo.multiply %5, %12 : tensor<2x4xf32>
  %14 = stablehlo.convert %13 : (tensor<2x4xf32>) -> tensor<2x4xf16>
  return %14 : tensor<2x4xf16>
}

// -----

// The exponential sees no positive number.
// CHECK-LABEL: softplus(
// CHECK-NOT:   softplus(
// CHECK:       abs(
// CHECK:       exp(
func.func @softplus(%arg0: tensor<4xf16>) -> tensor<4xf16> {
  %0 = stablehlo.composite "irt.softplus" %arg0 {decomposition = @irt.softplus} : (tensor<4xf16>) -> tensor<4xf16>
  return %0 : tensor<4xf16>
}
func.func private @irt.softplus(%arg0: tensor<4xf16>) -> tensor<4xf16> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<4xf16>
  %0 = stablehlo.maximum %arg0, %cst : tensor<4xf16>
  %1 = stablehlo.abs %arg0 : tensor<4xf16>
  %2 = stablehlo.negate %1 : tensor<4xf16>
  %3 = stablehlo.exponential %2 : tensor<4xf16>
  %4 = stablehlo.log_plus_one %3 : tensor<4xf16>
  %5 = stablehlo.add %0, %4 : tensor<4xf16>
  return %5 : tensor<4xf16>
}

// -----

// The maximum is taken out first.
// CHECK-LABEL: logsumexp(
// CHECK-NOT:   logsumexp(
// CHECK:       reduce_max(
// CHECK:       exp(
func.func @logsumexp(%arg0: tensor<2x4xf16>) -> tensor<2x1xf16> {
  %0 = stablehlo.composite "irt.logsumexp" %arg0 {composite_attributes = {axes = [1]}, decomposition = @irt.logsumexp} : (tensor<2x4xf16>) -> tensor<2x1xf16>
  return %0 : tensor<2x1xf16>
}
func.func private @irt.logsumexp(%arg0: tensor<2x4xf16>) -> tensor<2x1xf16> {
  %0 = stablehlo.convert %arg0 : (tensor<2x4xf16>) -> tensor<2x4xf32>
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.reshape %1 : (tensor<2xf32>) -> tensor<2x1xf32>
  %3 = stablehlo.is_finite %2 : (tensor<2x1xf32>) -> tensor<2x1xi1>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<2x1xf32>
  %4 = stablehlo.select %3, %2, %cst_0 : tensor<2x1xi1>, tensor<2x1xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %6 = stablehlo.subtract %0, %5 : tensor<2x4xf32>
  %7 = stablehlo.exponential %6 : tensor<2x4xf32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %8 = stablehlo.reduce(%7 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %9 = stablehlo.reshape %8 : (tensor<2xf32>) -> tensor<2x1xf32>
  %10 = stablehlo.log %9 : tensor<2x1xf32>
  %11 = stablehlo.add %10, %4 : tensor<2x1xf32>
  %12 = stablehlo.convert %11 : (tensor<2x1xf32>) -> tensor<2x1xf16>
  return %12 : tensor<2x1xf16>
}

// -----

// The length of a strided convolution is wrong in fp16 from 2,049 samples.
// CHECK-LABEL: length(
// CHECK-NOT:   f16>
// CHECK:       i32> = add(v0, 2)
// CHECK-NOT:   f16>
// CHECK:       return
func.func @length(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = stablehlo.convert %arg0 : (tensor<4xi32>) -> tensor<4xf16>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<4xf16>
  %1 = stablehlo.multiply %0, %cst : tensor<4xf16>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<4xf16>
  %2 = stablehlo.add %1, %cst_0 : tensor<4xf16>
  %3 = stablehlo.floor %2 : tensor<4xf16>
  %4 = stablehlo.convert %3 : (tensor<4xf16>) -> tensor<4xi32>
  return %4 : tensor<4xi32>
}

// -----

// 1.5 times an integer is none.
// CHECK-LABEL: no_integer(
// CHECK:       f32> = multiply(
func.func @no_integer(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = stablehlo.convert %arg0 : (tensor<4xi32>) -> tensor<4xf32>
  %cst = stablehlo.constant dense<1.500000e+00> : tensor<4xf32>
  %1 = stablehlo.multiply %0, %cst : tensor<4xf32>
  %2 = stablehlo.floor %1 : tensor<4xf32>
  %3 = stablehlo.convert %2 : (tensor<4xf32>) -> tensor<4xi32>
  return %3 : tensor<4xi32>
}
