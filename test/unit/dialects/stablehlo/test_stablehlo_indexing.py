"""Gathers and scatters with random dimension numbers, against XLA."""

import numpy as np
from stablehlo_support import assert_same, op_counts, rebuilt, run

from irt import formats


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{dtype}>"


def random_access(random):
    """The operand, indices, window sizes, shape of the windows, and the six dimension numbers."""
    shape = random.integers(1, 5, random.integers(1, 5)).tolist()
    axes = random.permutation(len(shape)).tolist()
    count = random.integers(1, len(shape) + 1)
    indexed, paired = axes[:count], sorted(axis for axis in axes[count:] if random.random() < 0.4)
    whole = [1 if axis in indexed else size for axis, size in enumerate(shape)]
    sizes = [int(random.integers(1, n + 1)) if random.random() < 0.3 else usual for n, usual in zip(shape, whole)]
    sizes = [1 if axis in paired else size for axis, size in enumerate(sizes)]
    collapsed = [axis for axis, size in enumerate(sizes) if size == 1 and axis not in paired and random.random() < 0.7]
    batch = [*paired, *[None] * random.integers(0, 3)]
    random.shuffle(batch)
    batch_shape = [int(random.integers(1, 4)) if axis is None else shape[axis] for axis in batch]
    vector = int(random.integers(0, len(batch) + 1))
    implicit = count == 1 and vector == len(batch) and random.random() < 0.5
    indices = random.integers(-1, 5, batch_shape if implicit else [*batch_shape[:vector], count, *batch_shape[vector:]])
    theirs = [batch.index(axis) + (batch.index(axis) >= vector) for axis in paired]
    windows = [size for axis, size in enumerate(sizes) if axis not in collapsed + paired]
    rank = len(windows) + len(batch)
    offsets = sorted(random.permutation(rank)[: len(windows)].tolist())
    result = [(windows if axis in offsets else batch_shape).pop(0) for axis in range(rank)]
    x = random.integers(0, 99, shape).astype(np.int32)
    return x, np.asarray(indices, np.int32), sizes, result, (offsets, collapsed, paired, theirs, indexed, vector)


GATHER = """%r{n} = "stablehlo.gather"(%x{n}, %i{n}) {{dimension_numbers = #stablehlo.gather<offset_dims = {0},
    collapsed_slice_dims = {1}, operand_batching_dims = {2}, start_indices_batching_dims = {3}, start_index_map = {4},
    index_vector_dim = {5}>, slice_sizes = array<i64: {sizes}>}} : ({x}, {i}) -> {r}
%s{n} = "stablehlo.scatter"(%x{n}, %i{n}, %r{n}) ({{
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
}}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = {0}, inserted_window_dims = {1},
    input_batching_dims = {2}, scatter_indices_batching_dims = {3}, scatter_dims_to_operand_dims = {4},
    index_vector_dim = {5}>}} : ({x}, {i}, {r}) -> {x}"""


def random_module(seed, count):
    random = np.random.default_rng(seed)
    inputs, arguments, lines, names, types = [], [], [], [], []
    for n in range(count):
        array, indices, sizes, result, numbers = random_access(random)
        x, i, r = (tensor(shape, "i32") for shape in (array.shape, indices.shape, result))
        lines.append(GATHER.format(*numbers, n=n, sizes=str(sizes)[1:-1], x=x, i=i, r=r))
        inputs += [array, indices]
        arguments += [f"%x{n}: {x}", f"%i{n}: {i}"]
        names += [f"%r{n}", f"%s{n}"]
        types += [r, x]
    arguments, names, types, body = ", ".join(arguments), ", ".join(names), ", ".join(types), "\n".join(lines)
    return formats.loads(f"func.func @main({arguments}) -> ({types}) {{ {body} return {names} : {types} }}"), inputs


def test_any_gather_and_scatter():
    module, inputs = random_module(seed=0, count=14)
    expected = run(module, inputs, "xla")
    assert_same(run(module, inputs, "numpy"), expected)
    again = rebuilt(module)
    assert_same(run(again, inputs, "numpy"), expected)
    assert op_counts(again)["transpose"] == 0
