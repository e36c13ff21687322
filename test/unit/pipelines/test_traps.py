"""Rewrites that have gone wrong in other compilers. Each graph must give its right value, whatever is run over it."""

import math

import numpy as np
import pytest
from traced import outputs, reread, traced

import irt
from irt import ops
from irt.ir import BOOL, F16, F32, I32
from irt.manager.pipeline import weakest_promise

PIPELINES = ("cleanup", "fuse", "coreml", "ane-friendly", "iree", "xla")
LN3 = math.log(3)


def floats(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int32)


def assert_holds(module, inputs, right, threats):
    """`right` is what `module` gives as it is, after each pipeline, and after each of the passes `threats`."""
    results = []
    for pipeline in ("", *PIPELINES, *threats.split()):
        results.append(result := reread(irt.optimize(module, pipeline)))
        is_lossy = weakest_promise(irt.parse_pipeline(pipeline)) is irt.Promise.LOSSY
        for found, wanted in zip(outputs(result, *inputs), map(np.array, right), strict=True):
            assert found.shape == wanted.shape, pipeline
            tolerance = 0 if wanted.dtype.kind != "f" else 2e-3 if is_lossy or found.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(found.astype(float), wanted, rtol=tolerance, err_msg=pipeline)
    return results


@pytest.fixture(params=("stablehlo", "mil", "linalg"))
def trap(request):
    def run(body, inputs, right, threats, types=None):
        assert_holds(reread(traced(body, *(types or inputs), dialect=request.param)), inputs, right, threats)

    return run


def mil(signature, results, *statements, opset=18):
    return irt.loads(
        f"program(1.3) {{ func main<ios{opset}>({signature}) {{ {' '.join(statements)} }} -> ({results}); }}"
    )


def softmax(x, axis):
    e = ops.exp(x - ops.reduce_max(x, axis))
    return e / ops.reduce_sum(e, axis)


def standardised(x, axes):
    centred = x - ops.reduce_mean(x, axes)
    return centred / ops.sqrt(ops.reduce_mean(centred * centred, axes) + 1e-5)


def test_data_is_not_narrowed(trap):
    def body(data, index, token):
        return ops.gather(data, index), ops.gather(data, ops.constant([0], I32)), ops.squeeze(token, 0)

    trap(body, [ints([70000, 1]), ints([0]), ints([[50256]])], [[70000], [70000], [50256]], "int16-gather")


@pytest.mark.parametrize(("rows", "row"), [(40000, 39000), (50257, 47986), (65536, 65535), (70000, 69999)])
def test_indices_are_not_narrowed_without_proof(trap, rows, row):
    def body(table, any_size, index):
        return ops.gather(table, index), ops.gather_nd(table, ops.reshape(index, (1, 1))), ops.gather(any_size, index)

    table = np.arange(rows, dtype=np.int32)
    trap(body, [table, table, ints([row])], [[row]] * 3, "int16-gather", [table, "?xi32", "1xi32"])


@pytest.mark.parametrize("dialect", ["stablehlo", "mil"])  # linalg has no top-k, only a sort.
def test_positions_are_not_narrowed_without_proof(dialect):
    scores = np.zeros(100000, np.float32)
    scores[99999] = 1
    module = reread(traced(lambda x: (ops.top_k(x, 1)[1], ops.argmax(x, 0)), scores, dialect=dialect))
    assert_holds(module, [scores], [[99999], [99999]], "int16-gather")


def test_one_gather_does_not_choose_the_type_of_the_next(trap):
    def body(first, second, index):
        places = ops.constant([1, 0], I32)
        return ops.gather(first, places), ops.gather(second, places), ops.gather(second, index, bounds="wrap")

    trap(body, [ints([3, 4]), ints([5, -21]), ints([-1])], [[4, 3], [-21, 5], [-21]], "int16-gather")


def test_a_negative_index_wraps_by_its_own_axis(trap):
    inputs = [floats(range(10)).reshape(2, 5), ints([[-1], [-1]])]
    trap(lambda x, at: ops.gather_nd(x, at, 1, "wrap"), inputs, [[4, 9]], "int16-gather fold-ranges")


@pytest.mark.parametrize("target", [None, 18])
def test_a_negative_index_wraps_in_an_opset_that_does_so_itself(target):
    gather = "tensor<fp32, [2]> y = gather_nd(batch_dims = int32(1), indices = at, x = x);"
    module = mil("tensor<fp32, [2, 5]> x, tensor<int32, [2, 1]> at", "y", gather, opset=16)
    module = irt.optimize(module, "convert{to=mil}", deployment_target=target)
    assert_holds(module, [floats(range(10)).reshape(2, 5), ints([[-1], [-1]])], [[4, 9]], "int16-gather")


def test_softmax_keeps_its_axis(trap):
    trap(lambda x: softmax(x, 0), [floats([[0, 0], [LN3, LN3]])], [[[0.25, 0.25], [0.75, 0.75]]], "fuse-softmax")


def test_an_intermediate_that_is_returned_survives(trap):
    def body(x, scores):
        s, e = ops.sigmoid(x * 1.702), ops.exp(scores)
        return x * s, s, e / ops.reduce_sum(e, 0), e

    inputs = [floats([0, LN3 / 1.702]), floats([0, LN3])]
    right = [[0, 0.75 * LN3 / 1.702], [0.5, 0.75], [0.25, 0.75], [1.0, 3.0]]
    trap(body, inputs, right, "fuse-gelu fuse-activations fuse-softmax")


@pytest.mark.parametrize("dtype", [F32, F16])
def test_a_select_mask_is_not_an_additive_mask(trap, dtype):
    def body(query, key, value, keep):
        scores = ops.cast(ops.matmul(query, key, transpose_b=True), F32)
        return ops.cast(softmax(ops.where(ops.not_equal(keep, 0), scores, -1e4), -1), dtype) @ value

    inputs = [np.array([[each]], dtype.numpy) for each in ([[1], [1]], [[0], [LN3]], np.eye(2))]
    right = [[[[[0.5, 0.5], [0.25, 0.75]]]]]
    trap(body, [*inputs, ints([[0, 0], [1, 1]])], right, "fuse-masks fuse-softmax,fuse-attention")


def test_a_finite_constant_stays_finite(trap):
    lowest = float(np.finfo(np.float32).min)
    trap(lambda x: softmax(x + lowest, 1), [floats([[0, 0]])], [[[0.5, 0.5]]], "convert{to=mil},to-fp16")


@pytest.mark.parametrize(
    ("shape", "axes", "gamma"),
    [((1, 2, 5), -1, [2]), ((1, 3, 3, 5), (2, 3), [[1], [2], [3]])],
    ids=["one", "by-height"],
)
def test_gamma_is_checked_by_its_shape(trap, shape, axes, gamma):
    x = np.broadcast_to(floats([1, 2, 3, 4, 5]), shape)
    right = np.broadcast_to(np.array([-2, -1, 0, 1, 2]) / math.sqrt(2) * gamma, shape)
    trap(lambda x: standardised(x, axes) * ops.constant(gamma, F32), [x], [right], "fuse-layer-norm fuse-group-norm")


def test_an_epsilon_is_not_zero(trap):
    trap(lambda x: standardised(x, 1), [np.full((1, 4), 3, np.float16)], [[[0.0] * 4]], "canonicalize fuse-layer-norm")


def test_both_operands_turn_with_a_transpose(trap):
    def body(x):
        return ops.transpose(ops.transpose(x, (1, 0)) ** ops.constant([1, 2], F32), (1, 0))

    trap(body, [floats([[2, 3], [4, 5]])], [[[2.0, 3.0], [16.0, 25.0]]], "sink-transposes")


def test_a_permutation_is_not_its_inverse(trap):
    def body(x):
        return ops.transpose(ops.reduce_window(x, "add", (1, 1, 4)), (2, 0, 1))

    right = [[[[6.0, 22.0, 38.0], [54.0, 70.0, 86.0]]]]
    trap(body, [floats(range(24)).reshape(2, 3, 4)], right, "sink-transposes channels-first")


def test_a_permutation_is_not_told_by_sizes(trap):
    def body(x):
        return ops.squeeze(ops.reduce_sum(ops.transpose(x, (1, 0, 2)), 2), 2)

    trap(body, [floats(range(12)).reshape(2, 2, 3)], [[[3.0, 21.0], [12.0, 30.0]]], "sink-transposes canonicalize")


def test_a_relative_shape_stays_with_its_operand():
    module = mil(
        "tensor<fp32, [2, 6]> x",
        "z",
        "tensor<fp32, [3, 4]> y = reshape(shape = tensor<int32, [2]>([3, 4]), x = x);",
        "tensor<fp32, [3, 4]> z = reshape(shape = tensor<int32, [2]>([0, -1]), x = y);",
    )
    right = [[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]]
    assert_holds(module, [floats(range(12)).reshape(2, 6)], right, "sink-reshapes canonicalize")


def test_two_dynamic_sizes_in_one_reshape_group(trap):
    def body(table, at, updates):
        return ops.scatter_nd(table, at, ops.reshape(updates + 1, (-1, 4)) * 2, "add")

    inputs = [np.zeros((2, 4), np.float32), ints([[0], [1], [1], [1], [0], [1]]), np.ones((2, 3, 4), np.float32)]
    trap(body, inputs, [[[8.0] * 4, [16.0] * 4]], "sink-reshapes", ["2x4xf32", "?x1xi32", "?x?x4xf32"])


def test_multiplying_by_zero_keeps_a_nan(trap):
    def body(x, flags):
        return x * ops.cast(ops.not_equal(flags, 0), F32), x * ops.cast(ops.constant(False), F32)

    inputs = [floats([np.nan, np.inf, 1]), ints([0, 0, 0])]
    trap(body, inputs, [[np.nan, np.nan, 0]] * 2, "canonicalize fold-ranges simplify-guards")


def test_an_identity_holds_only_for_its_own_type(trap):
    inputs = [floats([2.5, -2.5]), ints([6, 7])]
    trap(lambda x, n: (ops.floor_divide(x, 1), n & 1), inputs, [[2.0, -3.0], [0, 1]], "canonicalize fold-ranges")


def test_a_lossy_cast_stays_in_its_chain(trap):
    def body(x, fine):
        whole = ops.cast(x, I32)
        return ops.cast(whole, BOOL), x - ops.cast(whole, F32), ops.cast(ops.cast(fine, F16), F32)

    right = [[False, True], [0.5, -0.25], [2048.0]]
    trap(body, [floats([0.5, -1.25]), floats([2049])], right, "canonicalize fold-ranges")


def test_operands_keep_their_order_when_folded_into_weights(trap):
    def body(x, image):
        fours = ops.conv(image, ops.constant(np.full((2, 1, 1, 1), 2), F32))
        difference = ops.constant([10, 20], F32) - x @ ops.constant(np.eye(2), F32)
        return difference, ops.constant([[[2]], [[8]]], F32) / fours

    right = [[[9.0, 18.0]], [[[[0.5]], [[2.0]]]]]
    trap(body, [floats([[1, 2]]), floats([[[[2]]]])], right, "fuse-linear fuse-conv")


def test_a_crop_is_not_padding(trap):
    def body(x):
        return ops.conv(ops.pad(x, 0, (0, 0, -1, -1), (0, 0, -1, -1)), ops.constant([[[[2]]]], F32))

    trap(body, [floats(range(16)).reshape(1, 1, 4, 4)], [[[[[10.0, 12.0], [18.0, 20.0]]]]], "fuse-conv")


def test_one_value_may_be_returned_twice(trap):
    def body(x):
        constant = ops.constant([1, 2], F32)
        return ops.relu(x), ops.relu(x), constant, constant, x

    trap(body, [floats([-1, 2])], [[0, 2], [0, 2], [1, 2], [1, 2], [-1, 2]], "cse canonicalize")


def test_outputs_keep_their_names():
    module = mil(
        "tensor<fp32, [2]> x",
        "y, z",
        "tensor<fp32, [2]> t = relu(x = x);",
        "tensor<fp32, [2]> y = identity(x = t);",
        "tensor<fp32, [2]> z = relu(x = x);",
    )
    for result in assert_holds(module, [floats([-1, 2])], [[0, 2], [0, 2]], "cse canonicalize"):
        assert (result.main.input_names, result.main.output_names) == (["x"], ["y", "z"])


def test_reads_around_a_write_differ():
    module = mil(
        "state<tensor<fp16, [2]>> cache, tensor<fp16, [2]> x",
        "y",
        "tensor<fp16, [2]> old = read_state(input = cache);",
        "write_state(data = x, input = cache);",
        "tensor<fp16, [2]> new = read_state(input = cache);",
        "tensor<fp16, [2]> y = add(x = old, y = new);",
    )
    inputs = [np.array([1, 2], np.float16), np.array([10, 20], np.float16)]
    assert_holds(module, inputs, [[11, 22], [10, 20]], "cse dce group-by-device")
