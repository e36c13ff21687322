// RUN: irt-opt %s --split-input-file --lower-quantized --check | FileCheck %s

// CHECK-LABEL: @rounded(
// CHECK:       [[STORED:%.*]] = stablehlo.composite "irt.quantize" %arg0, {{.*}} -> tensor<4xi8>
// CHECK:       [[MOVED:%.*]] = stablehlo.reverse [[STORED]], dims = [0] : tensor<4xi8>
// CHECK:       stablehlo.composite "irt.dequantize" [[MOVED]],
func.func @rounded(%x: tensor<4xf32>) -> tensor<4xf32> {
  %q = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5:2>>
  %r = stablehlo.reverse %q, dims = [0] : tensor<4x!quant.uniform<i8:f32, 0.5:2>>
  %y = stablehlo.uniform_dequantize %r : (tensor<4x!quant.uniform<i8:f32, 0.5:2>>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// Plain integers have no scale.
// CHECK-LABEL: @plain(
// CHECK-NEXT:  stablehlo.add %arg0, %arg0 : tensor<4xi8>
// CHECK-NEXT:  return
func.func @plain(%x: tensor<4xi8>) -> tensor<4xi8> {
  %y = stablehlo.add %x, %x : tensor<4xi8>
  return %y : tensor<4xi8>
}
