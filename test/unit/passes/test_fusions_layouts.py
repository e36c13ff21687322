"""Seeded random layouts: whatever a fusion makes of them, the values stay."""

import random

import numpy as np
import pytest
from traced import traced

import irt
from irt import ops
from irt.ir import BOOL, F32, TensorType, Value, floating_ops
from irt.toolkit import merge_moves


def shuffled(x, rng):
    return ops.transpose(x, rng.sample(range(x.rank), x.rank))


def refactored(x, rng):
    shape, rest = [], x.size
    while rest > 1 or not shape:
        shape.append(rng.choice([size for size in range(1, rest + 1) if rest % size == 0][:5]))
        rest //= shape[-1]
    return ops.reshape(x, shape)


def value_of(x, source, array):
    arrays = {source: array}
    for op in floating_ops([x.op]):
        (arrays[op.result],) = ops.evaluate(op, [arrays[each] for each in op.operands])
    return arrays[x]


def test_shortest_keeps_the_order_of_elements():
    rng, shortened = random.Random(0), 0
    for _ in range(400):
        x = source = Value(TensorType(rng.choice([(2, 2, 2, 2), (4, 1, 6), (1, 3, 4, 3)]), F32))
        for _ in range(rng.randint(1, 7)):
            x = rng.choice([shuffled, refactored])(x, rng)
        array = np.arange(x.size, dtype=np.float32).reshape(source.shape)
        np.testing.assert_array_equal(value_of(merge_moves(x), source, array), value_of(x, source, array))
        shortened += len(floating_ops([merge_moves(x).op])) < len(floating_ops([x.op]))
    assert shortened > 20


def fused_ops(shapes, body, pipeline):
    """The ops that each step of `pipeline` leaves of `body`. The values are checked."""
    module = traced(body, *shapes)
    names = []
    steps = irt.parse_pipeline(pipeline)
    irt.transform(
        module,
        steps,
        irt.Settings(),
        irt.Report(),
        True,
        observe=lambda _, now: names.extend(op.name for op in now.ops()),
    )
    return names


def random_attention(rng):
    """Equal sizes throughout, so that only the axes tell a right layout from a wrong one."""

    def letters(text):
        return "".join(rng.sample(text, len(text)))

    def body(query, key, value, bias, shown):
        order = letters("bhqk")
        scores = ops.einsum(query, key, f"{letters('bhqd')},{letters('bhkd')}->{order}")
        scores = rng.choice([scores * 0.3, scores + bias, (bias + scores) / 2, ops.where(shown, scores, -1e30)])
        perm = rng.sample(range(4), 4)
        scores, order = ops.transpose(scores, perm), "".join(order[axis] for axis in perm)
        weights = ops.softmax(scores, order.index(rng.choice("kkkq")))
        if rng.random() < 0.3:
            weights = ops.reshape(ops.transpose(ops.reshape(weights, (4, 2, 2)), (0, 2, 1)), scores.shape)
        return ops.einsum(weights, value, f"{order},{letters('bhkc')}->{letters('bhqc')}")

    return body


@pytest.mark.parametrize("pipeline", ["fuse-attention", "decompose{kinds=einsum},fuse-attention"])
def test_attention_in_any_layout(pipeline):
    rng = random.Random(1)
    shapes = [*[TensorType((2, 2, 2, 2), F32)] * 3, TensorType((2, 1, 2), F32), TensorType((2, 2), BOOL)]
    assert sum("attention" in fused_ops(shapes, random_attention(rng), pipeline) for _ in range(40)) >= 12


def test_a_scale_folds_only_along_the_outputs():
    rng, folded = random.Random(2), 0
    for _ in range(40):

        def body(x):
            y = ops.linear(x, ops.constant(np.arange(16, dtype=np.float32).reshape(4, 4)))
            y = shuffled(refactored(y, rng), rng)
            axis = rng.randrange(y.rank)
            return y * ops.along(ops.constant(np.arange(1, y.shape[axis] + 1, dtype=np.float32)), axis, y.rank)

        folded += "multiply" not in fused_ops([TensorType((4, 4), F32)], body, "fuse-linear")
    assert 5 < folded < 40
