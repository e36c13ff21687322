"""What builders write Core AI's ops with. Those take their axes and sizes as operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from irt import ops
from irt.analysis import Ranges
from irt.ir import I32, U32, Block, DType, Op, Replacement, TensorType, Traits, Value, Verbatim
from irt.shapes import Dim, all_fixed

Builder: TypeAlias = Callable[[Op, Ranges], Replacement]
B = TypeVar("B", bound=Builder)

PURE = Traits(pure=True)
BUILDERS: dict[str, Builder] = {}


def builds(*names: str | ops.Definition[..., Any]) -> Callable[[B], B]:
    def add(builder: B) -> B:
        BUILDERS.update({name if isinstance(name, str) else name.name: builder for name in names})
        return builder

    return add


def emit(name: str, like: Op | TensorType, *operands: Value, regions: Sequence[Block] = (), **attrs: Any) -> Value:
    """The result of a floating op, which has the type of `like`."""
    type = like.result.type if isinstance(like, Op) else like
    return Op(f"coreai.{name}", operands, [type], attrs, regions, traits=PURE).result


def broadcasting(name: str, like: Op | TensorType, *operands: Value) -> Value:
    """The form of an op whose operands broadcast as in NumPy."""
    return emit(f"decomposable.broadcasting_{name}", like, *operands)


def option(kind: str, choice: str) -> dict[str, Any]:
    """An attribute of one of Core AI's enumerations."""
    return {kind: Verbatim(f"#coreai.{kind}<{choice}>")}


def plain_cast(x: Value, dtype: DType) -> Value:
    """For an `x` whose values `dtype` holds."""
    return emit("cast", TensorType(x.shape, dtype), x)


def signed(sizes: int | Sequence[Dim]) -> Value:
    """A scalar or a vector. Symbolic sizes are computed at run time."""
    return ops.constant(sizes, I32) if isinstance(sizes, int) or all_fixed(sizes) else ops.vector(sizes)


def unsigned(sizes: int | Sequence[Dim]) -> Value:
    return ops.constant(sizes, U32) if isinstance(sizes, int) or all_fixed(sizes) else plain_cast(signed(sizes), U32)
