"""The loop passes on JAX's own loops, judged by JAX."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import irt
from irt.dialects import view

RNG = np.random.default_rng(0)
W = RNG.standard_normal((5, 4, 4), np.float32) / 2


def layers(x):
    return lax.scan(lambda h, w: (jnp.tanh(h @ w), h.sum(-1)), x, W)


def backwards(x):
    return lax.scan(lambda h, w: (h @ w, h), x, W, reverse=True)


def doubling(x):
    return lax.while_loop(lambda s: s[0] < 100, lambda s: (s[0] * s[1], s[1] + 1, jnp.sin(s[2])), (1, 2, x))[2]


def triangular(x):
    return lax.fori_loop(0, 4, lambda i, h: lax.fori_loop(0, i, lambda j, g: g * 0.5 + j, h), x)


def alternating(x):
    return lax.fori_loop(0, 3, lambda i, h: lax.cond(i % 2 == 0, jnp.sin, jnp.cos, h), x)


def never(x):
    return lax.while_loop(lambda s: s[0] < 0, lambda s: (s[0] + 1, s[1] * 2), (0, x))[1] + 1


def until_small(x):
    return lax.while_loop(lambda h: jnp.abs(h).max() > 0.1, lambda h: h / 2, x)


def over_rows(x):
    return lax.scan(lambda h, row: (h @ W[0] + row, h), jnp.zeros(4), x)[1]


def nested(x):
    return lax.fori_loop(0, x.shape[0], lambda i, h: h + over_rows(h @ W[1]), x)


def optimized(function, shape, pipeline, backend="numpy"):
    """The ops that are left and the remarks, once the result is seen to be right."""
    spec = jax.ShapeDtypeStruct(export.symbolic_shape(shape), jnp.float32)
    report = irt.Report(explain=["unroll-loops"])
    result = irt.optimize(irt.loads(export.export(jax.jit(function))(spec).mlir_module()), pipeline, report=report)
    for rows in (3, 2) if "b" in shape else (3,):
        x = RNG.standard_normal((rows, 4), np.float32)
        found = irt.run(result, {"arg0": x}, backend).values()
        for actual, expected in zip(found, jax.tree.leaves(function(x)), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
    view(result)
    return result, " ".join(remark.message for remark in report.remarks)


@pytest.mark.parametrize("shape", ["3, 4", "b, 4"])
@pytest.mark.parametrize("dialect", ["stablehlo", "mil", "linalg"])
@pytest.mark.parametrize("function", [layers, backwards, doubling, triangular, alternating, never])
def test_a_loop_of_known_length_is_unrolled(function, dialect, shape):
    result, _ = optimized(function, shape, f"convert{{to={dialect}}},inline,unroll-loops")
    left = Counter(op.name for op in result.ops())
    assert not [name for name in left if name.startswith(("while", "case", "scf.", "dynamic_", "mil.slice_update"))]


@pytest.mark.parametrize(
    ("function", "shape", "option", "reason"),
    [
        (until_small, "3, 4", "", "a value that is known only at run time"),
        (over_rows, "b, 4", "", "known only at run time"),
        (layers, "3, 4", "{max-ops=20}", "more than 20 ops"),
    ],
)
def test_any_other_loop_stays(function, shape, option, reason):
    result, remarks = optimized(function, shape, f"inline,unroll-loops{option}")
    assert reason in remarks and any(op.name == "while_loop" for op in result.ops())


@pytest.mark.parametrize(("dialect", "backend"), [("stablehlo", "xla"), ("mil", "numpy"), ("linalg", "iree")])
def test_a_weight_is_a_constant_inside_a_loop(dialect, backend):
    result, _ = optimized(nested, "3, 4", f"convert{{to={dialect}}},cleanup,convert{{to=stablehlo}}")
    products = [op for op in result.ops() if op.traits.contraction]
    assert [(op.block.owner.name, op.operands[1].is_weight) for op in products] == [("while_loop", True)] * 2
    optimized(nested, "3, 4", f"convert{{to={dialect}}},cleanup", backend)
