// RUN: irt-opt %s --dce --check | FileCheck %s

// CHECK-LABEL: @main(
// CHECK-NOT:   math.exp
// CHECK:       math.tanh
// CHECK-NOT:   {{math.exp|@forgotten}}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %0 = linalg.map { math.tanh } ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>)
  %1 = linalg.map { math.exp } ins(%0 : tensor<4xf32>) outs(%empty : tensor<4xf32>)
  return %0 : tensor<4xf32>
}
func.func private @forgotten(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
