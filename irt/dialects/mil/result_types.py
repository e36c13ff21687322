"""Checks the result types that a MIL op declares against its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from irt.dialects.mil.schema import DTYPE_NAMES, MIL_DTYPES
from irt.errors import InputError
from irt.ir import BOOL, DYNAMIC, DType, OpaqueType, Shape, StateType, TensorType, Type, Value, Weight
from irt.shapes import Dim

_RESULT_COUNTS = {
    **dict.fromkeys(["cond", "while_loop", "split", "non_maximum_suppression", "topk"]),
    **dict.fromkeys(["classify", "gru", "rnn", "constexpr_lut_to_sparse"], 2),
    "constexpr_sparse_blockwise_shift_scale": 2,
    "lstm": 3,
    "write_state": 0,
}
"""The ops that have other than one result. None stands for any number."""
_MOVEMENTS = {"gather_along_axis", "gather_nd", "pad", "reshape", "slice_by_index", "slice_by_size", "split", "tile"}
_ANY_RESULT = {"classify", "cond", "identity", "list_scatter", "list_write", "make_list", "while_loop"}


def compatible(first: Type, second: Type) -> bool:
    """Whether one value can have both types. Lists grow, so any two may."""
    if isinstance(first, TensorType) and isinstance(second, TensorType):
        return first.dtype is second.dtype and _same_shape(first.shape, second.shape)
    return first == second or all(isinstance(t, OpaqueType) and t.text.startswith("!mil.list") for t in (first, second))


def _same_shape(first: Shape, second: Shape) -> bool:
    return first == second or (
        len(first) == len(second) and all(a == b or DYNAMIC in (a, b) for a, b in zip(first, second))
    )


class _Unknown(Exception):
    """The result type depends on a value that is not at hand."""


class _Arguments:
    def __init__(self, arguments: Mapping[str, list[Value] | Weight]) -> None:
        self.arguments = arguments

    def declared(self, name: str) -> list[Type]:
        argument = self.arguments[name]
        return [argument.type] if isinstance(argument, Weight) else [value.type for value in argument]

    def types(self, name: str) -> list[TensorType]:
        types = [type.tensor if isinstance(type, StateType) else type for type in self.declared(name)]
        if len(tensors := [type for type in types if isinstance(type, TensorType)]) < len(types):
            raise InputError(f"'{name}' must be made of tensors")
        return tensors

    def __getitem__(self, name: str) -> TensorType:
        return self.types(name)[0]

    def values(self, name: str, default: Any = None) -> Any:
        """The elements of a small constant, as a flat list."""
        if (argument := self.arguments.get(name)) is None:
            return default
        if not isinstance(argument, Weight):
            constant = argument[0].producer("mil.const")
            argument = constant.attrs["val"] if constant else None
        if argument is None or not argument.is_small:
            raise _Unknown
        return argument.array().reshape(-1).tolist()

    def value(self, name: str, default: Any = None) -> Any:
        if len(values := self.values(name, [default])) != 1:
            raise InputError(f"'{name}' must be one value, not {len(values)}")
        return values[0]


def _axes(axes: Sequence[int], rank: int) -> list[int]:
    if not all(-rank <= axis < rank for axis in axes):
        raise InputError(f"the axes {list(axes)} do not all lie within rank {rank}")
    return [axis % rank for axis in axes]


def _broadcast(*shapes: Shape) -> Shape:
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(fixed := set(sizes) - {1, DYNAMIC}) > 1:
            raise InputError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        result.append(fixed.pop() if fixed else min(sizes))
    return tuple(reversed(result))


def _contract(first: Dim, second: Dim) -> None:
    if not _same_shape((first,), (second,)):
        raise InputError(f"the contracted sizes {first} and {second} differ")


def _cast(a: _Arguments) -> TensorType:
    if (name := a.value("dtype")) not in MIL_DTYPES:
        raise InputError(f"{name!r} is no element type")
    return TensorType(a["x"].shape, MIL_DTYPES[name])


def _transpose(a: _Arguments) -> TensorType:
    shape, dtype = a["x"]
    if sorted(order := _axes(a.values("perm"), len(shape))) != list(range(len(shape))):
        raise InputError(f"{order} is no permutation of {len(shape)} axes")
    return TensorType(tuple(shape[axis] for axis in order), dtype)


def _reshape(a: _Arguments) -> TensorType:
    x, sizes = a["x"], a.values("shape")
    if 0 in sizes or not x.is_static:
        return TensorType(tuple(size or DYNAMIC for size in sizes), x.dtype)
    shape = tuple(x.size // -math.prod(sizes) if size == -1 else size for size in sizes)
    if math.prod(shape) != x.size or min(shape, default=0) < 0:
        raise InputError(f"the {x.size} elements of a {x} do not fill the shape {sizes}")
    return TensorType(shape, x.dtype)


def _reduce(a: _Arguments) -> TensorType:
    shape, dtype = a["x"]
    axes, keep = _axes(a.values("axes", range(len(shape))), len(shape)), a.value("keep_dims", False)
    return TensorType(tuple(1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes), dtype)


def _expand_dims(a: _Arguments) -> TensorType:
    shape, axes = list(a["x"].shape), a.values("axes")
    for axis in sorted(_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return TensorType(tuple(shape), a["x"].dtype)


def _squeeze(a: _Arguments) -> TensorType:
    x = a["x"]
    if not x.is_static:
        raise _Unknown
    axes = _axes(a.values("axes", range(len(x.shape))), len(x.shape))
    return TensorType(tuple(size for axis, size in enumerate(x.shape) if size != 1 or axis not in axes), x.dtype)


def _gather(a: _Arguments) -> TensorType:
    shape, dtype = a["x"]
    (axis,) = _axes([a.value("axis", 0)], len(shape))
    return TensorType((*shape[:axis], *a["indices"].shape[a.value("batch_dims", 0) :], *shape[axis + 1 :]), dtype)


def _softmax(a: _Arguments) -> TensorType:
    _axes([a.value("axis", -1)], len(a["x"].shape))
    return a["x"]


def _concat(a: _Arguments) -> TensorType:
    types = [TensorType(type.shape or (1,), type.dtype) for type in a.types("values")]
    shape, dtype = types[0]
    (axis,) = _axes([a.value("axis")], len(shape))
    common = TensorType((*shape[:axis], DYNAMIC, *shape[axis + 1 :]), dtype)
    if other := next((type for type in types if not compatible(type, common)), None):
        raise InputError(f"a {types[0]} and a {other} cannot be joined along axis {axis}")
    sizes = [type.shape[axis] for type in types]
    return common if DYNAMIC in sizes else TensorType((*shape[:axis], sum(sizes), *shape[axis + 1 :]), dtype)


def _matmul(a: _Arguments) -> Shape:
    x, y = a["x"].shape, a["y"].shape
    if min(len(x), len(y)) < 2:
        raise _Unknown
    rows, first = x[-2:][:: -1 if a.value("transpose_x") else 1]
    second, columns = y[-2:][:: -1 if a.value("transpose_y") else 1]
    _contract(first, second)
    return *_broadcast(x[:-2], y[:-2]), rows, columns


def _linear(a: _Arguments) -> Shape:
    x, weight = a["x"].shape, a["weight"].shape
    if not x or len(weight) != 2:
        raise InputError("'x' needs an axis, and 'weight' two")
    _contract(x[-1], weight[1])
    return *x[:-1], weight[0]


def _conv(a: _Arguments) -> Shape:
    x, weight = a["x"].shape, a["weight"].shape
    if len(x) < 3 or len(x) != len(weight):
        raise InputError("'x' and 'weight' need one rank, of at least 3")
    _contract(x[1], max(weight[1] * a.value("groups", 1), DYNAMIC))
    return x[0], weight[0], *[DYNAMIC] * (len(x) - 2)


def _write_state(a: _Arguments) -> None:
    if not compatible(a["data"], a["input"]):
        raise InputError(f"a {a['data']} cannot be written to a state of {a['input']}")


def _binary(dtype: DType | None) -> Callable[[_Arguments], TensorType]:
    return lambda a: TensorType(_broadcast(a["x"].shape, a["y"].shape), dtype or a["x"].dtype)


_UNARY = """abs acos asin atan atanh ceil clamped_relu clip cos cosh cumsum elu erf exp exp2 floor gelu inverse
    layer_norm leaky_relu log logical_not relu relu6 reverse round rsqrt sigmoid sigmoid_hard sign silu sin sinh
    softplus softsign sqrt square tan tanh"""
_ARITHMETIC = "add floor_div logical_and logical_or logical_xor maximum minimum mod mul pow real_div sub"
_REDUCTIONS = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"
_RULES: dict[str, Callable[[_Arguments], Type | Shape | None]] = {
    **dict.fromkeys(_UNARY.split(), lambda a: a["x"]),
    **dict.fromkeys(_ARITHMETIC.split(), _binary(None)),
    **dict.fromkeys(["equal", "not_equal", "greater", "greater_equal", "less", "less_equal"], _binary(BOOL)),
    **{f"reduce_{name}": _reduce for name in _REDUCTIONS.split()},
    "cast": _cast,
    "concat": _concat,
    "conv": _conv,
    "expand_dims": _expand_dims,
    "gather": _gather,
    "identity": lambda a: a.declared("x")[0],
    "linear": _linear,
    "matmul": _matmul,
    "read_state": lambda a: a["input"],
    "reshape": _reshape,
    "select": lambda a: TensorType(_broadcast(a["cond"].shape, a["a"].shape, a["b"].shape), a["a"].dtype),
    "softmax": _softmax,
    "squeeze": _squeeze,
    "transpose": _transpose,
    "write_state": _write_state,
}
"""What each op's result must be: its type, or only its shape where mixed precision leaves the element type open."""


def check_results(op: str, arguments: Mapping[str, list[Value] | Weight], declared: Sequence[Type]) -> None:
    """Raise `InputError` unless the `declared` result types fit `arguments`, which the schema has accepted."""
    if (count := _RESULT_COUNTS.get(op, 1)) not in (None, len(declared)):
        raise InputError(f"it has {count} result{'s' * (count != 1)}, not {len(declared)}")
    if op not in _ANY_RESULT and not all(isinstance(type, TensorType) for type in declared):
        raise InputError("its results must be tensors")
    known = _Arguments(arguments)
    if op in _MOVEMENTS and any(
        type.dtype is not known["x"].dtype for type in declared if isinstance(type, TensorType)
    ):
        raise InputError(f"its result must have the element type of 'x', {DTYPE_NAMES[known['x'].dtype]}")
    try:
        expected = _RULES[op](known) if op in _RULES else None
    except _Unknown:
        return
    if expected is None:
        return
    result = declared[0]
    if not isinstance(expected, TensorType | StateType | OpaqueType):
        expected = TensorType(expected, result.dtype if isinstance(result, TensorType) else BOOL)
    if not compatible(expected, result):
        raise InputError(f"its result is a {expected}, but is declared a {result}")
