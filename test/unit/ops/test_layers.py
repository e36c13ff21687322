"""Resizing, sampling, recurrent layers and quantising, against values that PyTorch 2.13 gave, JAX, SciPy and NumPy."""

import itertools

import numpy as np
import pytest
from mil_conversion import converted, floats, run, weight
from traced import traced

from irt import Value, manager, ops, targets
from irt.errors import InvalidOp
from irt.ir import DTYPES, F16, F32, I8, I32, U8, TensorType
from irt.shapes import symbolic

ROW = np.float32([[1, 4, -2, 8, 3]])
IMAGE = np.float32([[[[1, 4, -2, 8], [3, 0, 5, 7]]]])
GRID = np.float32([[[[0, 0], [-1.5, 0.5], [0.4, -1.2], [1.5, 2], [-0.5, -0.5]]]])
STEPS = weight(5, 1, 3).weight.array()


def resized(expected, *options):
    return lambda x: ops.resize(x, (x.shape[0], len(expected)), *options), [ROW], expected


def sampled(expected, method, padding, align_corners):
    options = {"method": method, "padding": padding, "align_corners": align_corners}
    return lambda x, grid: ops.grid_sample(x, grid, **options), [IMAGE, GRID], expected


def recurrent(expected, layer, widths, rows, **options):
    """PyTorch's layer with `weight` for every parameter and first state."""

    def call(x):
        states = [ops.broadcast_to(weight(1, width), (x.shape[1], width)) for width in widths]
        biases = [weight(rows)] * 2 if layer is ops.gru else [weight(rows) * 2]
        more = [ops.full([9], 0, F32), weight(2, 3)] if len(set(widths)) > 1 else []  # No peephole, and a projection.
        return layer(x, *states, weight(rows, 3), weight(rows, 2), *biases, *more, **options)[0]

    return call, [STEPS], expected


PYTORCH = {
    "nearest": resized([1, 1, 4, -2, -2, 8, 3], None, "nearest", "asymmetric"),
    "nearest-exact": resized([1, 4, 4, -2, 8, 8, 3], None, "nearest"),
    "nearest by 1.7": resized([1, 1, 4, 4, -2, -2, 8, 3], (0, 1.7), "nearest", "asymmetric"),
    "linear by 1.5": resized([1, 2.5, 3, -1, 3, 7.1667, 3.8333], (0, 1.5)),
    "linear, aligned": resized([1, 2, 4.6667, 3], None, "linear", "align_corners"),
    "cubic": resized([0.7638, 3.3703, 2.3076, -2, 5.6458, 6.9504, 2.6064], None, "cubic"),
    "cubic, aligned": resized([1, 1.8889, 5.0741, 3], None, "cubic", "align_corners"),
    "antialiased by 0.7": resized([2.2276, 0.5945, 5.499], (0, 0.7), "cubic", "half_pixel", True),
    "sample nearest": sampled([-2, 0, 0, 0, 1], "nearest_even", "constant", False),
    "sample nearest, mirrored": sampled([-2, 3, -2, -2, 1], "nearest_even", "symmetric", False),
    "sample cubic": sampled([1.4102, -0.2812, -0.139, 0.0615, 3.1562], "cubic", "constant", False),
    "sample cubic, border": sampled([1.1875, 2.6046, -1.9705, 6.9502, 3.092], "cubic", "border", True),
    "sample cubic, mirrored": sampled([1.1875, 0.8187, -1.2822, 3.0176, 3.2867], "cubic", "reflection", True),
    "lstm": recurrent(
        [-0.0422, -0.2014, -0.212, 0.5132, -0.7466, -0.2388, -0.2131, 0.6191, -0.8239, -0.2136], ops.lstm, [2, 2], 8
    ),
    "lstm, projected": recurrent(
        [0.3793, -0.3637, 0.1995, -0.1902, 0.2418, -0.2597, 0.1875, -0.204, 0.2577, -0.2759],
        *(ops.lstm, [2, 3], 12),
    ),
    "gru": recurrent(
        [0.3698, -0.6324, -0.7327, 0.1248, -0.7222, -0.8783, -0.8799, 0.5678, -0.8679, -0.8713], ops.gru, [2], 6
    ),
    "rnn": recurrent(
        [4.7726, 0, 4.1508, 4.0625, 10.3803, 0, 8.9749, 4.804, 14.9494, 0], ops.rnn, [2], 2, activation="relu"
    ),
}
ARRAYS = [ROW, IMAGE, GRID, STEPS]


def flexible(array):
    """With symbolic sizes on all axes but that of the features or coordinates."""
    fixed = array.ndim - 1 if array is GRID or array is STEPS else None
    return TensorType(tuple(n if axis == fixed else symbolic(low=1) for axis, n in enumerate(array.shape)), F32)


@pytest.mark.parametrize("is_flexible", [False, True])
@pytest.mark.parametrize("route", ["numpy", "xla", "iree", 15, 18])
def test_each_op_gives_what_pytorch_does(route, is_flexible):
    def every_case(*inputs):
        named = {id(array): x for array, x in zip(ARRAYS, inputs)}
        return [call(*(named[id(array)] for array in arrays)) for call, arrays, _ in PYTORCH.values()]

    module = traced(every_case, *(map(flexible, ARRAYS) if is_flexible else ARRAYS))
    if isinstance(route, int):
        outputs = run(converted(module, route), ARRAYS)
    else:
        module = module if route == "numpy" else manager.written(module, "stablehlo")
        outputs = targets.run(module, {f"arg{i}": array for i, array in enumerate(ARRAYS)}, route).values()
    for found, (name, (*_, expected)) in zip(outputs, PYTORCH.items(), strict=True):
        np.testing.assert_allclose(found.ravel(), expected, atol=1e-4, err_msg=name)


def computed(function, *arrays):
    return run(traced(function, *arrays), arrays)


@pytest.mark.parametrize(("method", "antialias"), [("linear", False), ("linear", True), ("cubic", True)])
def test_any_axes_are_resized_as_in_jax(method, antialias):
    import jax

    x = floats(9, 2, 14, 3)
    for shape in [(4, 2, 3, 3), (20, 2, 14, 1), (9, 5, 31, 2)]:
        (found,) = computed(lambda x, shape=shape: ops.resize(x, shape, method=method, antialias=antialias), x)
        np.testing.assert_allclose(found, jax.image.resize(x, shape, method, antialias), atol=1e-5)


@pytest.mark.parametrize(
    ("padding", "mode"),
    [("constant", "grid-constant"), ("border", "nearest"), ("reflection", "mirror"), ("symmetric", "reflect")],
)
def test_a_volume_is_sampled_as_in_scipy(padding, mode):
    from scipy.ndimage import map_coordinates

    x, grid, images = floats(2, 1, 3, 4, 5), floats(3, 20, 3) * 4, np.int32([1, 0, 1])
    (found,) = computed(
        lambda *xs: ops.grid_sample(*xs, padding=padding, fill=7, coordinates="pixels"), x, grid, images
    )
    for own, points, image in zip(found, grid, images):
        expected = map_coordinates(x[image, 0], points.T[::-1], order=1, mode=mode, cval=7)
        np.testing.assert_allclose(own[0], expected, atol=1e-5)


def steps_of(x):
    return [op.name for op in ops.decomposition_block(x.op) if op.name not in ("constant", "return")]


def test_decompositions_are_lean():
    x, n = Value(TensorType((2, 2000), F32)), symbolic("n", 1)
    assert sorted(steps_of(ops.resize(x, (2, 3000)))) == ["add", "gather", "gather", "multiply", "multiply"]
    repeated = ops.resize(Value(TensorType((2, n), F16)), (2, 3 * n), method="nearest")
    assert steps_of(repeated) == ["reshape", "broadcast_to", "reshape"]


@pytest.mark.parametrize("length", [3, 6])
def test_a_reversed_layer_is_the_layer_between_flips(length):
    def both(x, h):
        layer = weight(6, 3), weight(6, 2)
        rows, last = ops.gru(ops.flip(x, 0), h, *layer)
        only = ops.gru(x, h, *layer, reverse=True, sequence=False)[0]
        return [*ops.gru(x, h, *layer, reverse=True), only, ops.flip(rows, 0), last, ops.expand_dims(last, 0)]

    found = computed(both, floats(length, 2, 3), floats(2, 2))
    for a, b in zip(found[:3], found[3:]):
        np.testing.assert_allclose(a, b, atol=1e-6, strict=True)


@pytest.mark.parametrize("length", [2, 100])
def test_a_layer_costs_the_same_at_each_step(length):
    x, h = Value(TensorType((length, 3, 16), F32)), Value(TensorType((3, 8), F32))
    products, sums_and_tanh = 2 * 8 * (16 + 8), 2 * 8
    assert ops.flops(ops.rnn(x, h, weight(8, 16), weight(8, 8))[0].op) == length * 3 * (products + sums_and_tanh)


def spread(part, shape):
    part = np.reshape(part, (1,) * (len(shape) - np.ndim(part)) + np.shape(part))
    return np.kron(part, np.ones([size // count for size, count in zip(shape, part.shape)], part.dtype))


@pytest.mark.parametrize("dtype", [I8, U8, DTYPES["i4"]])
def test_quantising_by_tensor_axis_and_block(dtype):
    def there_and_back(x, *parts):
        steps = ops.quantize(x, *parts, dtype=dtype)
        return [steps, ops.dequantize(steps, *parts)]

    rng, x = np.random.default_rng(0), floats(4, 6) * 20
    for scales, zeros in itertools.product([(), (6,), (4, 1), (2, 3)], [(), (4, 2)]):
        scale, zero = np.float32(rng.uniform(0.1, 2, scales)), rng.integers(0, 7, zeros)
        steps, back = computed(there_and_back, x, scale, zero)
        scale, zero = spread(scale, x.shape), spread(zero, x.shape)
        np.testing.assert_array_equal(steps, np.clip(np.rint(x / scale) + zero, *dtype.limits))
        np.testing.assert_allclose(back, (steps - zero) * scale, rtol=1e-6)


@pytest.mark.parametrize(
    ("route", "backend"), [("stablehlo", "xla"), ("stablehlo", "iree"), ("linalg", "numpy"), ("mil", "numpy")]
)
def test_values_are_quantised_and_looked_up_at_run_time(route, backend):
    def function(x):
        steps = ops.quantize(x, ops.constant(0.5, F32), ops.constant(3, U8), dtype=U8)
        table = ops.constant(np.arange(256)[:, None] * 2, F32)
        return [ops.dequantize(steps, ops.constant(0.5, F32), ops.constant(3, U8)), ops.palette_lookup(steps, table)]

    x = np.float32([-9, 0.25, 0.75, 1.1, 999])
    back, found = targets.run(manager.written(traced(function, x), route), {"arg0": x}, backend).values()
    assert (back.tolist(), found.tolist()) == ([-1.5, 0, 1, 1, 126], [0, 6, 10, 10, 510])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: ops.resize(x, (4, 4)), "a size and a scale for each axis"),
        (lambda x: ops.resize(x, (5, 1, 0)), "cannot be resized to 0"),
        (lambda x: ops.resize(x, x.shape, method="bilinear"), "one of .*'linear'.*, not 'bilinear'"),
        (lambda x: ops.grid_sample(x, x), "a coordinate for each spatial axis"),
        (lambda x: ops.rnn(x, weight(2, 2), weight(2, 3), weight(2, 2)), "must be equal"),
        (lambda x: ops.gru(x, weight(1, 2), weight(7, 3), weight(7, 2)), "does not split into 3 gates"),
        (lambda x: ops.dequantize(x, weight(2, 1, 1)), "does not split"),
        (lambda x: ops.dequantize(ops.cast(x, I32), 0.5), "tensor of floats"),
        (lambda x: ops.palette_lookup(x, weight(4, 1)), "needs integers"),
    ],
)
def test_operands_that_do_not_fit_are_refused(build, cause):
    with pytest.raises(InvalidOp, match=cause):
        build(Value(TensorType(STEPS.shape, F32)))
