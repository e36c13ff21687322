"""Making the ops that every builder needs. Inside them, integers are signless."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from irt import ops
from irt.dialects.linalg.affine import spell_map
from irt.dialects.linalg.arithmetic import signless
from irt.dialects.linalg.scalars import OPERAND
from irt.errors import require
from irt.ir import BOOL, INDEX, Block, DType, Op, OpaqueType, TensorType, Traits, Type, TypedNumber, Value, Verbatim
from irt.shapes import Dim, without_ones

PURE = Traits(pure=True)
Size = int | Value
"""A static size or offset, or a scalar of type index."""


def scalar_type(dtype: DType) -> OpaqueType:
    return OpaqueType(signless(dtype).name)


def _signless_type(type: Type) -> Type:
    return TensorType(type.shape, signless(type.dtype)) if isinstance(type, TensorType) else type


def retyped(x: Value, type: Type) -> Value:
    """`x` as `type`, which differs at most in signedness."""
    if x.type != type and (earlier := x.producer("tensor.bitcast")) and earlier.operands[0].type == type:
        return earlier.operands[0]
    return x if x.type == type else Op("tensor.bitcast", [x], [type], traits=PURE).result


def without_sign(x: Value) -> Value:
    return retyped(x, _signless_type(x.type))


def make_all(
    name: str, operands: Iterable[Value], types: Sequence[Type], body: Block | None = None, **attrs: Any
) -> list[Value]:
    regions = [body] if body else ()
    op = Op(name, [*map(without_sign, operands)], map(_signless_type, types), attrs, regions, traits=PURE)
    return [retyped(result, type) for result, type in zip(op.results, types)]


def make(name: str, operands: Iterable[Value], type: Type, body: Block | None = None, **attrs: Any) -> Value:
    return make_all(name, operands, [type], body, **attrs)[0]


def segments(*counts: int) -> dict[str, Any]:
    return {"operandSegmentSizes": Verbatim(f"array<i32: {', '.join(map(str, counts))}>")}


def literal(number: Any, dtype: DType) -> int | float:
    """The attribute of a scalar `arith.constant`."""
    require(dtype.kind not in ("complex", "string"), f"arith has no {dtype} numbers")
    return bool(number) if dtype is BOOL else TypedNumber.of(number, signless(dtype))


def scalar(number: Any, dtype: DType) -> Value:
    return make("arith.constant", (), scalar_type(dtype), value=literal(number, dtype))


def index(size: Size) -> Value:
    return size if isinstance(size, Value) else scalar(size, INDEX)


def index_op(name: str, a: Size, b: Size) -> Value:
    return make(f"arith.{name}", [index(a), index(b)], scalar_type(INDEX))


def element(x: Value) -> Value:
    """The scalar in a tensor of rank 0."""
    return make("tensor.extract", [x], scalar_type(x.dtype)) if x.scalar is None else scalar(x.scalar, x.dtype)


def as_index(size: ops.Size) -> Size:
    """A size, or an integer tensor of rank 0, as the tensor dialect takes it."""
    x = ops.to_value(size)
    if x.scalar is not None:
        return int(x.scalar)
    if x.dtype is INDEX:
        return element(x)
    name = "arith.index_castui" if x.dtype.kind == "uint" else "arith.index_cast"
    return make(name, [element(x)], scalar_type(INDEX))


def as_indices(sizes: Iterable[Dim]) -> list[Size]:
    return [size if isinstance(size, int) else as_index(size) for size in sizes]


def static_part(sizes: Iterable[Size]) -> tuple[int, ...]:
    return tuple([OPERAND if isinstance(size, Value) else size for size in sizes])


def dynamic_part(sizes: Iterable[Size]) -> list[Value]:
    return [size for size in sizes if isinstance(size, Value)]


def empty(type: TensorType) -> Value:
    """A tensor to write in."""
    return make("tensor.empty", dynamic_part(as_indices(type.shape)), type)


def copying(dtype: DType) -> Block:
    """The body of an op that writes its operand as it is."""
    return Block.trace([scalar_type(dtype)] * 2, lambda x, _: [x], "linalg.yield")


def fill(value: Value, type: TensorType) -> Value:
    return make("linalg.fill", [value, empty(type)], type, copying(type.dtype), **segments(1, 1))


def generic(
    inputs: Sequence[Value], outputs: Sequence[Value], accesses: Sequence[Sequence[str]], loops: int, body: Block
) -> list[Value]:
    """A `linalg.generic` that reduces along the loops that its outputs lack."""
    kinds = ["parallel" if f"d{loop}" in accesses[-1] else "reduction" for loop in range(loops)]
    return make_all(
        "linalg.generic",
        [*inputs, *outputs],
        [output.type for output in outputs],
        body,
        indexing_maps=[spell_map(loops, access) for access in accesses],
        iterator_types=[Verbatim(f"#linalg.iterator_type<{kind}>") for kind in kinds],
        **segments(len(inputs), len(outputs)),
    )


def unit_reshaped(x: Value) -> Value | None:
    """What `x` is a reshape of, if that only adds or drops axes of size 1."""
    op = x.producer("reshape")
    return op.operands[0] if op and without_ones(x.shape) == without_ones(op.operands[0].shape) else None
