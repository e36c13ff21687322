"""Converting to Core AI, and running the result on Apple's runtime."""

import importlib.metadata

import numpy as np
import pytest
from traced import outputs, traced

from irt import Error, UnsupportedError, targets
from irt.manager import written

HAS_COREAI = any(importlib.metadata.distributions(name="coreai-core"))  # A folder of tests is called coreai too.
needs_coreai = pytest.mark.skipif(not HAS_COREAI, reason="the extra [coreai] is not installed")


def run(module, arrays):
    """The outputs. Each of `arrays` is cast to the type that the converted module takes it in."""
    module = written(module, "coreai")
    inputs = zip(module.main.input_names, module.main.inputs, arrays, strict=True)
    named = {name: np.asarray(array).astype(value.dtype.numpy) for name, value, array in inputs}
    return list(targets.run(module, named, "coreai").values())


def assert_same_values(body, *arrays, types=None, tolerance=2e-5):
    """Apple's runtime gives what NumPy makes of the vocabulary."""
    module = traced(body, *(types or arrays))
    for position, (actual, expected) in enumerate(zip(run(module, arrays), outputs(module, *arrays), strict=True)):
        culprit = str(module.main.outputs[position].op)
        assert actual.shape == expected.shape, culprit
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected, err_msg=culprit)
        else:
            allowed = 4e-3 if expected.dtype == np.float16 else tolerance
            np.testing.assert_allclose(actual, expected, rtol=allowed, atol=allowed, err_msg=culprit)


def outcome(case):
    """Whether a case of the op suite is right, refused or wrong, and why. One that Core AI cannot run is wrong."""
    try:
        case.check(run(case.module, case.inputs))
    except UnsupportedError as error:
        return "refused", error.cause.splitlines()[-1].split(": ", 1)[-1]
    except (AssertionError, Error) as error:
        return "wrong", str(error)
    return "right", ""
