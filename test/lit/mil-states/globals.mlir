// RUN: irt-opt %s --split-input-file -p coreml --check --emit=mil | FileCheck %s

// A state starts as zeros, so a second one tells when it no longer stands for the initial value.
// CHECK: func main<ios18>(tensor<fp32, [4]> x, state<tensor<fp16, [4]>> total, state<tensor<fp16, [1]>> total_written)
ml_program.global private mutable @total(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
func.func @main(%x: tensor<4xf32> loc("x")) -> tensor<4xf32> {
  %old = ml_program.global_load @total : tensor<4xf32>
  %new = stablehlo.add %old, %x : tensor<4xf32>
  ml_program.global_store @total = %new : tensor<4xf32>
  return %new : tensor<4xf32>
}

// -----

// Each function has the state, and a global that nothing changes is a constant.
// CHECK: func add<ios18>(tensor<fp32, [4]> x, state<tensor<fp16, [4]>> total)
// CHECK: write_state
// CHECK: func scale<ios18>(tensor<fp32, [4]> x, state<tensor<fp16, [4]>> total)
// CHECK-NOT: write_state
util.global private mutable @total = dense<0.0> : tensor<4xf32>
util.global private mutable @step = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
func.func @add(%x: tensor<4xf32> loc("x")) -> tensor<4xf32> {
  %old = util.global.load @total : tensor<4xf32>
  %step = util.global.load @step : tensor<4xf32>
  %new = arith.addf %old, %step : tensor<4xf32>
  util.global.store %new, @total : tensor<4xf32>
  %y = arith.mulf %new, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @scale(%x: tensor<4xf32> loc("x")) -> tensor<4xf32> {
  %total = util.global.load @total : tensor<4xf32>
  %y = arith.mulf %total, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
