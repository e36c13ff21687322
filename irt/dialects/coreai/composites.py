"""The fused ops that Core AI knows by name. Each is written only in a form that Apple's converter gives it too."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from irt import ops
from irt.errors import require
from irt.ir import Op, Value
from irt.shapes import inverse_permutation


class Composite(NamedTuple):
    name: str
    inputs: dict[str, int]
    """Its inputs in order, each with its position among the operands of the vocabulary op."""
    attrs: dict[str, Any]


COMPOSITES: dict[str, Callable[[Op], Composite | Value]] = {}
"""By the name of the vocabulary op. Each gives the composite, or else the op in a form that is nearer to one."""


def _writes(form: Callable[[Op], Composite | Value]) -> Callable[[Op], Composite | Value]:
    COMPOSITES[form.__name__] = form
    return form


def _in_order(*names: str) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _with_affine(op: Op, shape: tuple[Any, ...], count: int) -> Value:
    """A norm with the first `count` of a scale and a bias."""
    x, *given = op.operands
    return ops.rebuild(op, x, *given, *(ops.full(shape, idle, x.dtype) for idle in (1, 0)[len(given) : count]))


def _trailing_norm(op: Op, names: tuple[str, ...], axes_attribute: Any) -> Composite | Value:
    x, axes = op.operands[0], op.attrs["axes"]
    require(axes and len({each.dtype for each in op.operands}) == 1, "Core AI's norms have one element type")
    if axes[0] != x.rank - len(axes):
        perm = sorted(range(x.rank), key=axes.__contains__)
        moved = ops.rebuild(op, ops.transpose(x, perm), *op.operands[1:], axes=range(x.rank - len(axes), x.rank))
        return ops.transpose(moved, inverse_permutation(perm))
    if len(op.operands) < len(names):
        return _with_affine(op, x.shape[axes[0] :], len(names) - 1)
    return Composite(op.name, _in_order(*names), {"axes": axes_attribute, "eps": op.attrs["epsilon"]})


@_writes
def layer_norm(op: Op) -> Composite | Value:
    return _trailing_norm(op, ("input", "gamma", "beta"), list(op.attrs["axes"]))


@_writes
def rms_norm(op: Op) -> Composite | Value:
    require(len(op.attrs["axes"]) == 1, "Core AI's RMS norm is along one axis")
    return _trailing_norm(op, ("input", "scale"), -1)


@_writes
def group_norm(op: Op) -> Composite | Value:
    x = op.operands[0]
    require(x.rank > 2, "Core AI's group norm needs a spatial axis")
    if len(op.operands) < 3:
        return _with_affine(op, x.shape[1:2], 2)
    attrs = {"num_groups": op.attrs["groups"], "num_channels": int(x.shape[1]), "eps": op.attrs["epsilon"]}
    return Composite(op.name, _in_order("input", "weight", "bias"), attrs)


@_writes
def batch_norm(op: Op) -> Composite:
    require(op.result.rank <= 5, "Core AI's batch norm has at most 3 spatial axes")
    inputs = {"input": 0, "gamma": 3, "beta": 4, "mean": 1, "variance": 2}
    return Composite(op.name, inputs, {"eps": op.attrs["epsilon"]})


@_writes
def log_softmax(op: Op) -> Composite:
    return Composite(op.name, _in_order("input"), {"axis": op.attrs["axis"]})


@_writes
def hard_sigmoid(op: Op) -> Composite:
    is_torch = math.isclose(op.attrs["slope"], 1 / 6, rel_tol=op.result.dtype.epsilon) and op.attrs["offset"] == 0.5
    require(is_torch, "Core AI's hard sigmoid has a slope of 1/6")
    return Composite(op.name, _in_order("input"), {})


@_writes
def attention(op: Op) -> Composite | Value:
    query, key, value, *mask = op.operands
    is_plain = key.shape[:-2] == value.shape[:-2] == query.shape[:-2] and op.result.shape == query.shape
    require(is_plain and query.rank <= 4, "Core AI's attention needs batch, heads and a width that its operands share")
    if any(x.rank < 4 for x in op.operands):
        return ops.reshape(ops.rebuild(op, *(ops.to_rank(x, 4) for x in op.operands)), op.result.shape)
    names = ("query", "key", "value", "attn_mask")[: 3 + len(mask)]
    attrs = {"is_causal": False, "scale": op.attrs["scale"], "window_size": 0}
    return Composite("scaled_dot_product_attention", _in_order(*names), attrs)
