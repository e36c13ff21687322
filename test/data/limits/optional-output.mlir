module {
  func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32> {mil.optional = true}) {
    %y = "mil.tanh"(%x) {params = ["x"]} : (tensor<4xf32>) -> tensor<4xf32>
    return %y : tensor<4xf32>
  }
}
