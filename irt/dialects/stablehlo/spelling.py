"""How StableHLO spells things, for reading and for writing: op names, struct attributes and enums."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from irt.dialects.dialect import Table
from irt.errors import require
from irt.ir import I64, ArrayWeight, Block, DType, Module, Op, OpaqueType, Traits, Type, Value, Verbatim, Weight
from irt.ops import Layout, Padding
from irt.shapes import Ints

VIEWS, EXPANSIONS, BUILDERS = Table(), Table(), Table()
CALL_VIEWS, CALL_EXPANSIONS = Table(), Table()
"""For custom calls, by their target."""

PURE = Traits(pure=True)
RETURN = "stablehlo.return"
COMPOSITE_PREFIX = "irt."
"""Of the name of a composite that stands for a fused op."""

COMMUNICATION = (
    *("all_gather", "all_reduce", "all_to_all", "collective_broadcast", "collective_permute", "reduce_scatter"),
    *("cross-replica-sum", "async_start", "async_done", "infeed", "outfeed", "send", "recv"),
)

_SAME_NAME = "add subtract multiply divide power atan2 maximum minimum abs sign floor ceil sqrt rsqrt cbrt log tan tanh"
_SAME_NAME += " complex real imag is_finite shift_left shift_right_logical shift_right_arithmetic"
_OTHER_NAME = {
    "fmod": "remainder", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "bitwise_not": "not",
    "negative": "negate", "round_even": "round_nearest_even", "round_away": "round_nearest_afz", "exp": "exponential",
    "expm1": "exponential_minus_one", "log1p": "log_plus_one", "sin": "sine", "cos": "cosine", "sigmoid": "logistic",
}  # fmt: skip
ELEMENTWISE_NAMES = {
    **{name: f"stablehlo.{name}" for name in _SAME_NAME.split()},
    **{name: f"stablehlo.{other}" for name, other in _OTHER_NAME.items()},
    **{
        name: f"chlo.{name}"
        for name in ("asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "erf", "erfc")
    },
}
"""The dialect op for each elementwise vocabulary op that has no attributes."""

DIRECTIONS = {
    "equal": "EQ",
    "not_equal": "NE",
    "less": "LT",
    "less_equal": "LE",
    "greater": "GT",
    "greater_equal": "GE",
}


def hlo_op(name: str, operands: Sequence[Value], types: Sequence[Type], /, *regions: Block, **attrs: Any) -> Op:
    """A floating pure op, of StableHLO unless `name` has a dialect. Attributes that are None are left out."""
    attrs = {key: item for key, item in attrs.items() if item is not None}
    return Op(name if "." in name else f"stablehlo.{name}", operands, types, attrs, regions, traits=PURE)


def hlo(name: str, operands: Sequence[Value], type: Type, /, *regions: Block, **attrs: Any) -> Value:
    """The one result of `hlo_op`."""
    return hlo_op(name, operands, (type,), *regions, **attrs).result


def unless_ones(sizes: Ints) -> Ints | None:
    """`sizes`, or None where they are the default."""
    return sizes if any(size != 1 for size in sizes) else None


@functools.cache
def read_enum(attribute: Verbatim) -> str:
    """`LT`, from `#stablehlo<comparison_direction LT>`."""
    return attribute.text.rstrip(">").split()[-1]


def enum(kind: str, case: str) -> Verbatim:
    return Verbatim(f"#stablehlo<{kind} {case}>")


@functools.lru_cache(maxsize=4096)
def read_struct(attribute: Verbatim) -> Mapping[str, Ints]:
    """The fields of a struct of integers, each as a tuple. MLIR does not print those that are empty or zero."""
    fields = re.findall(r"(\w+) = (\[[^\]]*\]|\d+)", attribute.text)
    return {name: tuple(map(int, re.findall(r"\d+", numbers))) for name, numbers in fields}


def struct(kind: str, **fields: int | Sequence[int]) -> Verbatim:
    spelt = (f"{name} = {item if isinstance(item, int) else list(item)}" for name, item in fields.items() if item)
    return Verbatim(f"#stablehlo.{kind}<{', '.join(spelt)}>")


_LAYOUT_LETTERS = ("bf", "oi", "bf")


@functools.lru_cache(maxsize=4096)
def read_layout(attribute: Verbatim) -> Layout:
    """From `#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>`."""
    terms = [term.split(", ") for term in re.findall(r"\[([^\]]*)\]", attribute.text)]
    require(len(terms) == 3 and "?" not in attribute.text, "its dimension numbers leave an axis without a role")
    orders = ((*letters, *map(str, range(len(terms[0]) - 2))) for letters in _LAYOUT_LETTERS)
    return Layout(*(tuple(map(term.index, order)) for term, order in zip(terms, orders)))


def spell_layout(layout: Layout) -> Verbatim:
    def term(perm: Ints, letters: str) -> str:
        roles = dict(zip(perm, (*letters, *map(str, range(len(perm))))))
        return ", ".join(roles[axis] for axis in range(len(perm)))

    return Verbatim("#stablehlo.conv<[{}]x[{}]->[{}]>".format(*map(term, layout, _LAYOUT_LETTERS)))


def read_padding(op: Op, rank: int) -> list[tuple[int, int]]:
    padding = op.attrs.get("padding")
    return [(low, high) for low, high in padding.array().tolist()] if padding else [(0, 0)] * rank


def spell_padding(padding: Padding) -> Weight | None:
    return ArrayWeight(padding, I64) if any(map(any, padding)) else None


def accumulates(narrow: DType, wide: DType) -> bool:
    """Whether a product of `narrow` operands may be written with a `wide` result, in place of casts."""
    return narrow.kind == wide.kind and narrow.kind in ("float", "int") and narrow.bits >= 8 and wide.holds(narrow)


def is_shape_assertion(op: Op) -> bool:
    return op.attrs.get("call_target_name") == "shape_assertion"


def quantized_values(op: Op) -> list[Value]:
    """The results of `op`, and the arguments of its regions, that have a quantised type."""
    defined = [*op.results, *(x for region in op.regions for x in region.arguments)] if op.regions else op.results
    return [x for x in defined if isinstance(x.type, OpaqueType) and "!quant." in x.type.text]


def has_quantized_types(module: Module) -> bool:
    return any(map(quantized_values, module.body.walk()))


GATHER_FIELDS = (
    *("offset_dims", "collapsed_slice_dims"),
    *("operand_batching_dims", "start_indices_batching_dims", "start_index_map", "index_vector_dim"),
)
SCATTER_FIELDS = (
    *("update_window_dims", "inserted_window_dims"),
    *("input_batching_dims", "scatter_indices_batching_dims", "scatter_dims_to_operand_dims", "index_vector_dim"),
)
"""The dimension numbers of the two ops, which mean the same in the same place."""
