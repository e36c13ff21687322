"""How a vocabulary op is defined and built.

An op's *constructor* checks its arguments, infers the result type and applies the op's *folds*: the few exact
simplifications that never cost anything, such as merging two reshapes. A *primitive* has a NumPy kernel, and states its
facts. A *fused* op has only its decomposition, which gives its type, its value, its facts, and its lowering for a
target that lacks it.
"""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, ParamSpec, TypedDict, TypeVar, Unpack, get_args, get_origin, get_type_hints

import numpy as np

from irt.errors import Decline, Error, InvalidOp
from irt.ir import (
    DEFINITIONS,
    I32,
    SMALL,
    ArrayWeight,
    Block,
    DType,
    Op,
    TensorType,
    Traits,
    Value,
    Weight,
    symbolic_sizes,
)
from irt.ops.bounds import UNBOUNDED, Range, RangeLookup, RangeRule, of_data
from irt.ops.evaluation import evaluate
from irt.ops.parameters import Axes, Axis, PerAxis, Positions, ResultShape, Start, per_axis
from irt.ops.placeholders import Call, Placeholder
from irt.ops.signatures import AxisSignature, SignatureRule, broadcasting, signature_of
from irt.ops.tracing import Traced
from irt.shapes import (
    Dim,
    Ints,
    SymDim,
    all_fixed,
    bounds_of,
    broadcast_shapes,
    long_axes,
    may_equal,
    normal_axes,
    normal_axis,
)

P = ParamSpec("P")
R = TypeVar("R")

PURE = Traits(pure=True, vocabulary=True)
ELEMENTWISE = replace(PURE, elementwise=True)
"""For `fused`: the traits of an elementwise op. They are derived where the decomposition shows them."""
REDUCTION = replace(PURE, reduction=True)
"""For `fused`: the traits of an op that reduces its `axes` to size 1."""
MOVEMENT = replace(PURE, movement=True, selects=True, linear=True, keeps_low_bits=True)
EFFECT = Traits(vocabulary=True)
_CONSTANT = replace(PURE, weight=True)
_LARGEST_READ = 1 << 20
"""A constant of floats or bytes with more elements than this is a weight, whose range is not worth reading it for."""


class ErrorFlow(enum.IntEnum):
    """How an op passes on a small error in its float operands, from the most harmless way to the least."""

    COPIED = 0
    """The result has the error of one operand."""
    RELATIVE = 1
    """Relative errors stay about as small, as in a product."""
    SUMMED = 2
    """Absolute errors add up, and are large beside a result in which terms cancel."""
    AMPLIFIED = 3
    """The error may grow with the operand, as in `exp`, or near a pole or a root."""
    PERIODIC = 4
    """Only the absolute error counts, however large the operand is."""
    DISCRETE = 5
    """The least error can change the result by a whole step."""


class Facts(TypedDict, total=False):
    """What a definition states beside its constructor. A fused op derives whatever it leaves out."""

    axes: SignatureRule
    bounds: RangeRule
    error_flow: ErrorFlow | Callable[[Op], ErrorFlow]
    flops: Callable[[Op], Dim]
    on_sizes: Callable[..., Any]
    """What an elementwise op gives on symbolic sizes. It may decline."""
    combiner: str
    """For a reduction, the name of the elementwise op that combines."""


class Definition(Generic[P, R]):
    """A vocabulary op, with all that is known of it. Calling it gives the result of a floating op, or of its folds.

    `definition(*op.operands, **op.attrs)` builds `op` again.
    """

    def __init__(
        self,
        name: str,
        construct: Callable[P, R],
        traits: Traits,
        kernel: Callable[..., Any] | None,
        **facts: Unpack[Facts],
    ) -> None:
        self.name, self.construct, self.traits, self.kernel = name, construct, traits, kernel
        self.axes = facts.get("axes", broadcasting if traits.elementwise else None)
        copies = traits.movement and kernel is not None
        self.bounds = facts.get("bounds", of_data if copies else None)
        self.error_flow = facts.get("error_flow", ErrorFlow.COPIED if traits.selects else None)
        self.flops, self.on_sizes, self.combiner = facts.get("flops"), facts.get("on_sizes"), facts.get("combiner")
        self.decomposition: Callable[..., Any] | None = None
        self.composite = False
        """Whether the op is worth keeping by name in a dialect that lacks it but has a way to carry it."""
        self.spelling: Callable[..., Any] = construct
        self.__doc__ = construct.__doc__
        DEFINITIONS[name] = self

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        for argument in args or kwargs.values():
            if isinstance(argument, Placeholder):
                return Call(self, *self.split(args, kwargs))  # type: ignore[return-value]
        return self.construct(*args, **kwargs)

    def __repr__(self) -> str:
        return f"ops.{self.name}"

    @property
    def is_builtin(self) -> bool:
        return self.spelling.__module__.startswith("irt.ops.")

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.spelling)

    @functools.cached_property
    def parameter_types(self) -> dict[str, Any]:
        """The annotation of each parameter. One that has none is an operand, unless it has a default such as -1."""
        defaults = {name: each.default for name, each in self.signature.parameters.items()}
        kinds = {name: Value if x in (None, inspect.Parameter.empty) else type(x) for name, x in defaults.items()}
        hints = get_type_hints(self.spelling, include_extras=True)
        return {name: hints.get(name, kind) for name, kind in kinds.items()}

    @functools.cached_property
    def attribute_types(self) -> dict[str, Any]:
        return {name: kind for name, kind in self.parameter_types.items() if Value not in (kind, *get_args(kind))}

    @functools.cached_property
    def operand_names(self) -> list[str]:
        return [name for name in self.parameter_types if name not in self.attribute_types]

    @functools.cached_property
    def per_axis_attributes(self) -> dict[str, PerAxis]:
        return {name: mark for name, kind in self.attribute_types.items() if (mark := per_axis(kind))}

    @functools.cached_property
    def names_axes(self) -> bool:
        """Whether an attribute says which axes the op works along."""
        return bool(self.per_axis_attributes) or any(kind in (Axis, Axes) for kind in self.attribute_types.values())

    @functools.cached_property
    def _operand_types(self) -> list[Any]:
        return [self.parameter_types[name] for name in self.operand_names]

    def starts(self, op: Op) -> list[Value]:
        """The operands of `op` that say where its window starts on each axis."""
        return op.operands[len(self._operand_types) - 1 :] if Start in self._operand_types else []

    def positions(self, op: Op) -> list[Value]:
        """The operands of `op` that say where to read or write."""
        return [x for x, kind in zip(op.operands, self._operand_types) if kind is Positions] + self.starts(op)

    def is_position(self, index: int) -> bool:
        """Whether the operand at `index` is one of the `positions`."""
        return self._operand_types[min(index, len(self._operand_types) - 1)] in (Positions, Start)

    def attributes_by_axis(self, op: Op) -> tuple[dict[str, Any], dict[int, tuple[Any, ...]]]:
        """The attributes of `op` that are not about axes, and the entries of the others for each axis that it works."""
        about_axes = (Axis, Axes, ResultShape)
        kinds, listed = self.attribute_types, self.per_axis_attributes
        plain = {name: item for name, item in op.attrs.items() if name not in listed and kinds[name] not in about_axes}
        worked = self.worked_axes(op) if listed else ()
        return plain, {axis: tuple([op.attrs[name][axis] for name in listed]) for axis in worked}

    def worked_axes(self, op: Op) -> Ints:
        """The axes that the attributes of `op` name, or on which they are not idle."""
        axes: set[int] = set()
        for name, kind in self.attribute_types.items():
            if kind is Axis or kind is Axes:
                axes.update([op.attrs[name]] if kind is Axis else op.attrs[name])
        for name, mark in self.per_axis_attributes.items():
            entries = enumerate(zip(op.attrs[name], op.operands[0].shape))
            axes.update(axis for axis, (entry, size) in entries if entry != mark.idle_for(size))
        return tuple(sorted(axes))

    def split(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The operands and the attributes among a call's arguments. Optional operands that are absent are left out."""
        arguments = self.signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        operands: list[Any] = []
        attrs = {}
        for name, argument in arguments.arguments.items():
            if name in self.attribute_types:
                attrs[name] = argument
            else:
                operands += argument if isinstance(argument, tuple) else [argument]
        while operands and operands[-1] is None:
            operands.pop()
        return operands, attrs

    def normalise(self, name: str, attribute: Any, rank: int) -> Any:
        """An attribute as ops hold it: hashable, and with axes that count from the front."""
        kind = self.attribute_types[name]
        if kind is Axis:
            return normal_axis(attribute, rank)
        if kind is Axes:
            return normal_axes(attribute, rank)
        if attribute is None and name in self.per_axis_attributes:
            return (self.per_axis_attributes[name].idle,) * rank
        if get_origin(kind) is Literal and attribute not in get_args(kind):
            raise InvalidOp(f"the {name} of {self.name} is one of {get_args(kind)}, not {attribute!r}")
        attribute = _hashable(attribute)
        if not isinstance(attribute, Hashable):
            raise InvalidOp(f"the {name} of {self.name} must be hashable, or else annotated `Value` as an operand")
        return attribute

    def decomposes(self, decomposition: Callable[..., Any]) -> Callable[..., Any]:
        """Give a primitive a lowering for the targets that lack it."""
        self.decomposition = decomposition
        return decomposition

    def traced(self, op: Op) -> Traced:
        """The decomposition on the types and attributes of `op`."""
        return _traced(self, tuple([value.tensor for value in op.operands]), tuple(op.attrs.items()))

    def create(self, operands: Sequence[Value], type: TensorType, /, **attrs: Any) -> Value:
        """The op itself, or its value where that is a small constant."""
        op = Op(self.name, operands, (type,), attrs, traits=self.traits)
        return _fold_constants(op) or op.result


def _hashable(attribute: Any) -> Any:
    return tuple(map(_hashable, attribute)) if type(attribute) in (list, tuple) else attribute


def primitive(
    kernel: Callable[..., Any] | None, traits: Traits = PURE, **facts: Unpack[Facts]
) -> Callable[[Callable[P, R]], Definition[P, R]]:
    """Define an op by its constructor. `kernel` takes the same arguments, with arrays for values."""
    return lambda construct: Definition(construct.__name__, construct, traits, kernel, **facts)


def fused(
    traits: Traits = PURE, composite: bool = False, **facts: Unpack[Facts]
) -> Callable[[Callable[P, R]], Definition[P, R]]:
    """Define an op by its decomposition. Parameters annotated `Value` are operands; the others must be hashable.

    With the trait `weight`, the op is a compressed weight wherever all its operands are weights.
    """
    expect(isinstance(traits, Traits), "@ops.fused() needs its parentheses")

    def define(decomposition: Callable[P, R]) -> Definition[P, R]:
        if (taken := DEFINITIONS.get(decomposition.__name__)) and taken.is_builtin:
            raise InvalidOp(f"the vocabulary has an op called {taken.name} already; choose another name")

        def construct(*args: Any, **kwargs: Any) -> Any:
            return _construct_fused(definition, *definition.split(args, kwargs))

        definition: Definition[P, R] = Definition(decomposition.__name__, construct, traits, None, **facts)
        definition.decomposition = definition.spelling = decomposition
        definition.composite, definition.__doc__ = composite, decomposition.__doc__
        return definition

    return define


def _construct_fused(definition: Definition[..., Any], given: list[Any], attrs: dict[str, Any]) -> Any:
    expect(all(x is not None for x in given), f"{definition.name} needs each optional operand before one that is given")
    dtype = next((item.dtype for item in given if isinstance(item, Value)), None)
    operands = [item if isinstance(item, Value) else constant(item, dtype) for item in given]
    if definition.traits.elementwise and len(operands) > 1:
        operands = stretched_together(operands)
    attrs = {name: definition.normalise(name, item, operands[0].rank) for name, item in attrs.items()}
    key = definition, tuple([value.tensor for value in operands]), tuple(attrs.items())
    types = [value.type for value in _traced(*key).block.results]
    traits = _derived_traits(*key)
    if traits.weight and not all(x.is_weight for x in operands):
        traits = replace(traits, weight=False)
    op = Op(definition.name, operands, types, attrs, traits=traits)
    return (_fold_constants(op) or op.result) if len(types) == 1 else tuple(op.results)


_Attributes = tuple[tuple[str, Any], ...]


@functools.lru_cache(maxsize=4096)
def _traced(definition: Definition[..., Any], types: tuple[TensorType, ...], attrs: _Attributes) -> Traced:
    decomposition = definition.decomposition
    assert decomposition is not None
    return Traced(Block.trace(types, lambda *operands: as_values(decomposition(*operands, **dict(attrs)))))


@functools.lru_cache(maxsize=4096)
def _derived_traits(definition: Definition[..., Any], types: tuple[TensorType, ...], attrs: _Attributes) -> Traits:
    traced = _traced(definition, types, attrs)
    traits = traced.traits(definition.traits)
    if traits.elementwise or definition.axes or not traced.is_elementwise:
        return traits
    try:  # A decomposition that looks at its operand's shape takes other steps, or fails, on scalars.
        on_scalars = _traced(definition, tuple([TensorType((), type.dtype) for type in types]), attrs)
    except (Error, LookupError, ValueError):
        return traits
    broadcasts = traced.block.results[0].shape == broadcast_shapes(*(type.shape for type in types))
    return replace(traits, elementwise=broadcasts and on_scalars.formula() == traced.formula())


def expect(condition: object, otherwise: str) -> None:
    """For a constructor: raise `InvalidOp` for the reason `otherwise`, unless `condition` holds."""
    if not condition:
        raise InvalidOp(otherwise)


def as_values(results: Value | Sequence[Value]) -> list[Value]:
    """The results of a constructor as a list, whether it gives one or several."""
    return [results] if isinstance(results, Value) else list(results)


def _stretch_axes(op: Op) -> AxisSignature:
    changed = [axis for axis, (old, new) in enumerate(zip(op.operands[0].shape, op.result.shape)) if old != new]
    return signature_of([range(op.result.rank)], range(op.result.rank), indexed=changed)


@primitive(np.broadcast_to, MOVEMENT, axes=_stretch_axes)
def stretch(x: Value, shape: ResultShape) -> Value:
    """`x`, each of whose axes turns out at run time to have either the size in `shape` or 1, broadcast to that.

    Broadcasting makes this explicit, so that passes can take each axis of an operand to be 1 or that of the result.
    """
    if tuple(shape) == x.shape:
        return x
    if all(old in (1, new) for old, new in zip(x.shape, shape)):
        spread: Value = DEFINITIONS["broadcast_to"](x, shape)
        return spread
    possible = (may_equal(old, new) or may_equal(old, 1) for old, new in zip(x.shape, shape, strict=True))
    expect(all(possible), f"cannot broadcast {x.shape} to {tuple(shape)}")
    return stretch.create([x], TensorType(tuple(shape), x.dtype), shape=tuple(shape))


def stretched_together(operands: list[Value], tail: int = 0) -> list[Value]:
    """`operands` with each axis before the last `tail` either of size 1 or as long as it is in their broadcast."""
    if all(all_fixed(x.shape) for x in operands):
        return operands
    shape = broadcast_shapes(*[x.shape[: x.rank - tail] for x in operands])

    def stretched(x: Value) -> Value:
        own, rest = x.shape[: x.rank - tail], x.shape[x.rank - tail :]
        return stretch(x, [1 if old == 1 else new for old, new in zip(own, shape[len(shape) - len(own) :])] + [*rest])

    return list(map(stretched, operands))


def _constant_axes(op: Op) -> AxisSignature:
    long = long_axes(op.result.shape)
    return signature_of([], range(op.result.rank), scanned=long if op.result.scalar is None else ())


def _constant_bounds(op: Op, ranges: RangeLookup) -> Range:
    weight, dtype = op.attrs["value"], op.result.dtype
    too_large = (dtype.is_float or dtype.bits <= 8) and weight.size > _LARGEST_READ and weight.splat is None
    if not weight.known or not weight.size or too_large or dtype.kind in ("complex", "string"):
        return UNBOUNDED
    values = weight.array() if weight.splat is None else weight.splat
    low, high = values.min().item(), values.max().item()
    return Range(low, high) if low <= high else UNBOUNDED


@primitive(
    lambda value, dtype=None: value.array(),
    _CONSTANT,
    axes=_constant_axes,
    bounds=_constant_bounds,
    error_flow=ErrorFlow.COPIED,
)
def constant(value: Any, dtype: DType | None = None) -> Value:
    """A `Weight`, or anything that NumPy makes an array of. A symbolic size gives its `size_value`."""
    if isinstance(value, SymDim):
        converted: Value = DEFINITIONS["cast"](size_value(value), dtype or I32)
        return converted
    if not isinstance(value, Weight):
        with np.errstate(over="ignore"):
            value = ArrayWeight(value, dtype)
    return Op("constant", (), (value.type,), {"value": value}, traits=_CONSTANT).result


@primitive(
    lambda size: size,
    axes=broadcasting,
    bounds=lambda op, ranges: Range(*np.clip(bounds_of(op.attrs["size"]), *I32.limits).astype(int).tolist()),
    error_flow=ErrorFlow.COPIED,
)
def size_value(size: Dim) -> Value:
    """A size as an int32 scalar."""
    return size_value.create([], TensorType((), I32), size=size) if isinstance(size, SymDim) else constant(size, I32)


def full(shape: Sequence[Dim], value: Any, dtype: DType) -> Value:
    """One value everywhere. It takes no memory at any size."""
    if not all_fixed(shape):
        spread: Value = DEFINITIONS["broadcast_to"](full((), value, dtype), shape)
        return spread
    with np.errstate(over="ignore"):
        element = np.asarray(value, dtype.numpy).reshape(())
    return constant(_splat(tuple(shape), element.tobytes(), element.dtype, dtype))


@functools.lru_cache(maxsize=4096)
def _splat(shape: Ints, element: bytes, held_as: np.dtype[Any], dtype: DType) -> Weight:
    """Shared, as a graph spells the same few thousands of times."""
    return ArrayWeight(np.broadcast_to(np.ndarray((), held_as, element), shape), dtype)


def rebuild_all(op: Op, *operands: Value, **changes: Any) -> list[Value]:
    """What `op` gives on other `operands`, with `changes` to its attributes."""
    return as_values(op.definition(*(operands or op.operands), **(op.attrs | changes)))


def rebuild(op: Op, *operands: Value, **changes: Any) -> Value:
    """`rebuild_all` for an op with one result."""
    result: Value = DEFINITIONS[op.name](*(operands or op.operands), **(op.attrs | changes))
    return result


def decompose(op: Op) -> list[Value]:
    """The results of `op`, computed by simpler ops."""
    if (decomposition := DEFINITIONS[op.name].decomposition) is None:
        raise Decline(f"{op.name} has no decomposition")
    return as_values(decomposition(*op.operands, **op.attrs))


def decomposition_block(op: Op) -> Block:
    """The decomposition of `op` as a block that takes its operands. It is shared: clone it to change it."""
    block: Block = DEFINITIONS[op.name].traced(op).block
    return block


def _fold_constants(op: Op) -> Value | None:
    weights = []
    for operand in op.operands:
        if (weight := operand.weight) is None:
            return None
        weights.append(weight)
    type = op.result.tensor
    if not weights or op.traits.weight:
        return None
    if op.name == "assume_shape":  # It may be all that tells the value of a size.
        return None
    if op.traits.movement and len(weights) == 1 and weights[0].splat is not None:
        is_spelt_so = op.name == "broadcast_to" and not op.operands[0].rank and not type.is_static
        return None if is_spelt_so else full(type.shape, weights[0].splat, type.dtype)
    if not type.is_static or op.name == "broadcast_to" or symbolic_sizes(op.attrs.values()):
        return None
    if type.size <= SMALL and all(weight.is_small for weight in weights):
        return constant(evaluate(op, [weight.array() for weight in weights])[0], type.dtype)
    return None
