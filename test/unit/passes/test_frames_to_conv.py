"""Products with frames, spelt in many ways, against the same in NumPy."""

import random

import numpy as np
from traced import outputs, traced

import irt
from irt import ops
from irt.ir import F32, I32


def framed(rng, x, axis, positions, gap):
    """`x` at `positions` along `axis`, by a gather or by slices."""
    if rng.random() < 0.5:
        return ops.gather(x, ops.constant(positions, I32), axis, bounds="clamp")
    frames = (ops.slice_axis(x, axis, int(row[0]), int(row[-1]) + 1, gap) for row in positions)
    return ops.concat(*(ops.expand_dims(frame, axis) for frame in frames), axis=axis)


def check_one(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    start, hop, gap, count, taps = (rng.randint(*span) for span in [(0, 2), (1, 5), (1, 2), (3, 5), (2, 6)])
    positions = start + hop * np.arange(count)[:, None] + gap * np.arange(taps)
    positions[-1] += (is_uneven := rng.random() < 0.2)
    axis, shape = rng.randrange(3), [2, 3]
    shape.insert(axis, int(positions.max()) + rng.randint(1, 7))
    letters = ["b", "c"]
    letters[axis:axis] = "ft"
    perm, summed, zeros = rng.sample(range(4), 4), rng.choice(["t", "t", "ct", "tc"]), rng.choice([0, 0, 2])
    window = numbers.standard_normal([taps if letter == "t" else 1 for letter in letters])
    amounts = [zeros * (letter == "t") for letter in letters]
    weight = numbers.standard_normal([*(3 if letter == "c" else taps + 2 * zeros for letter in summed), 5])
    kept = [letter for letter in "bcfo" if letter not in summed]
    equation = f"{''.join(letters[i] for i in perm)},{summed}o->{''.join(rng.sample(kept, len(kept)))}"

    def model(x):
        frames = ops.pad(framed(rng, x, axis, positions, gap) * ops.constant(window, F32), 0, amounts, amounts)
        return ops.einsum(ops.transpose(frames, perm), ops.constant(weight, F32), equation)

    x = numbers.standard_normal(shape, np.float32)
    frames = np.pad(x.take(positions, axis) * window, [(n, n) for n in amounts])
    module = irt.optimize(traced(model, x), "frames-to-conv")
    assert ("convolution" in str(module)) != is_uneven, seed
    expected = np.einsum(equation, frames.transpose(perm), weight)
    np.testing.assert_allclose(outputs(module, x)[0], expected, atol=1e-4, err_msg=str(seed))


def test_evenly_spaced_frames_become_a_convolution_and_others_stay():
    for seed in range(80):
        check_one(seed)
