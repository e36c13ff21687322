"""An interpreted loop skips work that it need not repeat, and changes no array that another op reads."""

from collections import Counter

import numpy as np
from traced import traced

from irt import ops
from irt.ir import I32
from irt.targets.numpy import Interpreter

X = np.arange(5, dtype=np.float32)


def filled(x, buffer):
    def body(i, rows):
        return [i + 1, ops.dynamic_update_slice(rows, ops.dynamic_slice(ops.exp(x), i, sizes=(1,)), i)]

    return ops.while_loop(ops.constant(0, I32), buffer, condition=lambda i, rows: [ops.less(i, 5)], body=body)[1]


def run(body):
    counts, buffer = Counter(), np.zeros(5, np.float32)

    def evaluate(op, arrays):
        counts[op.name] += 1
        return ops.evaluate(op, arrays)

    outputs = Interpreter(traced(body, X, buffer).main, evaluate=evaluate, shortcuts=True).stage([X, buffer])()
    assert not buffer.any()
    return outputs, counts


def test_an_invariant_is_computed_once_and_an_output_copied_once():
    (output,), counts = run(filled)
    np.testing.assert_array_equal(output, np.exp(X))
    assert counts["exp"] == counts["dynamic_update_slice"] == 1


def test_a_state_that_is_read_again_is_still_copied():
    def lagging(x, buffer):
        def body(i, rows, earlier):
            return [i + 1, ops.dynamic_update_slice(rows, ops.dynamic_slice(x, i, sizes=(1,)), i), rows]

        start = ops.constant(0, I32)
        return ops.while_loop(start, buffer, buffer, condition=lambda i, *_: [ops.less(i, 5)], body=body)[1:]

    (last, earlier), _ = run(lagging)
    assert (last.tolist(), earlier.tolist()) == ([0, 1, 2, 3, 4], [0, 1, 2, 3, 0])


def test_an_inner_loop_starts_afresh_in_each_turn_of_the_outer():
    def nested(x, buffer):
        def body(i, rows, earlier):
            return [i + 1, filled(x - ops.cast(i, x.dtype), rows), rows]

        start = ops.constant(0, I32)
        return ops.while_loop(start, buffer, buffer, condition=lambda i, *_: [ops.less(i, 2)], body=body)[1:]

    (last, earlier), _ = run(nested)
    np.testing.assert_array_equal([last, earlier], [np.exp(X - 1), np.exp(X)])
