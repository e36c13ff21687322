"""With default settings, `coreml` keeps programs right that fp16 alone would get wrong."""

import os

import numpy as np
import pytest
from precision_graphs import Program

import irt

COUNT = int(os.environ.get("IRT_PRECISION_GRAPHS", 60))


def error_of(program, pipeline="coreml"):
    result = irt.optimize(irt.loads(program.text()), pipeline)
    (found,) = irt.run(result, {"arg0": program.input}, "numpy").values()
    return np.linalg.norm(found - (right := program.answer())) / np.linalg.norm(right)


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_program_stays_right(seed):
    while (program := Program(seed)).answer() is None:
        seed += 1_000_000
    assert error_of(Program(seed)) < 2e-2, [kind.__name__ for kind in program.kinds]
