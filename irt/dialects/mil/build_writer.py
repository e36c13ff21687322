"""What builders write MIL ops with."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.dialects.mil import form, schema
from irt.errors import Decline, require
from irt.ir import (
    BOOL,
    DYNAMIC,
    F16,
    F32,
    I32,
    STRING,
    ArrayWeight,
    Block,
    DType,
    Op,
    Replacement,
    TensorType,
    Traits,
    Type,
    UnknownWeight,
    Value,
    Weight,
)

_PURE = Traits(pure=True)


class WrongType(Decline):
    """MIL has the op, but not for this element type."""


class Writer:
    """Makes floating ops of one opset, and declines those that its schema rules out."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.ranges = Ranges()

    def __call__(self, name: str, like: Op | Value | TensorType, /, **arguments: Any) -> Value:
        """The result of a pure op, which has the type of `like`."""
        type = like.result.type if isinstance(like, Op) else like.type if isinstance(like, Value) else like
        return self.op(name, [type], **arguments).result

    def op(
        self, name: str, types: Sequence[Type], blocks: Sequence[Block] = (), pure: bool = True, /, **arguments: Any
    ) -> Op:
        """Arguments that are None are left out. Integers, booleans, strings and sequences of them become literals."""
        params = schema.params(name, self.opset)
        if params is None:
            raise Decline(f"Core ML's {name} needs iOS {schema.first_opset(name)}")
        given = {param: _argument(item) for param, item in arguments.items() if item is not None}
        for param, argument in given.items():
            if param not in params:
                raise Decline(f"Core ML's {name} has no {param} in iOS {self.opset}")
            if isinstance(argument, Value) and params[param].kind == "tensor":
                if argument.dtype not in params[param].dtypes:
                    raise WrongType(f"in iOS {self.opset}, Core ML's {name} takes no {argument.dtype} as {param}")
                if params[param].const:
                    given[param] = stored = settled(argument)
                    require(stored.is_weight, f"Core ML's {name} needs a constant {param}")
        op = form.create(name, given, types, blocks)
        if pure:
            op.traits = _PURE
        return op

    def unmixed(self, *weights: Value) -> list[Value]:
        """`weights` as they are stored, where the op that reads them can make the cast itself."""
        casts = [weight.producer("cast") for weight in weights]
        stored = [cast.operands[0] for cast in casts if cast and cast.operands[0].is_weight]
        alike = len(stored) == len(weights) and len({weight.dtype for weight in stored}) == 1
        if self.opset >= 17 and alike and (stored[0].dtype is F16 or (stored[0].dtype is F32 and not stored[0].weight)):
            return stored
        return list(weights)


Builder: TypeAlias = Callable[[Op, Writer], Replacement]
B = TypeVar("B", bound=Builder)

DIRECT: dict[str, Builder] = {}
"""The builders of ops whose ranks Core ML has, by name."""


def builds(*names: str | ops.Definition[..., Any]) -> Callable[[B], B]:
    def add(builder: B) -> B:
        DIRECT.update({name if isinstance(name, str) else name.name: builder for name in names})
        return builder

    return add


def _argument(item: Any) -> form.Argument:
    if isinstance(item, Value | Weight):
        return item
    first = item[0] if isinstance(item, list | tuple) and item else item
    if isinstance(first, Value):
        return list(item)
    return ArrayWeight(item, STRING if isinstance(first, str) else BOOL if isinstance(first, bool) else I32)


def number(value: float, dtype: DType) -> Weight:
    with np.errstate(over="ignore"):
        return ArrayWeight(value, dtype)


def epsilon(value: float, dtype: DType) -> Weight:
    """The literal for an epsilon, which must not be rounded to zero."""
    return number(max(value, float(np.finfo(dtype.numpy).smallest_subnormal)) if value > 0 else value, dtype)


def settled(value: Value) -> Value:
    """`value` as one constant, if it is a constant that was only rearranged or cast."""
    steps = []
    source = value
    while (op := source.op) and len(op.operands) == 1 and (op.traits.movement or op.name == "cast"):
        steps.append(op)
        source = op.operands[0]
    if not steps or (weight := source.weight) is None:
        return value
    if isinstance(weight, UnknownWeight):
        recipe = hashlib.sha256(repr([(step.name, step.attrs) for step in steps]).encode()).hexdigest()[:16]
        return ops.constant(UnknownWeight(value.tensor, f"{weight.name}.{recipe}", weight.why))
    for step in reversed(steps):
        source = ops.constant(ops.folded(step.clone({step.operands[0]: source})))
    return source


def private(value: Value, *names: str) -> Op | None:
    """The producer of `value`, if it has one of `names` and would be dead without the op at hand."""
    return value.producer(*names) if len(value.users) <= 1 else None


def static_size(x: Value, axis: int) -> int:
    require(x.shape[axis] != DYNAMIC, f"Core ML can express it only if axis {axis} has a fixed size")
    return x.shape[axis]
