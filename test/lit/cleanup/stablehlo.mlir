// RUN: irt-opt %s --pipeline=cleanup --check | FileCheck %s

// The call is inlined, its reshapes cancel, and the two exponentials are one.
// CHECK-LABEL: @main(
// CHECK-NEXT:  %[[E:.*]] = stablehlo.exponential %arg0 : tensor<2x3xf32>
// CHECK-NEXT:  %[[SUM:.*]] = stablehlo.add %[[E]], %[[E]]
// CHECK-NEXT:  return %[[SUM]]
// CHECK-NOT:   @flat_exp
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %flat = call @flat_exp(%x) : (tensor<2x3xf32>) -> tensor<6xf32>
  %first = stablehlo.reshape %flat : (tensor<6xf32>) -> tensor<2x3xf32>
  %second = stablehlo.exponential %x : tensor<2x3xf32>
  %sum = stablehlo.add %first, %second : tensor<2x3xf32>
  return %sum : tensor<2x3xf32>
}

func.func private @flat_exp(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %flat = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<6xf32>
  %e = stablehlo.exponential %flat : tensor<6xf32>
  return %e : tensor<6xf32>
}
