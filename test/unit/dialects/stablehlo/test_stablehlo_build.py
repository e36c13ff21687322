"""Each vocabulary op is written as lean StableHLO that computes what NumPy does."""

import numpy as np
import pytest
from stablehlo_support import assert_same, op_counts, rebuilt, run
from traced import traced

from irt import dialects, formats, manager, ops
from irt.dialects.stablehlo import DIALECT
from irt.dialects.stablehlo.spelling import DIRECTIONS, ELEMENTWISE_NAMES
from irt.errors import UnsupportedError
from irt.ir import BOOL, F32, I16, I32, StateType, TensorType
from irt.manager import PassManager

RANDOM = np.random.default_rng(1)
X = RANDOM.uniform(0.1, 0.9, (2, 4, 6)).astype(np.float32)
INDICES = np.array([[1, 0, 3], [2, 2, 0]], np.int32)
TIED = np.array([[1, 3, 1, np.nan, 3, -np.inf], [0, 0, 2, 2, 0, 0]], np.float32)
INPUTS = X, INDICES, TIED


def module_of(compute, types=None):
    return traced(compute, *(types or INPUTS))


def row(x):
    return ops.reshape(ops.slice(x, (0, 0, 0), (1, 1, 6)), [6])


def scalar(i):
    return ops.reshape(ops.slice(i, (0, 0), (1, 1)), ())


def elementwise(x, i, t):
    for name in [*ELEMENTWISE_NAMES, *DIRECTIONS]:
        definition = ops.DEFINITIONS[name]
        pair = (i, scalar(i)) if name.startswith(("bitwise", "shift")) else (x + (name == "acosh"), row(x))
        result = definition(*pair[: len(definition.signature.parameters)])
        yield ops.to_pairs(result * result) if result.dtype.is_complex else result
    yield from (ops.where(ops.less(row(x), 0.5), x, 2), ops.cast(x * 9, I16), ops.bitcast(x, I32), ops.mod(-i, i + 1))


def movement(x, i, t):
    yield from (ops.flip(x, (0, 2)), ops.tile(i, (2, 3)), ops.iota((3, 4), 1, F32), ops.concat(x, x, axis=1))
    yield ops.broadcast_to(ops.expand_dims(ops.transpose(x, (1, 2, 0)), 1), (3, 4, 5, 6, 2))
    yield ops.pad(x, 3, (0, 1, -1), (2, 0, 1), (0, 1, 0))
    starts = ops.cast(scalar(i), I16), scalar(i), ops.constant(9, I32)
    yield ops.dynamic_update_slice(x, -ops.dynamic_slice(x, *starts, sizes=(1, 2, 3)), *starts[::-1])


def indexing(x, i, t):
    yield from (ops.gather(x, i, 1), ops.gather(x, i, 2, 1), ops.gather(x, i - 3, 2, bounds="wrap"))
    yield from (ops.gather(x, i * 2, 1, bounds="clamp"), ops.gather_along_axis(t, i, 1))
    yield from (ops.gather_nd(x, ops.minimum(i, 1)), ops.gather_nd(x, ops.expand_dims(i, 2), 1))
    rows, updates = ops.reshape(i, (3, 2)), ops.broadcast_to(row(x), (3, 6))
    yield from (ops.scatter_nd(x, rows, updates, "add", bounds) for bounds in ("drop", "clamp"))
    yield ops.scatter_nd(x, ops.slice_axis(rows, 0, 0, 1), ops.expand_dims(row(x), 0))


def reductions(x, i, t):
    yield from (reduce(x, (0, 2)) for reduce in (*ops.REDUCTIONS.values(), ops.reduce_mean, ops.logsumexp))
    yield from (ops.argmax(t, 1), ops.argmin(i, 0), ops.argsort(t, 1), ops.argsort(t, 1, True), ops.argsort(i, 1, True))
    yield from (*ops.top_k(x, 2), *ops.top_k(x, 2, 1), *ops.top_k(x, 2, largest=False), ops.cumsum(x, 1, True))
    yield from (ops.reduce_max(ops.less(x, 0.2), 1), ops.reduce_window(x, "maximum", (1, 2, 2), (1, 1, 2)))
    yield ops.average_pool(x, (1, 1, 3), (1, 1, 2), ((0, 0), (0, 0), (1, 1)), False)


def products(x, i, t):
    yield from (ops.einsum(x, x, equation) for equation in ("abc,adc->bad", "abc,adc->adb", "abc,abc->b"))
    yield ops.matmul(x, ops.slice_axis(x, 0, 0, 1), transpose_b=True)
    yield ops.linear(x, ops.broadcast_to(row(x), (6, 6)), row(x))
    kernel = ops.reshape(x, (6, 4, 2))
    yield ops.conv(x, kernel, row(x), strides=[2], padding=[(1, 0)], dilation=[2])


def fused(x, i, t):
    yield from (ops.softmax(x, 1), ops.log_softmax(x, 0), ops.gelu(x), ops.gelu(x, True), ops.silu(x), ops.softplus(x))
    yield from (ops.layer_norm(x, row(x), row(x), axes=2, epsilon=1e-3), ops.rms_norm(x, axes=(1, 2), epsilon=1e-3))
    yield from (ops.group_norm(x, groups=2, epsilon=1e-3), ops.attention(x, x, x, scale=0.5), ops.clip(x, 0.3, 0.6))


def control(x, i, t):
    yield from ops.while_loop(scalar(i), x, condition=lambda n, y: [ops.less(n, 4)], body=lambda n, y: [n + 1, y + x])
    yield from ops.case(ops.less(scalar(i), 0), branches=[lambda: [x], lambda: [-x]])
    yield from ops.case(scalar(i), branches=[lambda: [x], lambda: [x * 2], lambda: [-x]])
    yield from ops.barrier(x + 1)


GROUPS = elementwise, movement, indexing, reductions, products, fused, control


def test_every_primitive_has_a_builder():
    missing = {name for name, op in ops.DEFINITIONS.items() if not op.decomposition and name not in DIALECT.builders}
    assert missing == {"read_state", "write_state", "bind_size", "size_value"}


@pytest.mark.parametrize("group", GROUPS)
def test_xla_agrees_with_numpy(group):
    module = module_of(group)
    expected = run(module, INPUTS, "numpy")
    assert_same(run(module, INPUTS, "xla"), expected)
    assert_same(run(formats.loads(formats.dumps(module, "mlirbc")), INPUTS, "numpy"), expected)


def test_iree_agrees_with_numpy():
    """On the ops whose spelling is a choice: chlo, composites, sorts, and gathers with batching axes."""

    def compute(x, i, t):
        yield sum((function(x) for function in (ops.asin, ops.sinh, ops.atanh, ops.erf, ops.erfc)), ops.gelu(x))
        yield from (ops.argsort(t, 1, True), *ops.top_k(x, 2), ops.gather_along_axis(t, i, 1))

    module = module_of(compute)
    assert_same(run(module, INPUTS, "iree"), run(module, INPUTS, "numpy"))


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda x, i, t: x * 2, {"constant": 1, "multiply": 1}),
        (lambda x, i, t: x + ops.expand_dims(t, 1), {"broadcast_in_dim": 1, "add": 1}),
        (lambda x, i, t: ops.broadcast_to(ops.transpose(t, (1, 0)), (3, 6, 2)), {"broadcast_in_dim": 1}),
        (lambda x, i, t: ops.squeeze(ops.reduce_max(x, 1), 1), {"constant": 1, "reduce": 1, "maximum": 1, "return": 1}),
        (lambda x, i, t: ops.einsum(x, t, "abc,dc->dab"), {"dot_general": 1}),
        (lambda x, i, t: ops.einsum(x, t, "abc,dc->adb"), {"dot_general": 1, "transpose": 1}),
        (lambda x, i, t: ops.gather(x, i, 1), {"gather": 1}),
        (lambda x, i, t: ops.iota((3, 4), 0, I32), {"iota": 1}),
        (lambda x, i, t: ops.clip(x, 0, 6), {"constant": 2, "clamp": 1}),
    ],
)
def test_no_op_is_wasted(compute, expected):
    assert op_counts(manager.written(module_of(compute))) == {"func.func": 1, "func.return": 1, **expected}


def test_composites_share_decompositions_and_read_back():
    def compute(x, i, t):
        return ops.softmax(ops.softmax(x, 1), 1), ops.softmax(x, 2), ops.rms_norm(x, axes=(1, 2), epsilon=1e-3)

    module = formats.loads(formats.dumps(module_of(compute), "mlirbc"))
    assert (op_counts(module)["composite"], len(module.functions)) == (4, 4)
    assert op_counts(rebuilt(module)) == op_counts(module)
    dialects.view(module)
    assert op_counts(module) == {"func.func": 1, "softmax": 3, "rms_norm": 1, "func.return": 1}
    assert module.main.outputs[2].op.attrs == {"axes": (1, 2), "epsilon": 1e-3}


def test_state_becomes_an_input_and_a_last_output():
    vector = TensorType((2,), F32)
    module = module_of(lambda state, flag: [flag], [StateType(vector), TensorType((), BOOL)])
    (state, flag), body = module.main.inputs, module.main.body

    def doubling(block):
        block.place([ops.write_state(state, ops.read_state(state) * 2)], block.last)

    before = ops.read_state(state)
    (count,) = ops.while_loop(ops.constant(0, I32), condition=lambda n: [ops.less(n, 3)], body=lambda n: [n + 1])
    (chosen,) = ops.case(flag, branches=[lambda: [count], lambda: [count]])
    after = ops.read_state(state)
    body.place([before.op, chosen.op, after.op], body.last)
    body.last.set_operands([before, after])
    doubling(count.op.regions[1])
    doubling(chosen.op.regions[0])
    module.main.name_inputs(["cache", "flag"])
    PassManager(module).apply("states-to-outputs")
    assert module.main.output_names[-1] == "cache_next"
    held = np.float32([1, 2])
    assert_same(run(module, [held, np.bool_(True)], "xla"), [held, held * 16, held * 16])
    assert_same(run(module, [held, np.bool_(False)], "numpy"), [held, held * 8, held * 8])


def test_what_cannot_be_expanded_is_listed_with_its_reason():
    module = formats.loads("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
        %y = stablehlo.custom_call @vendor_kernel(%x) : (tensor<2xf32>) -> tensor<2xf32>
        return %y : tensor<2xf32>
    }""")
    with pytest.raises(UnsupportedError, match="calls 'vendor_kernel', whose code is not in the module"):
        run(module, [np.zeros(2, np.float32)], "numpy")
