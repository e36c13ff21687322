// RUN: irt-opt %s --split-input-file --split-oversized --check --print-vocabulary | FileCheck %s

// 20,000 outputs are over the limit of 16,384.
// CHECK-LABEL: head(
// CHECK:       <1x10048xf32> = 
// CHECK:       <1x9952xf32> = 
// CHECK:       <1x20000xf32> = concat(
func.func @head(%arg0: tensor<1x2xf32>) -> tensor<1x20000xf32> {
  %cst = arith.constant 5.000000e-01 : f32
  %0 = tensor.empty() : tensor<2x20000xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x20000xf32>) -> tensor<2x20000xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<1x20000xf32>
  %3 = linalg.fill ins(%cst_0 : f32) outs(%2 : tensor<1x20000xf32>) -> tensor<1x20000xf32>
  %4 = linalg.matmul ins(%arg0, %1 : tensor<1x2xf32>, tensor<2x20000xf32>) outs(%3 : tensor<1x20000xf32>) -> tensor<1x20000xf32>
  return %4 : tensor<1x20000xf32>
}

// -----

// These fit.
// CHECK-LABEL: at_the_limit(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @at_the_limit(%arg0: tensor<1x2xf32>) -> tensor<1x16384xf32> {
  %cst = arith.constant 5.000000e-01 : f32
  %0 = tensor.empty() : tensor<2x16384xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x16384xf32>) -> tensor<2x16384xf32>
  %cst_0 = arith.constant 0.000000e+00 : f32
  %2 = tensor.empty() : tensor<1x16384xf32>
  %3 = linalg.fill ins(%cst_0 : f32) outs(%2 : tensor<1x16384xf32>) -> tensor<1x16384xf32>
  %4 = linalg.matmul ins(%arg0, %1 : tensor<1x2xf32>, tensor<2x16384xf32>) outs(%3 : tensor<1x16384xf32>) -> tensor<1x16384xf32>
  return %4 : tensor<1x16384xf32>
}

// -----

// The parts of a computed operand would have to be sliced on the CPU.
// CHECK-LABEL: computed(
// CHECK-NOT:   concat(
// CHECK:       return
func.func @computed(%arg0: tensor<1x2xf32>, %arg1: tensor<2x20000xf32>) -> tensor<1x20000xf32> {
  %cst = arith.constant 0.000000e+00 : f32
  %0 = tensor.empty() : tensor<1x20000xf32>
  %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x20000xf32>) -> tensor<1x20000xf32>
  %2 = linalg.matmul ins(%arg0, %arg1 : tensor<1x2xf32>, tensor<2x20000xf32>) outs(%1 : tensor<1x20000xf32>) -> tensor<1x20000xf32>
  return %2 : tensor<1x20000xf32>
}
