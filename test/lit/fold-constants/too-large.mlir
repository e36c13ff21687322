// RUN: irt-opt %s --fold-constants | FileCheck %s
// The sum is small, but what it sums is too large to compute here, or to check.

// CHECK: stablehlo.iota
// CHECK: stablehlo.reduce
func.func @main() -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0 = stablehlo.iota dim = 0 : tensor<1000000000xi32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<1000000000xi32>, tensor<i32>) -> tensor<i32>
  return %1 : tensor<i32>
}
