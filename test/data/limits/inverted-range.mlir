module {
  func.func @main(%x: tensor<?xf32> {mil.shape_ranges = [[8, 4]]}) -> (tensor<?xf32>) {
    %y = "mil.tanh"(%x) {params = ["x"]} : (tensor<?xf32>) -> tensor<?xf32>
    return %y : tensor<?xf32>
  }
}
