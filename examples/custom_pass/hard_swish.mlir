// RUN: irt-opt %s --load %S/fuse_hard_swish.py --fuse-hard-swish --check | FileCheck %s

// CHECK: stablehlo.clamp
// CHECK-NOT: stablehlo.divide
func.func @main(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<2x8xf32>
  %three = stablehlo.constant dense<3.0> : tensor<2x8xf32>
  %six = stablehlo.constant dense<6.0> : tensor<2x8xf32>
  %shifted = stablehlo.add %x, %three : tensor<2x8xf32>
  %floored = stablehlo.maximum %shifted, %zero : tensor<2x8xf32>
  %capped = stablehlo.minimum %floored, %six : tensor<2x8xf32>
  %gate = stablehlo.divide %capped, %six : tensor<2x8xf32>
  %y = stablehlo.multiply %x, %gate : tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}
