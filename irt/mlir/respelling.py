"""Spellings that MLIR once printed and no longer parses. No respelling moves a line."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

_ARRAY_ATTRIBUTES = {
    "broadcast": "broadcast_sizes",
    "broadcast_in_dim": "broadcast_dimensions",
    "convolution": "window_strides lhs_dilation rhs_dilation window_reversal",
    "dynamic_broadcast_in_dim": "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions",
    "dynamic_conv": "window_strides lhs_dilation rhs_dilation window_reversal",
    "dynamic_slice": "slice_sizes",
    "fft": "fft_length",
    "gather": "slice_sizes",
    "map": "dimensions",
    "pad": "edge_padding_low edge_padding_high interior_padding",
    "reduce": "dimensions",
    "reduce_window": "window_dimensions window_strides base_dilations window_dilations",
    "reverse": "dimensions",
    "select_and_scatter": "window_dimensions window_strides",
    "slice": "start_indices limit_indices strides",
    "transpose": "permutation",
}
"""The attributes of each StableHLO op that were dense tensors."""

_WITH_REGIONS = ("map", "reduce", "reduce_window", "select_and_scatter")


def _array(old: re.Match[str]) -> str:
    literal, size, element = old.groups()
    line = old.string[old.string.rfind("\n", 0, old.start()) + 1 : old.start()]
    ops = re.findall(r"stablehlo\.(\w+)", line)
    if "chlo.broadcast_" in line:
        ops = ["broadcast_in_dim"]
    elif "})" in line or not re.search(r"\w\.\w", line):  # The op began on an earlier line.
        ops += _WITH_REGIONS if "})" in line else _ARRAY_ATTRIBUTES
    if re.split(r"\W", line[-40:])[-1] not in " ".join(_ARRAY_ATTRIBUTES.get(op, "") for op in ops).split():
        return old[0]
    items = literal.strip("[]") if literal.startswith("[") else ", ".join([literal] * int(size or 1))
    return f" = array<{element}{': ' if items else ''}{items}>"


def _output_shape(old: re.Match[str]) -> str:
    return f"{old[1]} output_shape [{', '.join(old[3].split('x')[:-1])}]{old[2]}"


class Respelling(NamedTuple):
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]
    note: str


RESPELLINGS = (
    Respelling(
        r' = dense<([^<>"\n]*)> : tensor<(?:(\d\d?)x)?(i64|i1)>',
        _array,
        "dense<...> on StableHLO ops as array<i64: ...>",
    ),
    Respelling(r"tensor\.(pack|unpack)\b", r"linalg.\1", "tensor.pack and tensor.unpack as linalg's"),
    Respelling(
        r"(\.expand_shape %\S+ \[[][\d, ]*\])((?: \{.*\})? : .* into \w+<((?:\d+x)*)(?![\d?]))",
        _output_shape,
        "expand_shape with the output_shape of its type",
    ),
    Respelling(
        r'opaque<"(?:elided_large_const|_)", "0xDEADBEEF">',
        "dense_resource<__elided__>",
        "opaque<...> as an elided constant",
    ),
    Respelling(r"operand_segment_sizes\b", "operandSegmentSizes", "operand_segment_sizes as operandSegmentSizes"),
    Respelling(r"arith\.(max|min)f\b", r"arith.\1imumf", "arith.maxf and minf as maximumf and minimumf"),
    Respelling(
        r"linalg\.init_tensor \[[\d, ]*\]",
        "tensor.empty()",
        "linalg.init_tensor as tensor.empty",
    ),
)


def respell(text: bytes) -> tuple[bytes, list[str]]:
    """`text` in today's spelling, and a note for each kind of change."""
    current, notes = text.decode("latin-1"), []
    for pattern, replacement, note in RESPELLINGS:
        respelt = re.sub(pattern, replacement, current)
        if respelt != current:
            current = respelt
            notes.append(f"respelt {note}")
    return current.encode("latin-1"), notes
