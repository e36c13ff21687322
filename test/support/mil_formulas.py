"""What MIL's ops compute, as plain loops written from Apple's op documentation."""

import itertools
import math

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def standardised(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def attention(q, k, v, added=0):
    weights = np.exp(q @ k.mT / math.sqrt(q.shape[-1]) + added)
    return weights / weights.sum(-1, keepdims=True) @ v


def local_response_norm(x, size, alpha, beta, k):
    sums = [(x[:, max(c - size // 2, 0) : c + (size + 1) // 2] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (k + alpha / size * np.stack(sums, 1)) ** beta


def _links(small, large, window, strides, dilations, before):
    """Each position of a convolution's small side, an offset in the kernel, and the position on the large side."""
    for position, offset in itertools.product(np.ndindex(*small), np.ndindex(*window)):
        far = np.multiply(position, strides) + np.multiply(offset, dilations) - before
        if np.all((far >= 0) & (far < large)):
            yield position, offset, tuple(far)


def conv(x, w, space, strides=1, dilations=1, before=0, groups=1):
    parts = []
    for image, kernel in zip(np.split(x, groups, 1), np.split(w, groups)):
        parts.append(out := np.zeros((len(x), len(kernel), *space), x.dtype))
        for at, offset, source in _links(space, x.shape[2:], w.shape[2:], strides, dilations, before):
            out[:, :, *at] += image[:, :, *source] @ kernel[:, :, *offset].T
    return np.concatenate(parts, 1)


def conv_transpose(x, w, space, strides=1, dilations=1, before=0, groups=1):
    parts = []
    for image, kernel in zip(np.split(x, groups, 1), np.split(w, groups)):
        parts.append(out := np.zeros((len(x), w.shape[1], *space), x.dtype))
        for at, offset, target in _links(x.shape[2:], space, w.shape[2:], strides, dilations, before):
            out[:, :, *target] += image[:, :, *at] @ kernel[:, :, *offset]
    return np.concatenate(parts, 1)


def pool(combine, x, space, window, strides, before=(0, 0)):
    """`combine` of the part of each window that lies within `x`."""
    out = np.zeros((*x.shape[:2], *space), x.dtype)
    for at in np.ndindex(*space):
        starts = np.multiply(at, strides) - before
        part = x[:, :, *(slice(max(start, 0), start + size) for start, size in zip(starts, window))]
        out[:, :, *at] = combine(part, (2, 3))
    return out


def scattered(data, positions, updates, combine):
    out = data.copy()
    for position, update in zip(positions, updates):
        out[position] = combine(out[position], update)
    return out


def assigned(x, index, update):
    return scattered(x, [index], [update], lambda old, new: new)


def interpolated(x, rows, columns):
    """`x` at each pair of a row and a column, linearly, with its edges extended."""
    for axis, points in ((-2, rows), (-1, columns)):
        x = np.apply_along_axis(lambda line, at=points: np.interp(at, np.arange(len(line)), line), axis, x)
    return x.astype(np.float32)


def resampled(x, rows, columns, mode, **padding):
    """Each image at its own grid of positions, in pixels, after `np.pad` has extended it."""
    margin, out = 12, np.zeros((*x.shape[:2], *rows.shape[1:]), np.float32)
    padded = np.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)], mode, **padding)
    for n, i, j in np.ndindex(*rows.shape):
        out[n, :, i, j] = interpolated(padded[n], [rows[n, i, j] + margin], [columns[n, i, j] + margin]).ravel()
    return out


def blocks(x, axis, size):
    """Every `size`-th row and column of `x`, from each offset in turn, joined along `axis`."""
    return np.concatenate([x[..., i::size, j::size] for i, j in np.ndindex(size, size)], axis)


def recurrent(cell, x, *state, sequence=True):
    rows = []
    for step in x:
        state = cell(step, *state)
        rows.append(state[0])
    return [np.stack(rows if sequence else rows[-1:]), *state]


def lstm_cell(ih, hh, bias=0, peephole=None, clip=np.inf, gate=sigmoid):
    p_i, p_f, p_o = (0, 0, 0) if peephole is None else np.split(peephole, 3)

    def cell(x, h, c):
        i, f, o, z = np.split(x @ ih.T + h @ hh.T + bias, 4, 1)
        c = np.clip(gate(f + p_f * c) * c + gate(i + p_i * c) * np.tanh(z), -clip, clip)
        return gate(o + p_o * c) * np.tanh(c), c

    return cell


def bidirectional_lstm(forward, backward, x, h, c):
    ahead = recurrent(forward, x, np.hsplit(h, 2)[0], np.hsplit(c, 2)[0])
    rows, *state = recurrent(backward, x[::-1], np.hsplit(h, 2)[1], np.hsplit(c, 2)[1])
    return [np.concatenate(pair, -1) for pair in zip(ahead, [rows[::-1], *state])]


def gru_cell(ih, hh, bias, input_bias=0, reset_after=False):
    (w_r, w_o, w_z), (b_r, b_o, b_z) = np.split(hh, 3), np.split(bias, 3)

    def cell(x, h):
        x_r, x_o, x_z = np.split(x @ ih.T + input_bias, 3, 1)
        r, z = sigmoid(x_r + h @ w_r.T + b_r), sigmoid(x_z + h @ w_z.T + b_z)
        o = np.tanh(x_o + (r * (h @ w_o.T + b_o) if reset_after else (r * h) @ w_o.T + b_o))
        return ((1 - z) * o + z * h,)

    return cell
