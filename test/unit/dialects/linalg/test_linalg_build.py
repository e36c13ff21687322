"""The vocabulary written as linalg: IREE must compute what NumPy does, and so must the module when it is read back."""

from collections import Counter

import numpy as np
import pytest
from traced import traced

from irt import dialects, formats, manager, ops, targets
from irt.ir import BF16, BOOL, DYNAMIC, F16, F32, I8, I32, I64, U8, U32, DType, TensorType
from irt.manager import PassManager
from irt.shapes import symbolic

RANDOM = np.random.default_rng(0)
LAST = ops.Layout.channels_last(4)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


ROWS, COLUMNS = symbolic("rows", low=1), symbolic("columns", low=1)


def built(body, *shapes):
    module = traced(body, *(TensorType(shape, F32) for shape in shapes), dialect="linalg")
    return formats.loads(formats.dumps(module, "mlir"))


def counts(module):
    names = (op.name.partition(".")[2] for op in module.ops())
    return Counter(name for name in names if name not in ("constant", "empty", "return", "dim", "fill"))


def stacked(rows):
    """One elementwise op for IREE to compile, where a concat would be one for each row."""
    result, position = rows[0], ops.iota((len(rows), 1), 0, I32)
    for i, row in enumerate(rows):
        result = ops.where(ops.equal(position, i), row, result)
    return result


def elementwise():
    odd = np.float32([0, -0.0, 0.5, -2.5, 3e10, -3e10, np.inf, np.nan])
    whole, others = np.int32([7, -7, 0, 5, -(2**31), 9, -1, 100]), np.int32([2, 2, 3, 0, -1, 40, 31, -3])

    def body(x, y, odd, i, j):
        u, v, small = ops.cast(i, U32), ops.cast(j, U32), ops.abs(x) / (ops.abs(x) + 1)
        floats = [getattr(ops, name)(small) for name in SMOOTH.split()] + [ops.acosh(small + 1), ops.atan2(x, y)]
        floats += [getattr(ops, name)(odd) for name in TOTAL.split()]
        floats += [ops.maximum(odd, x), ops.minimum(odd, x), ops.fmod(x, y), small**y, ops.gelu(x), ops.cast(u, F32)]
        floats += [ops.cast(ops.cast(ops.cast(ops.floor(x * 8), F16), BF16), F32)]
        integers = [getattr(ops, name)(a, b) for name in BINARY.split() for a, b in ((i, j), (u, v))]
        integers += [ops.sign(i), -i, ops.bitwise_not(i), ops.floor_divide(i, j | 1), ops.bitcast(odd, I32)]
        integers += [ops.cast(odd, dtype) for dtype in (I32, I8, U8, BOOL)] + [ops.is_finite(odd)]
        integers += [ops.less(u, v), ops.less(i, j), ops.not_equal(odd, odd), ops.less(i, 0) + ops.less(j, 3)]
        integers = [ops.cast(ops.cast(value, I64), I32) for value in integers]
        return [stacked(floats), stacked(integers), u + v]

    return body, [normal(8), normal(8), odd, whole, others]


SMOOTH = "sqrt rsqrt cbrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh erf erfc"
TOTAL = "sign floor ceil round_even round_away sigmoid negative"
BINARY = "divide fmod maximum shift_left shift_right_logical shift_right_arithmetic"


def movement():
    def body(x, start):
        return [
            ops.reshape(x, (4, 6)) + 1,
            ops.reshape(ops.slice(x, [1, 0, 1], [2, 3, 4], [1, 2, 2]), (2, 2)),
            ops.pad(x, 7, [0, 1, -1], [1, 0, 2], [0, 2, 0]),
            ops.flip(ops.transpose(x, [2, 0, 1]), [0, 2]) + ops.iota((4, 2, 3), 1, F32),
            ops.dynamic_slice(x, start, -start, start, sizes=[1, 2, 2]),
            ops.dynamic_update_slice(x, ops.full((1, 2, 2), 5, F32), start, start, -start),
            ops.tile(x, [1, 2, 1]),
            ops.transpose(ops.cast(x * 9, U8), [1, 0, 2]) + ops.constant([1, 2, 3, 200], U8),
        ]

    return body, [normal(2, 3, 4), np.int32(9)]


def reductions():
    ties = np.float32([[1, 3, 3, 0], [2, np.nan, 5, np.nan], [-np.inf] * 4])

    def body(x, ties):
        return [
            ops.squeeze(ops.reduce_sum(x * x, [0, 2]), [0, 2]),
            ops.reduce_prod(ops.broadcast_to(ops.reduce_min(x, 2), (2, 3, 2)), 2),
            ops.reduce_max(ops.greater(x, 1), 1),
            ops.argmax(ties, 1),
            ops.argmin(ties, 1),
            ops.softmax(x, 1),
            ops.reduce_window(x, "maximum", [1, 1, 2], [1, 1, 2], [(0, 0), (0, 0), (1, 0)]),
            ops.reduce_window(x, "add", [2, 1, 2], dilation=[1, 1, 2]),
        ]

    return body, [normal(2, 3, 4), ties]


def contractions():
    def body(a, b, x, k):
        def kernel(*shape):
            return ops.reshape(ops.slice_axis(k, 0, 0, int(np.prod(shape))), shape)

        return [
            ops.matmul(a, a, transpose_b=True),
            ops.matmul(a, b),
            ops.einsum(a, a, "abc,dbc->da"),
            ops.conv(x, kernel(2, 4, 2, 2), kernel(2), strides=[2, 1], padding=[(1, 0), (-1, 1)], dilation=[1, 2]),
            ops.conv(x, kernel(2, 2, 1, 6), groups=6, layout=LAST),
            ops.conv(x, kernel(6, 2, 2, 1), groups=2, input_dilation=[2, 1]),
        ]

    return body, [normal(2, 3, 4), normal(4, 5), normal(1, 4, 5, 6), normal(64)]


def indexing():
    def body(x, i):
        within = ops.clip(i, 0, 2)
        return [
            ops.gather(x, i, 1, bounds="clamp") * 2,
            ops.gather(x, ops.clip(i, -4, 3), 2, batch_dims=1, bounds="wrap"),
            ops.gather(x, within, 0, bounds="check"),
            ops.gather_along_axis(x, ops.broadcast_to(ops.expand_dims(within, 2), (3, 2, 4)), 1),
            ops.gather_nd(x, i, bounds="clamp"),
        ]

    return body, [normal(3, 3, 4), np.int32([[0, 7], [-2, 1], [2, 2]])]


def control():
    def body(x, n):
        loop = ops.while_loop(n * 0, x, condition=lambda i, _: [ops.less(i, n)], body=lambda i, y: [i + 1, y * x])
        return [
            loop[1],
            *ops.case(ops.less(n, 0), branches=[lambda: [-x], lambda: ops.barrier(x)]),
            *ops.case(n - 2, branches=[lambda: [x], lambda: [x + 1], lambda: [x]]),
        ]

    return body, [normal(4), np.int32(3)]


def iree_extensions():
    def body(x, ties, i):
        updates = ops.slice_axis(x, 0, 0, 3)
        return [
            ops.cumsum(x, 1, reverse=True),
            ops.argsort(ties, 0),
            ops.argsort(ties, 0, descending=True),
            ops.scatter_nd(x, i, updates, "add", "drop"),
            ops.scatter_nd(x, i, updates, "maximum", "clamp"),
        ]

    return body, [normal(4, 3), np.float32([2, np.nan, 1, 2, np.nan, -1]), np.int32([[1], [9], [1]])]


def dynamic():
    def body(x, y):
        rows = ops.squeeze(ops.reduce_sum(x * y, 1), 1)
        flat = ops.reshape(ops.exp(x) + ops.expand_dims(rows, 1), (-1, 2))
        return [ops.matmul(x, y, transpose_b=True), ops.slice_axis(flat, 0, 1, DYNAMIC, 2), ops.size_of(x, 0)]

    return body, [normal(3, 4), normal(3, 4)]


@pytest.mark.parametrize(
    "case", [elementwise, movement, reductions, contractions, indexing, control, iree_extensions, dynamic]
)
def test_iree_computes_what_numpy_does(case):
    body, arrays = case()
    shapes = [(ROWS, *array.shape[1:]) if case is dynamic else array.shape for array in arrays]
    module = traced(body, *(TensorType(shape, DType.of(x.dtype)) for shape, x in zip(shapes, arrays)), dialect="linalg")
    inputs = {f"arg{i}": np.asarray(array) for i, array in enumerate(arrays)}
    expected = targets.run(module, inputs, "numpy")
    written = formats.loads(formats.dumps(manager.written(module), "mlir"))
    for backend in ("iree", "numpy"):
        for (name, wanted), actual in zip(
            expected.items(), targets.run(written, inputs, backend).values(), strict=True
        ):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(
                actual, wanted, 2e-5 * (wanted.dtype.kind == "f"), 2e-5, err_msg=f"{backend} {name}"
            )


@pytest.mark.parametrize(
    ("body", "shapes", "expected"),
    [
        (lambda x, y: ops.gelu(ops.transpose(x, [1, 0]) + ops.expand_dims(y, 1)), [(3, 4), (4,)], {"generic": 1}),
        (lambda x, y: ops.squeeze(ops.reduce_sum((x - y) ** 2, 1), 1), [(3, 4), (4,)], {"generic": 1}),
        (lambda x: (e := ops.exp(x)) / ops.reduce_sum(e, 1), [(3, 4)], {"generic": 3}),
        (lambda x, y: ops.tanh(x * y), [(ROWS, COLUMNS), (COLUMNS,)], {"generic": 1}),
        (lambda x: x - ops.reduce_sum(x, 2), [(ROWS, COLUMNS, 4)], {"generic": 2}),
        (lambda x, y: x @ y, [(ROWS, 3), (3, 4)], {"matmul": 1}),
        (lambda x: ops.transpose(x, [2, 0, 1]), [(2, 3, 4)], {"transpose": 1}),
        (lambda x: ops.broadcast_to(ops.expand_dims(x, 1), (3, 5)), [(3,)], {"broadcast": 1}),
        (lambda x: ops.reshape(x, (6, 4)), [(2, 3, 1, 4)], {"collapse_shape": 1}),
        (lambda x: ops.reshape(x, (1, 2, 3, 4)), [(6, 4)], {"expand_shape": 1}),
        (lambda x: ops.reshape(x, (3, 2, 4)), [(2, 3, 4)], {"collapse_shape": 1, "expand_shape": 1}),
        (lambda x: ops.squeeze(ops.slice_axis(x, 0, 1, 2), 0), [(2, 3)], {"extract_slice": 1}),
        (lambda x, y: ops.linear(x, y), [(2, 3), (4, 3)], {"matmul": 1}),
        (lambda x, y: x @ y, [(5, 2, 3), (5, 3, 4)], {"batch_matmul": 1}),
        (lambda x, k: ops.conv(x, k, layout=LAST), [(1, 5, 5, 2), (3, 3, 2, 4)], {"conv_2d_nhwc_hwcf": 1}),
        (lambda x: ops.reduce_window(x, "maximum", [1, 2, 2, 1]), [(1, 4, 4, 3)], {"pooling_nhwc_max": 1}),
        (lambda x: ops.softmax(x, 0), [(2, 3)], {"softmax": 1}),
    ],
)
def test_ops_that_are_written(body, shapes, expected):
    module = built(body, *shapes)
    assert counts(module) == expected
    dialects.view(module)
    PassManager(module).lower()
    assert counts(module) == expected


def test_every_vocabulary_op_can_be_built():
    builders = dialects.DIALECTS["linalg"].builders
    missing = {name for name, op in ops.DEFINITIONS.items() if name not in builders and not op.decomposition}
    assert missing == {"read_state", "write_state", "bind_size", "size_value"}
