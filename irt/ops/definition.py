"""How a vocabulary op is defined, built and evaluated.

An op's *constructor* checks its arguments, infers the result type and applies the op's *folds*: the few exact
simplifications that never cost anything, such as merging two reshapes. A *primitive* has a NumPy kernel. A *fused* op
has only its decomposition, which gives its type, its value, and its lowering for a target that lacks it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Generic, NoReturn, ParamSpec, TypeAlias, TypeVar, get_args, get_type_hints

import numpy as np

from irt.errors import Decline, InvalidOp
from irt.ir import F32, SMALL, Array, ArrayWeight, Block, DType, Op, Shape, TensorType, Traits, Value, Weight

P = ParamSpec("P")
R = TypeVar("R")

Axis: TypeAlias = Annotated[int, "axis"]
"""One axis; a negative one counts from the end. In a rule's pattern it also matches a list of one axis."""
Axes: TypeAlias = Annotated[int | Sequence[int], "axes"]
"""Any number of axes. Ops hold them as a sorted tuple."""
Precision: TypeAlias = Callable[[DType], "np.dtype[Any]"]
"""What the values of each element type are held in during evaluation."""

PURE = Traits(pure=True, vocabulary=True)
ELEMENTWISE = replace(PURE, elementwise=True)
REDUCTION = replace(PURE, reduction=True)
MOVEMENT = replace(PURE, movement=True)
EFFECT = Traits(vocabulary=True)
_CONSTANT = replace(PURE, weight=True)

DEFINITIONS: dict[str, Definition[..., Any]] = {}


class Placeholder(Value):
    """A value in a rule's pattern. An op applied to one is not built but recorded as a `Call`."""

    __slots__ = ()

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a pattern cannot look at a value's {name}, nor use a helper that does, such as squeeze; "
            "spell the op itself, and look at what matched in a function passed as `to`"
        )

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a pattern is traced once, so Python cannot test, compare, index or convert what it captures; "
            "use ops such as ops.less and ops.slice, or do that in a function passed as `to`"
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __float__ = __index__ = __floordiv__ = _refuse
    __hash__ = Value.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Value | None) else self._refuse()

    def __repr__(self) -> str:
        return "<pattern>"


class Call(Placeholder):
    __slots__ = ("attrs", "definition", "operands")

    def __init__(self, definition: Definition[..., Any], operands: list[Any], attrs: dict[str, Any]) -> None:
        # Graphs spell a square as a product.
        if definition.name == "power" and not isinstance(operands[1], Value) and operands[1] == 2:
            definition, operands = DEFINITIONS["multiply"], [operands[0]] * 2
        self.definition, self.operands, self.attrs = definition, operands, attrs


class Definition(Generic[P, R]):
    """A vocabulary op. Calling it gives the result of a floating op, or of its folds.

    `definition(*op.operands, **op.attrs)` builds `op` again.
    """

    def __init__(self, name: str, construct: Callable[P, R], traits: Traits, kernel: Callable[..., Any] | None) -> None:
        self.name, self.construct, self.traits, self.kernel = name, construct, traits, kernel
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

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.spelling)

    @functools.cached_property
    def attribute_types(self) -> dict[str, Any]:
        """The annotation of each parameter that is not an operand."""
        hints = get_type_hints(self.spelling, include_extras=True)
        return {
            name: hints[name]
            for name in self.signature.parameters
            if name in hints and Value not in (hints[name], *get_args(hints[name]))
        }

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
        if self.attribute_types[name] is Axis:
            return normal_axis(attribute, rank)
        if self.attribute_types[name] is Axes:
            return normal_axes(attribute, rank)
        return tuple(attribute) if isinstance(attribute, list) else attribute

    def decomposes(self, decomposition: Callable[..., Any]) -> Callable[..., Any]:
        """Give a primitive a lowering for the targets that lack it."""
        self.decomposition = decomposition
        return decomposition

    def create(self, operands: Sequence[Value], type: TensorType, /, **attrs: Any) -> Value:
        """The op itself, or its value where that is a small constant."""
        op = Op(self.name, operands, (type,), attrs, traits=self.traits)
        return _fold_constants(op) or op.result


def primitive(kernel: Callable[..., Any] | None, traits: Traits = PURE) -> Callable[[Callable[P, R]], Definition[P, R]]:
    """Define an op by its constructor. `kernel` takes the same arguments, with arrays for values."""
    return lambda construct: Definition(construct.__name__, construct, traits, kernel)


def fused(traits: Traits = PURE, composite: bool = False) -> Callable[[Callable[P, R]], Definition[P, R]]:
    """Define an op by its decomposition. Parameters annotated `Value` are operands; the others must be hashable."""
    check(isinstance(traits, Traits), "@ops.fused() needs its parentheses")

    def define(decomposition: Callable[P, R]) -> Definition[P, R]:
        if (taken := DEFINITIONS.get(decomposition.__name__)) and taken.spelling.__module__.startswith("irt.ops."):
            raise InvalidOp(f"the vocabulary has an op called {taken.name} already; choose another name")

        def construct(*args: Any, **kwargs: Any) -> Any:
            operands, attrs = definition.split(args, kwargs)
            check(None not in operands, f"{definition.name} needs each optional operand before one that is given")
            operands = [item if isinstance(item, Value) else constant(item, operands[0].dtype) for item in operands]
            attrs = {name: definition.normalise(name, item, operands[0].rank) for name, item in attrs.items()}
            results = _decomposed(definition, tuple([value.tensor for value in operands]), tuple(attrs.items())).results
            if len(results) == 1:
                return definition.create(operands, results[0].tensor, **attrs)
            return tuple(Op(definition.name, operands, [value.type for value in results], attrs, traits=traits).results)

        definition: Definition[P, R] = Definition(decomposition.__name__, construct, traits, None)
        definition.decomposition = definition.spelling = decomposition
        definition.composite, definition.__doc__ = composite, decomposition.__doc__
        return definition

    return define


def check(condition: object, otherwise: str) -> None:
    if not condition:
        raise InvalidOp(otherwise)


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidOp(f"a tensor of rank {rank} has no axis {axis}")
    return int(axis) % rank


def normal_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    return tuple(sorted({normal_axis(axis, rank) for axis in ((axes,) if isinstance(axes, int) else axes)}))


def as_values(results: Value | Sequence[Value]) -> list[Value]:
    return [results] if isinstance(results, Value) else list(results)


@primitive(lambda value, dtype=None: value.array(), _CONSTANT)
def constant(value: Any, dtype: DType | None = None) -> Value:
    """A `Weight`, or anything that NumPy makes an array of."""
    if not isinstance(value, Weight):
        with np.errstate(over="ignore"):
            value = ArrayWeight(value, dtype)
    return Op("constant", (), (value.type,), {"value": value}, traits=_CONSTANT).result


def full(shape: Sequence[int], value: Any, dtype: DType) -> Value:
    """A constant with one value everywhere. It takes no memory at any size."""
    with np.errstate(over="ignore"):
        element = np.asarray(value, dtype.numpy).reshape(())
    return constant(_splat(tuple(shape), element.tobytes(), element.dtype, dtype))


@functools.lru_cache(maxsize=4096)
def _splat(shape: Shape, element: bytes, held_as: np.dtype[Any], dtype: DType) -> Weight:
    """Shared, as a graph spells the same few thousands of times."""
    return ArrayWeight(np.broadcast_to(np.ndarray((), held_as, element), shape), dtype)


def rebuild(op: Op, *operands: Value, **changes: Any) -> Value:
    """What the single-result `op` gives on other `operands`, with `changes` to its attributes."""
    result: Value = DEFINITIONS[op.name](*(operands or op.operands), **(op.attrs | changes))
    return result


def decompose(op: Op) -> list[Value]:
    """The results of `op`, computed by simpler ops."""
    if (decomposition := DEFINITIONS[op.name].decomposition) is None:
        raise Decline(f"{op.name} has no decomposition")
    return as_values(decomposition(*op.operands, **op.attrs))


def decomposed(op: Op) -> Block:
    """The decomposition of `op` as a block that takes its operands. It is shared: clone it to change it."""
    return _decomposed(DEFINITIONS[op.name], tuple([value.tensor for value in op.operands]), tuple(op.attrs.items()))


@functools.lru_cache(maxsize=1024)
def _decomposed(
    definition: Definition[..., Any], types: tuple[TensorType, ...], attrs: tuple[tuple[str, Any], ...]
) -> Block:
    decomposition = definition.decomposition
    assert decomposition is not None
    return Block.trace(types, lambda *operands: as_values(decomposition(*operands, **dict(attrs))))


def as_written(dtype: DType) -> np.dtype[Any]:
    return dtype.numpy


def at_least_f32(dtype: DType) -> np.dtype[Any]:
    return (F32 if dtype.is_float and dtype.bits < 32 else dtype).numpy


def evaluate(op: Op, arrays: Sequence[Array], precision: Precision = as_written) -> list[Array]:
    """The results of a pure op without regions. Like hardware, it computes in at least 32 bits and rounds once."""

    def inside(dtype: DType) -> np.dtype[Any]:
        return at_least_f32(dtype) if precision is as_written else precision(dtype)

    with np.errstate(all="ignore"):
        # A cast rounds once by itself, and widening a large weight first would only cost time.
        if not (op.traits.movement or op.name == "cast"):
            arrays = [array.astype(inside(value.dtype), copy=False) for array, value in zip(arrays, op.operands)]
        if (kernel := DEFINITIONS[op.name].kernel) is not None:
            results = [kernel(*arrays, **op.attrs)]
        else:
            body = decomposed(op)
            known = dict(zip(body.arguments, arrays))
            for step in body:
                if step is not body.last:
                    nested = as_written if op.traits.movement else inside
                    known.update(zip(step.results, evaluate(step, [known[value] for value in step.operands], nested)))
            results = [known[value] for value in body.results]
        return [
            np.asarray(array).astype(precision(value.dtype), copy=False) for array, value in zip(results, op.results)
        ]


def _fold_constants(op: Op) -> Value | None:
    weights = []
    for operand in op.operands:
        if (weight := operand.weight) is None:
            return None
        weights.append(weight)
    type = op.result.tensor
    if not weights or not type.is_static:
        return None
    if op.traits.movement and len(weights) == 1 and weights[0].splat is not None:
        return full(type.shape, weights[0].splat, type.dtype)
    if type.size <= SMALL and all(weight.is_small for weight in weights) and op.name != "broadcast_to":
        return constant(evaluate(op, [weight.array() for weight in weights])[0], type.dtype)
    return None
