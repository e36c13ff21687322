"""What builders write MIL ops with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.dialects.mil import form, schema
from irt.errors import Decline, require
from irt.ir import (
    BOOL,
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
    Value,
    Weight,
    symbolic_sizes,
)
from irt.shapes import Shape, SymDim, broadcast_shapes, padded_to
from irt.toolkit.weights import fold_moves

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

    def op(self, name: str, types: Sequence[Type], /, **arguments: Any) -> Op:
        """A pure op with any number of results."""
        op = self.effect(name, types, **arguments)
        op.traits = _PURE
        return op

    def effect(self, name: str, types: Sequence[Type], blocks: Sequence[Block] = (), /, **arguments: Any) -> Op:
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
                    given[param] = stored = fold_moves(argument)
                    require(stored.is_weight, f"Core ML's {name} needs a constant {param}")
        return form.create(name, given, types, blocks)

    def broadcasting(self, *operands: Value) -> list[Value]:
        """`operands` before any stretch that MIL's own broadcasting of them makes."""
        cores = [op.operands[0] if (op := x.producer("stretch")) else x for x in operands]
        shapes = [broadcast_shapes(*(x.shape for x in each)) for each in (operands, cores)]
        return cores if shapes[0] == shapes[1] or _are_covered(cores, shapes[0]) else list(operands)

    def unmixed(self, *weights: Value) -> list[Value]:
        """`weights` as they are stored, where the op that reads them can make the cast itself."""
        casts = [weight.producer("cast") for weight in weights]
        stored = [cast.operands[0] for cast in casts if cast and cast.operands[0].is_weight]
        alike = len(stored) == len(weights) and len({weight.dtype for weight in stored}) == 1
        if self.opset >= 17 and alike and (stored[0].dtype is F16 or (stored[0].dtype is F32 and not stored[0].weight)):
            return stored
        return list(weights)


def _are_covered(operands: Sequence[Value], shape: Shape) -> bool:
    """Whether each size of `shape` is that of some operand."""
    return all(size in sizes for size, *sizes in zip(shape, *(padded_to(x.shape, len(shape)) for x in operands)))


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
    if symbolic_sizes([tuple(item) if isinstance(item, list) else item]):
        return ops.to_value(item) if isinstance(item, SymDim) else ops.vector(item)
    return ArrayWeight(item, STRING if isinstance(first, str) else BOOL if isinstance(first, bool) else I32)


def spelt(options: Mapping[str, str], option: str, what: str) -> str:
    """MIL's name for an option of the vocabulary. `options` gives what each of MIL's names means."""
    names = {meaning: name for name, meaning in options.items()}
    require(option in names, f"Core ML has no {option} {what}")
    return names[option]


def number(value: float, dtype: DType) -> Weight:
    with np.errstate(over="ignore"):
        return ArrayWeight(value, dtype)


def epsilon(value: float, dtype: DType) -> Weight:
    """The literal for an epsilon, which must not be rounded to zero."""
    return number(max(value, float(np.finfo(dtype.numpy).smallest_subnormal)) if value > 0 else value, dtype)


def private(value: Value, *names: str) -> Op | None:
    """The producer of `value`, if it has one of `names` and would be dead without the op at hand."""
    return value.producer(*names) if len(value.users) <= 1 else None


def static_size(x: Value, axis: int) -> int:
    require(isinstance(x.shape[axis], int), f"Core ML can express it only if axis {axis} has a fixed size")
    return int(x.shape[axis])
