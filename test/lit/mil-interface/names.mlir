// RUN: irt-opt %s --convert=to=mil --mil-interface --emit=mil | FileCheck %s

// JAX names inputs and results by their paths, which are no names in Core ML.
// CHECK: func main<ios18>(tensor<fp32, [4]> params_dense_0)
// CHECK: } -> (logits);
func.func @main(%x: tensor<4xf32> loc("params['dense'][0]")) -> (tensor<4xf32> {jax.result_info = "result['logits']"}) {
  %y = stablehlo.tanh %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
