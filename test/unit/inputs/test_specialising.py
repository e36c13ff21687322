"""Choosing the entry point, and binding weights."""

import pytest
from small_models import BACKENDS, SCALE, TWO_FUNCTIONS, X, listed_outputs

import irt
from irt.inputs import specialise

IREE_DUMP = """
util.global private @w = #flow.parameter.named<"model"::"bias"> : tensor<2xf32>
util.func public @main(%a: !hal.buffer_view) -> !hal.buffer_view attributes {iree.abi.stub} {
  %x = hal.tensor.import %a "x" : !hal.buffer_view -> tensor<2xf32>
  %s = iree_tensor_ext.compute_barrier.start %x : tensor<2xf32> -> tensor<2xf32>
  %w = util.global.load @w : tensor<2xf32>
  %y = arith.addf %s, %w : tensor<2xf32>
  %r = hal.tensor.export %y "y" : tensor<2xf32> -> !hal.buffer_view
  util.return %r : !hal.buffer_view
}"""


def test_another_function_can_be_chosen():
    specialise(module := irt.loads(TWO_FUNCTIONS), entry="main")
    assert listed_outputs(module, {"arg0": X}) == [[0, 2]]
    with pytest.raises(irt.UsageError, match="step"):
        specialise(module, entry="stop")


@pytest.mark.parametrize("backend", BACKENDS)
def test_weights_fill_the_parameters_of_an_iree_dump(backend):
    specialise(module := irt.loads(IREE_DUMP), weights={"bias": X, "bais": X})
    assert module.notes == ["these weights name nothing in the model, and are left out: bais"]
    assert listed_outputs(module, {"x": X}, backend) == [[-2, 4]]


def test_a_file_of_all_arguments_as_weights():
    specialise(module := irt.loads(SCALE), weights={"w": X, "x": X})
    assert "--keep-inputs x" in module.notes[0]
    specialise(module := irt.loads(SCALE), weights={"w": X, "x": X}, keep_inputs=["x"])
    assert listed_outputs(module, {"x": X + 1}) == [[0, 6]]
