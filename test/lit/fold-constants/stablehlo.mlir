// RUN: irt-opt %s --split-input-file --fold-constants --check --explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @positions(
// CHECK-NEXT:  %cst = stablehlo.constant dense<[0.000000e+00, 5.000000e-01, 1.000000e+00, 1.500000e+00]> : tensor<4xf32>
// CHECK-NEXT:  %0 = stablehlo.add %arg0, %cst
// CHECK-NEXT:  return %0
func.func @positions(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<4xi32>
  %1 = stablehlo.convert %0 : (tensor<4xi32>) -> tensor<4xf32>
  %cst = stablehlo.constant dense<5.000000e-01> : tensor<4xf32>
  %2 = stablehlo.multiply %1, %cst : tensor<4xf32>
  %3 = stablehlo.add %arg0, %2 : tensor<4xf32>
  return %3 : tensor<4xf32>
}

// -----

// Storing this would make the file larger.
// CHECK-LABEL: @large_mask(
// CHECK-NEXT:  %c = stablehlo.constant dense<{{.*}}> : tensor<64x1xi32>
// CHECK-NEXT:  %0 = stablehlo.broadcast_in_dim %c, dims = [0, 1]
// CHECK-NEXT:  %1 = stablehlo.iota dim = 1
// CHECK-NEXT:  %2 = stablehlo.subtract %0, %1
// CHECK-NEXT:  %3 = stablehlo.convert %2 {{.*}} -> tensor<64x64xf32>
// CHECK-NEXT:  %4 = stablehlo.add %arg0, %3
// CHECK-NEXT:  return %4
func.func @large_mask(%arg0: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<64x64xi32>
  %1 = stablehlo.iota dim = 1 : tensor<64x64xi32>
  // expected-remark @below {{storing the result of subtract would add 16,128 bytes}}
  %2 = stablehlo.subtract %0, %1 : tensor<64x64xi32>
  // expected-remark @below {{storing the result of cast would add 16,128 bytes}}
  %3 = stablehlo.convert %2 : (tensor<64x64xi32>) -> tensor<64x64xf32>
  %4 = stablehlo.add %arg0, %3 : tensor<64x64xf32>
  return %4 : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: @piece_of_a_large_result(
// CHECK-NEXT:  %c = stablehlo.constant dense<[8000, 8002, 8004]> : tensor<3xi32>
// CHECK-NEXT:  %0 = stablehlo.add %arg0, %c
// CHECK-NEXT:  return %0
func.func @piece_of_a_large_result(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.iota dim = 0 : tensor<4096xi32>
  %c = stablehlo.constant dense<2> : tensor<4096xi32>
  %1 = stablehlo.multiply %0, %c : tensor<4096xi32>
  %2 = stablehlo.slice %1 [4000:4003] : (tensor<4096xi32>) -> tensor<3xi32>
  %3 = stablehlo.add %arg0, %2 : tensor<3xi32>
  return %3 : tensor<3xi32>
}

// -----

// 0/0 is NaN and 1/0 is infinite, as they would be at run time.
// CHECK-LABEL: @special_values(
// CHECK-NEXT:  %cst = stablehlo.constant dense<[0x{{[7F]}}FC00000, 0x7F800000, 0x7F800000]> : tensor<3xf32>
// CHECK-NEXT:  %0 = stablehlo.add %arg0, %cst
// CHECK-NEXT:  return %0
func.func @special_values(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<3xi32>
  %1 = stablehlo.convert %0 : (tensor<3xi32>) -> tensor<3xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<3xf32>
  %2 = stablehlo.divide %1, %cst : tensor<3xf32>
  %3 = stablehlo.add %arg0, %2 : tensor<3xf32>
  return %3 : tensor<3xf32>
}
