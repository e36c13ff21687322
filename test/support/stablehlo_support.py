"""Running and counting StableHLO modules in tests."""

from collections import Counter

import numpy as np

from irt import dialects, targets
from irt.manager import PassManager


def op_counts(module):
    return Counter(op.name.removeprefix("stablehlo.") for op in module.body.walk())


def rebuilt(module):
    module = module.copy()
    dialects.view(module)
    PassManager(module).lower()
    return module


def run(module, inputs, backend):
    return list(targets.run(module, {f"arg{i}": array for i, array in enumerate(inputs)}, backend).values())


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for index, (got, wanted) in enumerate(zip(map(np.asarray, actual), map(np.asarray, expected))):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), f"output {index}"
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-5, err_msg=f"output {index}")
