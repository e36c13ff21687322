"""What each MIL op takes, in each opset.

`schema.json` gives, for an op and each iOS version that changed it, one line a parameter: its name, its element types
or its kind, and the marks `=T` (one element type for all with this mark), `const`, `optional` and `default:JSON`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from irt.ir import DTYPES, DType, TensorType, Type
from irt.rewrite.target import Limits

MAX_RANK = 5
EXACT_INTEGERS = 1 << 24
"""Core ML computes integers in fp32 on some paths, as pull requests 183 and 235 of rustnn/rustnn report."""

OPSETS = {15: 6, 16: 7, 17: 8, 18: 9, 26: 10}
"""Each iOS version that has an opset, with the specification version of its models."""
OPSET_NAMES = {opset: f"CoreML{version - 1}" for opset, version in OPSETS.items()}
"""What a package calls each."""

MIL_DTYPES: dict[str, DType] = {
    "bool": DTYPES["i1"],
    "string": DTYPES["!mil.string"],
    "bf16": DTYPES["bf16"],
    "fp8e4m3fn": DTYPES["f8E4M3FN"],
    "fp8e5m2": DTYPES["f8E5M2"],
    **{f"fp{bits}": DTYPES[f"f{bits}"] for bits in (16, 32, 64)},
    **{f"int{bits}": DTYPES[f"i{bits}"] for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": DTYPES[f"ui{bits}"] for bits in (1, 2, 3, 4, 6, 8, 16, 32, 64)},
}
"""MIL's element types, as it spells them."""
DTYPE_NAMES = {dtype: name for name, dtype in MIL_DTYPES.items()}


class Param(NamedTuple):
    kind: str
    """`tensor`, `tuple` (of any number of values), `list`, `state` or `any`."""
    dtypes: frozenset[DType]
    """The element types that a tensor may have."""
    group: str | None
    """The parameters of one group have one element type."""
    const: bool
    optional: bool
    default: Any
    """What coremltools writes when it is left out, as Core ML may demand it; a list repeats for each spatial axis."""


@cache
def _table() -> dict[str, dict[str, list[str]]]:
    table: dict[str, dict[str, list[str]]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table


def first_opset(op: str) -> int | None:
    """The iOS version that brought `op`, such as `"conv"`, or None for an op that the schema does not know."""
    return int(next(iter(_table()[op]))) if op in _table() else None


@cache
def params(op: str, opset: int) -> Mapping[str, Param] | None:
    """The parameters of `op` by name, or None if `opset` has no such op."""
    versions = [lines for since, lines in _table().get(op, {}).items() if int(since) <= opset]
    return dict(map(_param, versions[-1])) if versions else None


def accepts(op: str, param: str, dtype: DType, opset: int) -> bool:
    """Whether `opset` has `op`, and its `param` takes a tensor of `dtype`."""
    found = (params(op, opset) or {}).get(param)
    return found is not None and (dtype in found.dtypes or found.kind in ("tuple", "any"))


def _param(line: str) -> tuple[str, Param]:
    name, kind, *marks = line.split()
    dtypes = frozenset(MIL_DTYPES[dtype] for dtype in kind.split("|") if dtype in MIL_DTYPES)
    group = next((mark[1:] for mark in marks if mark.startswith("=")), None)
    default = next((json.loads(mark.removeprefix("default:")) for mark in marks if mark.startswith("default:")), None)
    return name, Param("tensor" if dtypes else kind, dtypes, group, "const" in marks, "optional" in marks, default)


def is_too_high(type: Type) -> bool:
    return isinstance(type, TensorType) and len(type.shape) > MAX_RANK


@cache
def limits(opset: int) -> Limits:
    return Limits(
        title="Core ML",
        max_rank=MAX_RANK,
        element_types=frozenset(dtype for dtype in DTYPES.values() if accepts("cast", "x", dtype, opset)),
        # Until iOS 17, a negative index counts from the end.
        index_bounds=frozenset(["assume", "check"] if opset >= 17 else ["assume", "check", "wrap"]),
        exact_integers=EXACT_INTEGERS,
        stable_sort=False,
        rounds_ties_to_even=False,
        risky_fusions=frozenset(["attention"] if opset >= 18 else []),
    )
