"""Ordinary small JAX programs that fp16 alone gets wrong, each with a maker of inputs.

The graph shows the danger, except where a case is marked `from_data`.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax, nn

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def uniform(*shape):
    return rng.random(shape, np.float32)


def floats(values):
    return np.asarray(values, np.float32)


def with_zero_row(*shape):
    return normal(*shape) * (np.arange(shape[0]) > 0).astype("f4").reshape(-1, *[1] * (len(shape) - 1))


CASES = {}


def case(inputs, from_data=False):
    """The inputs are drawn at once, so that they do not depend on which tests run."""

    def add(function):
        CASES[function.__name__] = function, inputs(), [inputs() for _ in range(4 * from_data)]

    return add


W, W2, BANK = normal(8, 16) / 3, normal(16, 4) / 4, uniform(8, 4)


def mlp(x):
    return nn.relu(x @ W) @ W2


def rms_norm(x):
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)


# Floors and guards


@case(lambda: [with_zero_row(4, 8)])
def log_mel_of_silence(x):
    return jnp.log(jnp.abs(x) @ BANK + 1e-8)


@case(lambda: [with_zero_row(4, 8)])
def floor_before_log10(x):
    return jnp.log10(jnp.maximum((x * x) @ BANK, 1e-10))


@case(lambda: [with_zero_row(4, 8)])
def l2_normalised_zero_row(x):
    y = x @ W
    return y * lax.rsqrt((y * y).sum(-1, keepdims=True) + 1e-12)


@case(lambda: [floats([0, 1, 2]), floats([0, 2, 4])])
def guarded_division(a, b):
    return a / jnp.where(b == 0, 1e-9, b)


@case(lambda: [floats([0.9, 0.99999, 0.2, 1]), floats([1, 1, 0, 1])])
def cross_entropy(p, y):
    p = jnp.clip(p, 1e-7, 1 - 1e-7)
    return -(y * jnp.log(p) + (1 - y) * jnp.log(1 - p))


@case(lambda: [normal(4, 8) * 8])
def log_of_softmax(x):
    return jnp.log(nn.softmax(x @ W))


@case(lambda: [normal(16) * 1e-4, uniform(16) * 1e-8 + 1e-9])
def adam_step(m, v):
    return m / (jnp.sqrt(v) + 1e-8)


@case(lambda: [normal(4, 8) * 1e-4])
def layer_norm_of_tiny_values(x):
    return mlp((x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-12))


# Long sums


@case(lambda: [uniform(3, 320, 320), floats(uniform(1, 320, 320) < 0.9)])
def masked_mean(x, mask):
    return (x * mask).sum((1, 2)) / mask.sum()


@case(lambda: [normal(1, 128256) / 10])
def log_softmax_of_flat_logits(x):
    return nn.log_softmax(x)


@case(lambda: [normal(32000, 8)])
def oscillator_phase(x):
    return jnp.sin(2 * np.pi * jnp.cumsum(nn.sigmoid(x @ W[:, 0]) * 440 / 16000))


# Loops


@case(lambda: [uniform(3000) + 1])
def sum_by_scan(x):
    return lax.scan(lambda total, item: (total + item, None), 0.0, x)[0]


@case(lambda: [uniform(4) + 1])
def slow_decay(x):
    return lax.fori_loop(0, 1000, lambda _, h: h - 1e-4 * h, x)


@case(lambda: [floats([2, 3, 5, 7])])
def steps_to_converge(x):
    """In fp16 it never does; the limit of 50 only keeps this case from hanging."""

    def unfinished(state):
        return (jnp.abs(state[0] ** 2 - x).max() > 1e-5) & (state[1] < 50)

    return lax.while_loop(unfinished, lambda state: ((state[0] + x / state[0]) / 2, state[1] + 1), (x, 0))[1] // 20 + x


# Large constants, offsets and coordinates

MEAN, SPREAD = floats([37.77, -122.42, 5e4, 2020, 0, 0, 0, 0]), floats([0.03, 0.03, 3e4, 3, 1, 1, 1, 1])


@case(lambda: [normal(16, 8) * SPREAD + MEAN])
def raw_features(x):
    return mlp((x - MEAN) / SPREAD)


@case(lambda: [np.arange(4, dtype="i4")])
def log_of_a_table(i):
    return jnp.log(jnp.asarray(floats([8.4e6, 3.9e6, 2.7e6, 5e4]))[i])


@case(lambda: [normal(4, 8)])
def large_output_scale(x):
    return mlp(x) * 5e4 + 5e4


@case(lambda: [normal(4, 8), uniform(4, 16) < 0.5])
def sentinel(x, keep):
    marked = jnp.where(keep, x @ W, -1e9)
    return jnp.where(marked < -1e8, 0.0, marked) @ W2


@case(lambda: [normal(1280), normal(1280, 8)])
def warp_by_flow(row, features):
    at = jnp.clip(jnp.arange(1280.0) + mlp(features)[:, 0], 0, 1278)
    left = jnp.floor(at)
    return row[left.astype("i4")] * (1 - (at - left)) + row[left.astype("i4") + 1] * (at - left)


# Choices


@case(lambda: [uniform(8, 32000) * 0.999999 + 1e-7, normal(8, 32000) * 3])
def gumbel_max(u, logits):
    return jnp.argmax(logits - jnp.log(-jnp.log(u)), -1)


@case(lambda: [floats([[9, 15, 2], [1, 12, 20]])])
def argmax_of_sigmoid(x):
    return jnp.argmax(nn.sigmoid(x), -1)


@case(lambda: [floats([[-12000, -12010, -12020, -15000]]), normal(1, 8)])
def scores_that_are_no_mask(log_likelihood, x):
    return nn.softmax(log_likelihood + nn.log_softmax(mlp(x)))


@case(lambda: [normal(4, 8) * 3, floats([[0] * 16, [1] * 8 + [0] * 8, [1] * 16, [0] * 16])])
def row_that_a_mask_hides_whole(x, shown):
    return nn.softmax(x @ W + (1 - shown) * -1e9)


@case(lambda: [normal(4, 8), floats([[0] * 16, [1] * 8 + [0] * 8, [1] * 16, [0] * 16]) > 0])
def hidden_row_that_becomes_zeros(x, shown):
    return jnp.nan_to_num(nn.softmax(jnp.where(shown, x @ W, -jnp.inf))) @ W2


# Activations that pass 65,504 because of the weights

TABLE, LARGE = normal(1000, 8), normal(8, 8) * 300
TABLE[777] *= 400


@case(lambda: [np.int32([1, 777, 3])])
def one_token_overflows(ids):
    return mlp(rms_norm(jnp.asarray(TABLE)[ids] @ LARGE))


@case(lambda: [normal(4, 8)])
def residual_stream(x):
    for _ in range(3):
        x = x + nn.gelu(rms_norm(x) @ W) @ (W.T * 6e4)
    return rms_norm(x) @ W


@case(lambda: [normal(1024, 64), normal(1024, 64), normal(1024, 64)])
def linear_attention(q, k, v):
    q, k = nn.elu(q) + 1, nn.elu(k) + 1
    return (q @ (k.T @ v)) / (q @ k.sum(0) + 1e-6)[:, None]


# Only the data shows these


@case(lambda: [uniform(4, 8) * 1e6], from_data=True)
def counts(x):
    return mlp(jnp.log1p(x))


@case(lambda: [normal(4, 8) * 0.05 + 300], from_data=True)
def norm_of_values_with_an_offset(x):
    return mlp((x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5))


@case(lambda: [uniform(32, 4) * 600 + floats([0, 0, 600, 600])], from_data=True)
def box_areas(boxes):
    area = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    return area / area.max()


# Inputs whose type or whose first steps show their units


def gram(y):
    return y.T @ y / y.size


@case(lambda: [rng.integers(0, 256, (512, 8), np.uint8)])
def pixels_as_bytes(x):
    return gram(x.astype("f4") @ W)


@case(lambda: [uniform(512, 8) * 255])
def pixels_as_floats(x):
    return gram(nn.relu(x / 255 @ (W * 30)))


@case(lambda: [rng.integers(-32768, 32768, (16, 8), np.int16)])
def pcm_samples(x):
    return mlp(rms_norm(jnp.abs(x.astype("f4") @ W) @ jnp.abs(W.T)))


@case(lambda: [rng.integers(0, 200_000, (4, 8), np.int32)])
def integer_counts(x):
    return rms_norm(x.astype("f4") @ W) @ W2


@case(lambda: [normal(16, 8) * floats([1e5] + [1] * 7)])
def scales_folded_into_the_first_layer(x):
    return nn.relu(x @ (W * floats([1e-5] + [1] * 7)[:, None])) @ W2


@case(lambda: [uniform(16, 3) * floats([20, 10, 60]) + floats([0, 0, 5])])
def camera_projection(points):
    pixels = points @ floats([[1400, 0, 960], [0, 1400, 540], [0, 0, 1]]).T
    return pixels[:, :2] / pixels[:, 2:]


@case(lambda: [normal(4, 8) * 1e-4])
def norm_without_an_epsilon(x):
    y = x @ W
    return y / jnp.sqrt((y * y).mean(-1, keepdims=True)) @ W2


# Spectra, in which a tone leaves most bins nearly empty

ANGLES = 2 * np.pi * np.outer(np.arange(64), np.arange(1, 9)) / 64
COS, SIN = (floats(np.hanning(64)[:, None] * wave(ANGLES)) for wave in (np.cos, np.sin))


def tone(amplitude):
    return floats(amplitude * (np.sin(np.arange(1024) * 2.5) + normal(1024) * 1e-4)).reshape(16, 64)


@case(lambda: [tone(0.3)])
def phase_of_a_tone(x):
    return mlp(jnp.arctan2(x @ SIN, x @ COS))


@case(lambda: [tone(0.3)])
def gain_control_of_a_tone(x):
    energy = ((x @ COS) ** 2 + (x @ SIN) ** 2) @ jnp.abs(W)
    return (energy / (energy.mean(0) + 1e-9)) @ W2
