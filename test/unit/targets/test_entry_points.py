"""What backends make of several functions, states, branches between blocks and callbacks."""

import jax
import numpy as np
import pytest
from small_models import BACKENDS, TWO_FUNCTIONS, X, listed_outputs

import irt
from irt import targets

BRANCHING_LOOP = """
func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  cf.br ^test(%x : tensor<f32>)
^test(%a: tensor<f32>):
  %less = stablehlo.compare LT, %a, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %goes_on = tensor.extract %less[] : tensor<i1>
  cf.cond_br %goes_on, ^body, ^end(%a : tensor<f32>)
^body:
  %twice = stablehlo.add %a, %a : tensor<f32>
  cf.br ^test(%twice : tensor<f32>)
^end(%result: tensor<f32>):
  return %result : tensor<f32>
}"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_default_function_runs_and_its_state_starts_as_zeros(backend):
    assert listed_outputs(irt.loads(TWO_FUNCTIONS), {"arg0": X}, backend) == [[1, -2], [0, 0]]


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_a_loop_of_branches_runs(backend):
    assert listed_outputs(irt.loads(BRANCHING_LOOP), {"arg0": np.float32(3), "arg1": np.float32(20)}, backend) == [24]


def test_a_python_callback_is_refused():
    lowered = jax.jit(lambda x: (jax.debug.print("{}", x), x)[1]).lower(X)
    with pytest.raises(irt.Error, match="calls back"):
        targets.load(irt.loads(lowered.as_text()))
