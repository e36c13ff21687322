"""Ops that no dialect knows."""

import pytest
from small_models import SCALE, TWO_FUNCTIONS

import irt
from irt import formats


def test_a_misspelt_mil_op_is_noted():
    formats.dumps(module := irt.loads(TWO_FUNCTIONS.replace("relu", "rleu")), "mil")
    assert "'rleu'" in module.notes[0]


def test_an_op_of_an_unknown_dialect_does_not_convert():
    module = irt.loads(SCALE.replace("stablehlo.multiply %w, %x :", '"my.op"(%w) : (tensor<2xf32>) ->'))
    assert module.dialect != "linalg"
    with pytest.raises(irt.Error, match="does not know its dialect"):
        irt.optimize(module, "convert{to=linalg}")
