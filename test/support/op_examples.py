"""Small uses of every op of the vocabulary: the types of the operands, and how the op is called on them.

An op that is elementwise and takes floats and no attribute needs no entry.
"""

from irt import ops
from irt.ir import F16, F32, I8, I32
from irt.shapes import symbolic

CUBE, INTEGERS = "2x3x4xf32", "2x3x4xi32"
SIZE = symbolic("n", 1, 9)
ON_INTEGERS = ("bitwise_", "shift_")
WINDOW = [1, 2, 3], [1, 1, 2], [(0, 0), (0, 1), (1, 1)]

EXAMPLES = [
    ([], lambda: ops.constant([[1.0, -2.0, 3.0]], F32)),
    ([], lambda: ops.arange(5, F32)),
    ([], lambda: ops.size_value(SIZE + 1)),
    (["nx3xf32"], lambda x: ops.measure(x, 0)),
    (["nx3xf32"], lambda x: ops.stretch(x, (4, 3))),
    (["nx3xf32"], lambda x: ops.assume_shape(x, (4, 3))),
    ([CUBE], lambda x: ops.reshape(x, (2, 1, 12))),
    ([CUBE], lambda x: ops.reshape(x, (6, 4))),
    ([CUBE], lambda x: ops.transpose(x, (2, 0, 1))),
    (["3x1xf32"], lambda x: ops.broadcast_to(x, (2, 3, 4))),
    ([CUBE], lambda x: ops.slice(x, (0, 1, 0), (2, 3, 4), (1, 1, 2))),
    ([CUBE], lambda x: ops.flip(x, 1)),
    ([CUBE, "2x2x4xf32"], lambda x, y: ops.concat(x, y, axis=1)),
    ([CUBE, "f32"], lambda x, value: ops.pad(x, value, (0, 1, 0), (0, -1, 0), (0, 0, 1))),
    ([CUBE], lambda x: ops.tile(x, (1, 2, 1))),
    *(([CUBE], lambda x, dtype=dtype: ops.cast(x, dtype)) for dtype in (F16, I8)),
    ([INTEGERS], lambda x: ops.cast(x, F32)),
    ([CUBE], lambda x: ops.bitcast(x, I32)),
    (["2x3x4xi1", CUBE, "4xf32"], ops.where),
    *(([INTEGERS, "3x1xi32"], op) for op in (ops.add, ops.multiply, ops.divide, ops.floor_divide, ops.mod, ops.fmod)),
    ([CUBE], lambda x: ops.clip(x, -1, 0.5)),
    *(([CUBE], lambda x, op=op: op(x, (0, 2))) for op in (*ops.REDUCTIONS.values(), ops.reduce_mean, ops.logsumexp)),
    *(([CUBE], lambda x, op=op: op(x, 1)) for op in (ops.argmax, ops.argmin, ops.argsort, ops.cumsum)),
    *(([CUBE], lambda x, op=op: op(x, 1)) for op in (ops.softmax, ops.log_softmax)),
    *(([CUBE], lambda x, combine=combine: ops.reduce_window(x, combine, *WINDOW)) for combine in ops.REDUCTIONS),
    *(([CUBE], lambda x, counts=counts: ops.average_pool(x, *WINDOW, counts)) for counts in (True, False)),
    (["2x1x3x4xf32", "5x4x2xf32"], ops.matmul),
    (["4x3xf32", "2x5x4xf32"], lambda a, b: ops.matmul(a, b, True, True)),
    ([CUBE, "4x2x5xf32"], lambda a, b: ops.einsum(a, b, "abc,cad->dba")),
    ([CUBE, "5x4xf32", "5xf32"], ops.linear),
    (["2x4x5xf32", "3x4x2xf32", "3xf32"], lambda *xs: ops.conv(*xs, padding=[(1, 0)])),
    (["2x5x4xf32", "2x2x6xf32"], lambda *xs: ops.conv(*xs, groups=2, layout=ops.Layout.channels_last(3))),
    ([CUBE, "5x2xi32"], lambda x, at: ops.gather(x, at, 1, bounds="clamp")),
    ([CUBE, "2x5xi32"], lambda x, at: ops.gather(x, at, 2, 1, "clamp")),
    ([CUBE, "2x5x4xi32"], lambda x, at: ops.gather_along_axis(x, at, 1, "clamp")),
    ([CUBE, "2x5x1xi32"], lambda x, at: ops.gather_nd(x, at, 1, "clamp")),
    *(
        ([CUBE, "5x2xi32", "5x4xf32"], lambda *xs, combine=combine: ops.scatter_nd(*xs, combine, "drop"))
        for combine in (None, "add", "maximum")
    ),
    ([CUBE, "i32", "i32", "i32"], lambda *xs: ops.dynamic_slice(*xs, sizes=(2, 2, 4))),
    ([CUBE, "2x1x4xf32", "i32", "i32", "i32"], ops.dynamic_update_slice),
    ([CUBE], lambda x: ops.top_k(x, 2, 1)),
    ([CUBE], lambda x: ops.leaky_relu(x, 0.1)),
    ([CUBE], lambda x: ops.elu(x, 2.0)),
    ([CUBE], lambda x: ops.hard_sigmoid(x, 0.2, 0.5)),
    *(([CUBE], lambda x, approximate=approximate: ops.gelu(x, approximate)) for approximate in (True, False)),
    ([CUBE, "3xf32", "3xf32"], lambda *xs: ops.layer_norm(*xs, axes=1, epsilon=1e-5)),
    ([CUBE], lambda x: ops.layer_norm(x, axes=(1, 2), epsilon=1e-5)),
    ([CUBE, "4xf32"], lambda *xs: ops.rms_norm(*xs, axes=2, epsilon=1e-5)),
    (["2x4x3xf32", "4xf32", "4xf32"], lambda *xs: ops.group_norm(*xs, groups=2, epsilon=1e-5)),
    ([CUBE, *["3xf32"] * 4], lambda *xs: ops.batch_norm(*xs, epsilon=1e-5)),
    ([CUBE, "2x5x4xf32", "2x5x6xf32", "3x5xf32"], lambda *xs: ops.attention(*xs, scale=0.5)),
    ([CUBE, "1x5x4xf32", "1x5x6xf32", "2x1x5xi1"], lambda *xs: ops.attention(*xs, scale=0.5)),
    *(([CUBE], lambda x, how=how: ops.resize(x, (2, 3, 7), method=how)) for how in ("nearest", "linear", "cubic")),
    ([CUBE], lambda x: ops.resize(x, (2, 2, 4), antialias=True)),
    (["2x3x4x5xf32", "2x3x4x2xf32"], ops.grid_sample),
    ([CUBE, "3x2xf32", "2x4xf32", "2x2xf32"], ops.rnn),
    (["5x3x4xf32", "3x2xf32", "6x4xf32", "6x2xf32"], ops.gru),
    ([CUBE, "3x2xf32", "3x2xf32", "8x4xf32", "8x2xf32"], ops.lstm),
    ([CUBE, "3x1xf32"], lambda *xs: ops.quantize(*xs, dtype=I8)),
    (["2x3x4xi8", "3x2xf32", "i8"], ops.dequantize),
    (["2x3x4xui2", "3x2x4x1xf32"], ops.palette_lookup),
    (["2x3x4xui2", "4x2xf32"], lambda *xs: ops.palette_lookup(*xs, 1)),
]

for name, definition in ops.DEFINITIONS.items():
    is_plain = definition.is_builtin and definition.traits.elementwise and not definition.attribute_types
    if is_plain and (count := len(definition.operand_names)) < 3:
        dtype = "i32" if name.startswith(ON_INTEGERS) else "f32"
        EXAMPLES.append(([f"2x3x4x{dtype}", f"3x1x{dtype}"][:count], definition))
