"""Seeded random programs that strain fp16: floors, long sums, large constants, loops and logarithms between products.

A program is a list of stages. Each is written once for NumPy, which gives the answer, and JAX, which gives the graph.
"""

import random

import jax
import jax.numpy as jnp
import numpy as np

WIDTH = 8
STAGES = []


def stage(weight):
    """Takes the `Program` under construction, and gives a function of an array library and a matrix."""
    return lambda function: STAGES.extend([function] * weight) or function


class Program:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.choice = self.random.choice
        self.kinds = [self.choice(STAGES) for _ in range(self.random.randint(2, 6))]
        self.stages = [kind(self) for kind in self.kinds]
        self.input = self.numbers.standard_normal((self.choice([4, 16, 64]), WIDTH), np.float32)
        self.input[0] *= self.choice([0, 1, 1])

    def matrix(self, rows=WIDTH, columns=WIDTH, scale=1):
        return (self.numbers.standard_normal((rows, columns)) * scale / rows**0.5).astype(np.float32)

    def floor(self):
        return self.choice([1e-5, 1e-6, 1e-8, 1e-10, 1e-12])

    def large(self):
        return self.choice([300.0, 5e3, 5e4, 1e6, 1e9])

    def __call__(self, xp, x):
        for step in self.stages:
            x = step(xp, x)
        return x

    def text(self):
        return jax.export.export(jax.jit(lambda x: self(jnp, x), keep_unused=True))(self.input).mlir_module()

    def answer(self):
        """None if fp32 itself cannot give it, as where a small change of the input makes a large one."""
        with np.errstate(all="ignore"):
            wide, single = self(np, self.input.astype(np.float64)), self(np, self.input)
            nudged = self(np, self.input * (1 + 1e-6 * self.numbers.standard_normal(self.input.shape)))
            error = max(np.linalg.norm(each - wide) for each in (single, nudged))
            return wide if error < 1e-3 * np.linalg.norm(wide) < np.inf else None


def repeat(xp, trips, step, state):
    if xp is jnp:
        return jax.lax.fori_loop(0, trips, lambda _, state: step(state), state)
    for _ in range(trips):
        state = step(state)
    return state


def sigmoid(xp, x):
    return 1 / (1 + xp.exp(-x))


def softmax(xp, x):
    terms = xp.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


@stage(8)
def dense(p):
    weight, bias = p.matrix(scale=p.choice([1, 1, 1, 1, 1e-3, 30, 1e4])), p.matrix(1) * p.choice([0, 1])
    return lambda xp, x: x @ weight + bias


@stage(3)
def activation(p):
    return p.choice(
        [
            lambda xp, x: xp.maximum(x, 0),
            lambda xp, x: xp.tanh(x),
            lambda xp, x: x * sigmoid(xp, x),
            lambda xp, x: xp.logaddexp(x, 0),
            lambda xp, x: xp.exp(xp.minimum(x, 20)),
            softmax,
        ]
    )


@stage(2)
def norm(p):
    floor, centres = p.floor(), p.choice([False, True])

    def apply(xp, x):
        x = x - x.mean(-1, keepdims=True) if centres else x
        return x / xp.sqrt((x * x).mean(-1, keepdims=True) + floor)

    return apply


@stage(1)
def residual(p):
    normalise, up, down = norm(p), p.matrix(), p.matrix(scale=p.choice([1, 1e3, 1e5]))
    return lambda xp, x: x + xp.maximum(normalise(xp, x) @ up, 0) @ down


@stage(2)
def guarded_division(p):
    floor = p.floor()
    return p.choice(
        [
            lambda xp, x: x / xp.maximum(xp.sqrt((x * x).sum(-1, keepdims=True)), floor),
            lambda xp, x: x / (xp.abs(x).sum(-1, keepdims=True) + floor),
            lambda xp, x: x / xp.where((peak := xp.abs(x).max(-1, keepdims=True)) == 0, floor, peak),
        ]
    )


@stage(3)
def logarithm(p):
    floor, bank = p.floor(), np.abs(p.matrix())
    return p.choice(
        [
            lambda xp, x: xp.log(xp.abs(x) @ bank + floor),
            lambda xp, x: xp.log10(xp.maximum((x * x) @ bank, floor)),
            lambda xp, x: xp.log(xp.maximum(x, 0) + floor),
            lambda xp, x: xp.log(softmax(xp, x)),
            lambda xp, x: xp.log(1 - xp.clip(sigmoid(xp, x), 1e-6, 1 - 1e-6)),
            lambda xp, x: xp.log1p(x * x),
        ]
    )


@stage(2)
def long_sum(p):
    count = p.choice([3000, 20000, 100000])
    positions = p.numbers.uniform(0.5, 1.5, count).astype(np.float32)
    return p.choice(
        [
            lambda xp, x: x * (xp.abs(x[:2, :1]) * positions + 1).sum() / count,
            lambda xp, x: x + xp.log(xp.exp(xp.tanh(x[-1, 0]) * positions).sum()),
            lambda xp, x: x * xp.cumsum(sigmoid(xp, x[-1, 0] * positions))[-WIDTH:] / count,
        ]
    )


@stage(3)
def large_constant(p):
    large, weight, kept = p.large(), p.matrix(), p.numbers.random(WIDTH) < 0.7
    kept[0] = True
    return p.choice(
        [
            lambda xp, x: x * large + large,
            lambda xp, x: x / large,
            lambda xp, x: xp.maximum(x * large, 0) @ weight / large,
            lambda xp, x: xp.tanh(xp.maximum(x + min(large, 5e3), 0) - min(large, 5e3)),
            lambda xp, x: softmax(xp, xp.where(kept, x, -large)),
            lambda xp, x: softmax(xp, x + np.where(kept, 0, -large).astype(np.float32)),
            lambda xp, x: xp.where((marked := xp.where(kept, xp.tanh(x), -large)) < -large / 2, 0, marked),
            lambda xp, x: xp.sin(xp.tanh(x) * min(large, 300)),
        ]
    )


@stage(2)
def loop(p):
    trips, weight = p.choice([5, 300, 3000]), p.matrix(scale=0.5)
    return p.choice(
        [
            lambda xp, x: repeat(xp, trips, lambda h: h - h / (10 * trips), x),
            lambda xp, x: repeat(xp, trips, lambda h: h + xp.abs(x), x) / trips,
            lambda xp, x: repeat(xp, min(trips, 20), lambda h: xp.tanh(h @ weight + x), x),
            lambda xp, x: repeat(xp, min(trips, 300), lambda h: h + xp.tanh(h @ weight) / trips, x),
        ]
    )
