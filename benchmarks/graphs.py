"""Generated StableHLO of any size: a transformer, and the shapes that make rewriters quadratic or recursive."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

WIDTH = 8
ROWS = f"tensor<4x{WIDTH}xf32>"


class Body:
    """The text of a function, an op at a time. Its argument is `%x`."""

    def __init__(self, type: str = ROWS) -> None:
        self.type = type
        self.lines: list[str] = []
        self.random = np.random.default_rng(0)

    def op(self, text: str, types: str = "") -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name} = {text} : {types or self.type}")
        return name

    def apply(self, op: str, *operands: str, type: str = "") -> str:
        return self.op(f"stablehlo.{op} {', '.join(operands)}", type)

    def scalar(self, number: float) -> str:
        return self.op(f"stablehlo.constant dense<{number}>")

    def weight(self, rows: int) -> str:
        values = self.random.standard_normal(rows * WIDTH, np.float32) / np.float32(WIDTH)
        return self.op(f'stablehlo.constant dense<"0x{values.tobytes().hex()}">', f"tensor<{rows}x{WIDTH}xf32>")

    def dot(self, a: str, b: str, b_type: str, axis: int = 0, a_type: str = ROWS, result: str = ROWS) -> str:
        text = f"stablehlo.dot_general {a}, {b}, contracting_dims = [1] x [{axis}]"
        return self.op(text, f"({a_type}, {b_type}) -> {result}")

    def linear(self, x: str) -> str:
        return self.dot(x, self.weight(WIDTH), f"tensor<{WIDTH}x{WIDTH}xf32>")

    def along_rows(self, op: str, start: str, x: str, type: str = ROWS) -> str:
        start = self.op(f"stablehlo.constant dense<{start}>", "tensor<f32>")
        text = f"stablehlo.reduce({x} init: {start}) applies stablehlo.{op} across dimensions = [1]"
        reduced = self.op(text, f"({type}, tensor<f32>) -> tensor<4xf32>")
        return self.op(f"stablehlo.broadcast_in_dim {reduced}, dims = [0]", f"(tensor<4xf32>) -> {type}")

    def call(self, callee: str, x: str) -> str:
        return self.op(f"call @{callee}({x})", f"({self.type}) -> {self.type}")

    def function(self, results: Sequence[str], type: str = "", name: str = "main", takes: str = "") -> str:
        types = ", ".join([type or self.type] * len(results))
        head = f"func.func {'public' if name == 'main' else 'private'} @{name}(%x: {takes or self.type}) -> ({types})"
        return "\n".join([f"{head} {{", *self.lines, f"  return {', '.join(results)} : {types}", "}\n"])


def transformer(layers: int) -> str:
    """Attention, a gated unit and two layer norms in each layer, unfused: 53 ops."""
    body, x, square = Body(), "%x", "tensor<4x4xf32>"

    def mean(x: str) -> str:
        return body.apply("divide", body.along_rows("add", "0.0", x), body.scalar(float(WIDTH)))

    def norm(x: str) -> str:
        x = body.apply("subtract", x, mean(x))
        variance = body.apply("add", mean(body.apply("multiply", x, x)), body.scalar(0.001))
        return body.apply("multiply", x, body.apply("rsqrt", variance))

    def attention(x: str) -> str:
        scores = body.dot(body.linear(x), body.linear(x), ROWS, axis=1, result=square)
        scores = body.apply("subtract", scores, body.along_rows("maximum", "0xFF800000", scores, square), type=square)
        shares = body.apply("exponential", scores, type=square)
        shares = body.apply("divide", shares, body.along_rows("add", "0.0", shares, square), type=square)
        return body.dot(shares, x, ROWS, a_type=square)

    for _ in range(layers):
        x = norm(body.apply("add", x, attention(x)))
        gate = body.linear(x)
        x = norm(body.apply("add", x, body.apply("multiply", gate, body.apply("logistic", gate))))
    return body.function([x])


def chain(length: int, move: str = "reshape", element: str = "f32") -> str:
    """Elementwise ops between a reshape or transpose and its inverse."""
    outer, inner = f"tensor<{WIDTH}x4x{element}>", f"tensor<4x{WIDTH}x{element}>"
    body, order = Body(inner), ", dims = [1, 0]" if move == "transpose" else ""
    x = body.op(f"stablehlo.{move} %x{order}", f"({outer}) -> {inner}")
    factor, term = (body.scalar(number) for number in ((0.75, 0.5) if element == "f32" else (3, 1000)))
    steps = [("multiply", factor), ("add", term), ("tanh",) if element == "f32" else ("remainder", term), ("abs",)]
    for index in range(length):
        name, *operands = steps[index % len(steps)]
        x = body.apply(name, x, *operands)
    x = body.op(f"stablehlo.{move} {x}{order}", f"({inner}) -> {outer}")
    return body.function([x], outer, takes=outer)


def constant_chain(length: int) -> str:
    """A weight that is derived from another, many times over."""
    rows = 130  # Too large for a constructor to fold.
    body = Body(f"tensor<{rows}x{WIDTH}xf32>")
    x = body.weight(rows)
    for index in range(length):
        x = body.apply(("sine", "cosine")[index % 2], x)
    return body.function([body.apply("multiply", "%x", x)])


def users(count: int, joined_by: str = "add") -> str:
    """One reshaped value with many users, whose results are added, concatenated or all returned."""
    body, flat = Body(), f"tensor<{4 * WIDTH}xf32>"
    shared = body.op("stablehlo.reshape %x", f"({flat}) -> {ROWS}")
    parts = [body.apply("maximum", shared, body.scalar(round(index / count, 6) + 0.125)) for index in range(count)]
    if joined_by == "return":
        return body.function(parts, takes=flat)
    if joined_by == "concatenate":
        whole = f"tensor<{4 * count}x{WIDTH}xf32>"
        joined = body.op(
            f"stablehlo.concatenate {', '.join(parts)}, dim = 0", f"({', '.join([ROWS] * count)}) -> {whole}"
        )
        return body.function([joined], whole, takes=flat)
    total = parts[0]
    for part in parts[1:]:
        total = body.apply("add", total, part)
    return body.function([total], takes=flat)


def functions(count: int, nested: bool = False) -> str:
    """Small functions, called one after the other or each by the one before."""
    main, texts = Body(), []
    x = main.call("f0", "%x")
    for index in range(count):
        body = Body()
        y = body.apply("tanh", body.apply("add", "%x", body.scalar(index % 7 + 0.5)))
        if index + 1 < count:
            y, x = (body.call(f"f{index + 1}", y), x) if nested else (y, main.call(f"f{index + 1}", x))
        texts.append(body.function([y], name=f"f{index}"))
    return "".join([main.function([x]), *texts])


def perceptron(layers: int, width: int, element: str) -> str:
    """Square layers whose weights are left for `--random-weights` to fill."""
    body, square = Body(f"tensor<4x{width}x{element}>"), f"tensor<{width}x{width}x{element}>"
    x = "%x"
    for _ in range(layers):
        weight = body.op("stablehlo.constant dense_resource<__elided__>", square)
        x = body.dot(x, weight, square, a_type=body.type, result=body.type)
        x = body.apply("tanh", body.apply("multiply", x, body.scalar(0.5)))
    return body.function([x])


class Graph(NamedTuple):
    text: Callable[[int], str]
    size: int
    """What `text` takes for the largest graph of its kind that is timed."""


GRAPHS = {
    "layers": Graph(transformer, 3_700),
    "chain under a reshape": Graph(chain, 50_000),
    "chain under a transpose": Graph(partial(chain, move="transpose"), 50_000),
    "chain of integers": Graph(partial(chain, element="i32"), 50_000),
    "chain of constants": Graph(constant_chain, 50_000),
    "users of one value": Graph(users, 20_000),
    "operands of a concatenation": Graph(partial(users, joined_by="concatenate"), 20_000),
    "results": Graph(partial(users, joined_by="return"), 20_000),
    "functions": Graph(functions, 5_000),
    "nested calls": Graph(partial(functions, nested=True), 5_000),
}
