"""What JAX exports is read with the meaning that JAX gives it, and written back no worse."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from stablehlo_support import assert_same, op_counts, rebuilt, run

import irt
from irt import dialects, formats
from irt.errors import InputError
from irt.rewrite.calls import inline_calls

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 6)).astype(np.float32)
IMAGE = RANDOM.normal(size=(2, 5, 6, 4)).astype(np.float32)
KERNEL = RANDOM.normal(size=(3, 2, 2, 6)).astype(np.float32)
INDICES = np.array([[0, 3, -1], [7, 2, 2], [1, -9, 0], [3, 3, 1]], np.int32)
SPECIAL = np.array([[1, np.nan, 0, -0.0, np.inf, 1], [-np.inf] * 6, [2, 3, 3, -np.nan, np.nan, -1]], np.float32)
NHWC = ("NHWC", "HWIO", "NHWC")


def exported(function, *specs):
    artifact = export.export(jax.jit(function, keep_unused=True))(*specs)
    return artifact, formats.loads(artifact.mlir_module_serialized)


def viewed_names(module):
    module = module.copy()
    inline_calls(module, lambda call, callee: True)
    dialects.view(module)
    return {op.name for op in module.ops()} - {"func.return", "return"}


def pooled(x, start, combine, **options):
    return lax.reduce_window(x, start, combine, (1, 2, 3, 1), (1, 2, 1, 1), "SAME", **options)


VIEWED = {
    "clip": (lambda x: (lax.clamp(-0.5, x, 0.5), lax.clamp(x[0, 0], x, x * x)), X),
    "erf": (lambda x: (lax.erf(x), jnp.sinh(x), jnp.arcsin(jnp.tanh(x))), X),
    "transpose": (lambda x: lax.broadcast_in_dim(x.T, (6, 3, 4), (0, 2)), X),
    "pad": (lambda x: lax.pad(x[::-1, 1::2], 2.0, [(1, -1, 1), (0, 2, 0)]), X),
    "argmax": (lambda x: (jnp.argmax(x, 1), jnp.argmin(x, 0), jnp.argmax(x > 0, 1), jnp.argmax(x[:1], 0)), SPECIAL),
    "argsort": (lambda x: (jnp.argsort(x, 1), jnp.argsort(x, 0)), SPECIAL),
    "top_k": (lambda x: lax.top_k(x, 3), X),
    "cumsum": (lambda x: (jnp.cumsum(x, 1), lax.cumsum(x, 0, reverse=True)), X),
    "reduce_max": (lambda x: (jax.nn.softmax(x, 0), jnp.any(x > 1, 1), jnp.all(x > -1, 0), x.prod()), X),
    "reduce_window": (lambda x: (pooled(x, -np.inf, lax.max), pooled(x, 0.0, lax.add)), IMAGE),
    "einsum": (lambda x: jnp.einsum("bqhd,bkhd->bhqk", x, x), IMAGE),
    "matmul": (lambda x: jnp.matmul(*[x.astype(jnp.bfloat16)[:, :4]] * 2, preferred_element_type=jnp.float32), X),
    "conv": (
        lambda x, k: lax.conv_general_dilated(x, k, (2, 1), [(1, 0), (-1, 2)], (1, 2), (2, 1), NHWC, 2),
        IMAGE,
        KERNEL,
    ),
    "gather": (lambda x, i: (x[i], x[:, i], jnp.take(x, i, 1)), X, INDICES),
    "gather_along_axis": (lambda x, i: (jnp.take_along_axis(x, i, 1), jnp.take_along_axis(x.T, i.T, 0)), X, INDICES),
    "gather_nd": (lambda x, i: x[i, i.T[0, :, None]], X, INDICES),
    "scatter_nd": (lambda x, i: (x.at[i].add(1.0), x.at[i, i].max(0.5)), X, INDICES),
    "dynamic_update_slice": (
        lambda x, i: lax.dynamic_update_slice(x, lax.dynamic_slice(x, i[1, :2], (2, 2)), i[0, :2]),
        X,
        INDICES,
    ),
    "while_loop": (lambda x: lax.scan(lambda total, row: (total + row, total * 2), x[0], x), X),
    "case": (lambda x, i: lax.switch(i[1, 0], [jnp.sin, jnp.cos, lambda y: y + x], x), X, INDICES),
    "barrier": (lambda x: lax.optimization_barrier(x + 1) * 2, X),
}

EXPANDED = {
    "sort": (lambda x: (jnp.sort(x, 1), jnp.argsort(x, 1, descending=True)), SPECIAL),
    "sort by two keys": (lambda x, i: lax.sort((i % 2, x[:, :3], i), 0, num_keys=2), X, INDICES),
    "sort by four keys": (lambda i: lax.sort((i % 2, i % 3, i // 4, -i), 0, num_keys=4), INDICES),
    "any reduction": (lambda i: lax.reduce(i, 0, lax.bitwise_xor, (0, 1)), INDICES),
    "two reductions": (
        lambda x: lax.reduce((x, x), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)),
        X,
    ),
    "any window": (lambda x: (lax.cumlogsumexp(x, 1), lax.cumprod(x, 0)), X),
    "spread window": (lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 3), (1, 2), "VALID", (2, 1)), X),
    "pooling gradient": (jax.grad(lambda x: (pooled(x, -np.inf, lax.max) ** 2).sum()), IMAGE),
    "depthwise gradient": (
        jax.grad(lambda k, x: (lax.conv_general_dilated(x, k, (1, 1), "SAME", None, None, NHWC, 2) ** 2).mean()),
        KERNEL,
        IMAGE,
    ),
    "windows": (lambda x, i: jax.vmap(lambda at: lax.dynamic_slice(x, at[:2], (2, 3)))(i), X, INDICES),
    "updates": (lambda x, i: (x.at[:, 2].set(0), x.at[1:3, i[0, 1]].mul(2), x.at[i].subtract(1)), X, INDICES),
    "bits": (lambda i: (lax.population_count(i), lax.clz(i), lax.bitcast_convert_type(i, jnp.uint8)), INDICES),
    "wider bits": (lambda i: lax.bitcast_convert_type(i[:, :2].astype(jnp.int16), jnp.int32), INDICES),
    "precision": (lambda x: (lax.reduce_precision(x * 3e4, 5, 10), lax.reduce_precision(x, 2, 1)), X),
    "special functions": (lambda x: (lax.lgamma(x), lax.erf_inv(jnp.tanh(x))), X),
    "random": (lambda i: jax.random.uniform(jax.random.key(i[0, 1]), (5,)), INDICES),
}


@pytest.mark.parametrize("name", [*VIEWED, *EXPANDED])
def test_values_are_those_of_jax(name):
    function, *inputs = (VIEWED | EXPANDED)[name]
    _, module = exported(function, *inputs)
    expected = jax.tree.leaves(jax.jit(function)(*inputs))
    assert_same(run(module, inputs, "numpy"), expected)
    again = rebuilt(module)
    assert op_counts(again).total() <= op_counts(module).total()
    assert_same(run(again, inputs, "numpy"), expected)
    if name in VIEWED:
        names = viewed_names(module)
        assert name in names and not [each for each in names if "." in each]


def test_a_dot_keeps_its_precision_and_its_wide_result():
    def product(x):
        return jnp.matmul(x, x.T, precision="highest", preferred_element_type=jnp.float32)

    text = str(rebuilt(exported(product, X.astype(np.float16))[1]))
    assert "precision = [HIGHEST, HIGHEST]" in text and "convert" not in text


SYMBOLIC = {
    "transformer": lambda x, i: jax.nn.softmax((jnp.asarray(X)[i] + x) @ X.T).reshape(x.shape[0] * x.shape[1], -1)[
        :, :2
    ],
    "slices": lambda x, i: (x[:, -1], x[1:, :, ::2], x[:, ::-1], x[..., 1:3], jnp.concatenate([x, x], 1)),
    "sizes": lambda x, i: (x.mean(0), jnp.arange(x.shape[0]) * x.shape[1], jnp.zeros_like(i), x.reshape(-1, 3)),
    "pads": lambda x, i: (jnp.pad(x, 1), jnp.pad(x, [(x.shape[1], 0), (0, 0), (0, 1)])),
    "positions": lambda x, i: (jnp.argmax(x, 1), jnp.argsort(x, 2), jnp.take_along_axis(x, i[..., None], 2)),
    "updates": lambda x, i: (x.at[i[0]].add(1.0), x[i[0]], lax.erf(x)),
    "loops": lambda x, i: (
        lax.scan(lambda total, row: (total + row, total), x[0], x),
        lax.cond(i[0, 0] > 0, jnp.sin, jnp.zeros_like, x),
    ),
    "windows": lambda x, i: (
        jnp.cumsum(x, 1),
        lax.cumsum(i, 0, reverse=True),
        lax.reduce_window(x, -np.inf, lax.max, (1, 2, 1), (1, 2, 1), "SAME"),
        lax.conv_general_dilated(x, IMAGE[0], (2,), "SAME", dimension_numbers=("NHC", "HIO", "NHC")),
    ),
    "products": lambda x, i: jnp.einsum("bqd,bkd->bqk", x, x) @ jnp.clip(x, x[:1], 1.0),
}


def exported_symbolically(function):
    sizes = export.symbolic_shape("b, n")
    specs = jax.ShapeDtypeStruct((*sizes, 6), np.float32), jax.ShapeDtypeStruct(sizes, np.int32)
    return exported(function, *specs)


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_shapes_stay_symbolic_and_callable(name):
    artifact, module = exported_symbolically(SYMBOLIC[name])
    inputs = IMAGE.transpose(3, 1, 0, 2)[:, :3, 0], INDICES % 4
    expected = jax.tree.leaves(artifact.call(*inputs))
    expanded = module.copy()
    dialects.expand(expanded)
    assert not [op.name for op in expanded.ops() if op.name.startswith("stablehlo.")]
    for form in (rebuilt(module), expanded):
        again = dataclasses.replace(artifact, mlir_module_serialized=formats.dumps(form, "mlirbc"))
        assert_same(jax.tree.leaves(again.call(*inputs)), expected)
    assert_same(run(module, inputs, "numpy"), expected)
    assert "@shape_assertion" in str(rebuilt(module))


def test_a_symbolic_softmax_reads_as_a_static_one_does():
    _, module = exported_symbolically(lambda x, i: jax.nn.softmax(x))
    assert module.main.input_names == ["x", "i"]
    dialects.expand(module)
    assert [op.name for op in module.ops() if not op.is_dead] == [
        *("reduce_max", "subtract", "exp", "reduce_sum", "divide", "func.return")
    ]


def test_given_shapes_settle_the_assertions():
    _, module = exported_symbolically(SYMBOLIC["loops"])
    x = np.ones((4, 3, 6), np.float32)
    assert_same(run(module, [x, INDICES], "xla"), run(module, [x, INDICES], "numpy"))
    with pytest.raises(InputError, match=r"shape\[0\] \(= 2\) and the specification 'b' \(= 4\)"):
        run(module, [x, INDICES[:2]], "xla")


def test_the_reducer_of_a_running_sum_is_no_entry_point():
    """JAX makes it public, and gives both its arguments one location."""
    free = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8"), jnp.float32)
    module = irt.loads(jax.export.export(jax.jit(lambda x: jnp.cumsum(x, 0)))(free).mlir_module())
    assert all(len(set(function.input_names)) == len(function.inputs) for function in module.functions)
    assert [function.name for function in irt.optimize(module, "convert{to=mil}").functions] == ["main"]
