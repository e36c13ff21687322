"""Finding the weights that can be compressed, and reading each as a matrix of (outputs, inputs)."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.ir import Array, Module, Op, Value, Weight, attribute_key, is_float
from irt.ir.sharing import DistinctWeights
from irt.ops.conv_kernels import windows_of
from irt.ops.signatures import Labels
from irt.shapes import Ints, fixed, inverse_permutation, long_axes, permuted, without_ones

SMALLEST = 2048
"""A weight of fewer elements than this is no layer."""


class Use(NamedTuple):
    """A product that multiplies by a weight, or a `gather` that looks rows up in it."""

    op: Op
    position: int
    """Which operand the weight is."""
    constant: Value
    factors: Labels
    """For each axis of the constant, its factor in the op's axis signature."""

    @property
    def is_lookup(self) -> bool:
        return self.op.name == "gather"

    @property
    def input(self) -> Value:
        return self.op.operands[1 - self.position]

    @property
    def site(self) -> Hashable:
        """Equal for the uses that multiply the very same rows of inputs."""
        if self.op.name == "conv":
            return self.input, attribute_key(self.op.attrs), permuted(self.constant.shape, self.axes[1])
        return self.input, self.axes_of_input

    @property
    def axes(self) -> tuple[Ints, Ints]:
        """The axes of the constant that run along the matrix's outputs, and those that run along its inputs."""
        own, axes = ops.signature(self.op), range(len(self.factors))
        if self.is_lookup:
            count = self.op.attrs["axis"] + 1
            return self._axes_for(own.operands[0][:count]), self._axes_for(own.operands[0][count:])
        if self.op.name == "conv":
            outputs, *inputs = permuted(own.operands[1], self.op.attrs["layout"].kernel)
            return self._axes_for((outputs,)), self._axes_for(tuple(inputs))
        outputs = tuple([axis for axis in axes if self.factors[axis] in own.results[0]])
        return outputs, tuple([axis for axis in axes if axis not in outputs])

    def _axes_for(self, factors: Labels) -> Ints:
        return tuple([self.factors.index(factor) for factor in factors])

    @property
    def axes_of_input(self) -> Ints:
        """The axes of `input` that a scale for each input channel runs along."""
        if self.op.name == "conv":
            return (self.op.attrs["layout"].input[1],)
        labels = ops.signature(self.op).operands[1 - self.position]
        return tuple([labels.index(self.factors[axis]) for axis in self.axes[1]])

    @property
    def axes_of_result(self) -> Ints:
        """Those of the result that a scale for each output runs along."""
        labels = ops.signature(self.op).results[0]
        return tuple([labels.index(self.factors[axis]) for axis in self.axes[0]])

    @property
    def taps(self) -> int:
        """How many neighbouring columns of the matrix read one input channel."""
        return math.prod(fixed(permuted(self.constant.shape, self.axes[1][1:]))) if self.op.name == "conv" else 1

    @property
    def bias(self) -> Value | None:
        return self.op.operand("bias") if "bias" in self.op.definition.operand_names else None

    def input_rows(self, array: Array, most: int, random: np.random.Generator) -> Array:
        """Up to `most` of the rows that the matrix is multiplied by when `input` is `array`."""
        if self.op.name == "conv":
            attrs, window = self.op.attrs, fixed(permuted(self.constant.shape, self.axes[1][1:]))
            spacing = (attrs[name] for name in ("strides", "padding", "dilation", "input_dilation"))
            windows = windows_of(array.transpose(attrs["layout"].input), window, *spacing)
            grouped = windows.reshape(len(windows), attrs["groups"], -1, *windows.shape[2:])
            source, count = np.moveaxis(grouped, 2, array.ndim), array.ndim
        else:
            count = array.ndim - len(self.axes_of_input)
            source = np.moveaxis(array, self.axes_of_input, range(count, array.ndim))
        total, columns = math.prod(source.shape[:count]), math.prod(source.shape[count:])
        if total > most:
            source = source[np.unravel_index(np.sort(random.choice(total, most, replace=False)), source.shape[:count])]
        return source.reshape(-1, columns).astype(np.float32, copy=False)


@dataclass(eq=False)
class Layer:
    """One weight, wherever it is read."""

    constants: list[Value]
    uses: list[Use]
    is_all_products: bool
    """Whether nothing reads it but products that see the same matrix, so that scales can be taken out of it."""

    def __post_init__(self) -> None:
        self.first = next((use for use in self.uses if not use.is_lookup), self.uses[0])
        """The use that decides which axes are the outputs."""
        assert self.first.constant.weight is not None
        self.weight: Weight = self.first.constant.weight
        outputs, inputs = self.first.axes
        self.perm = outputs + inputs
        self.output_shape, self.input_shape = permuted(self.weight.shape, outputs), permuted(self.weight.shape, inputs)
        self.rows, self.columns = math.prod(self.output_shape), math.prod(self.input_shape)
        self.is_embedding = any(use.is_lookup for use in self.uses)
        self.products = [
            use for use in self.uses if not use.is_lookup and _orientation(use) == _orientation(self.first)
        ]
        """The uses whose inputs are rows for the matrix."""

    @property
    def op(self) -> Op:
        return self.first.op

    def matrix(self) -> Array:
        return self.weight.array().transpose(self.perm).reshape(self.rows, self.columns)

    def as_stored(self, matrix: Array) -> Array:
        return matrix.reshape(self.output_shape + self.input_shape).transpose(inverse_permutation(self.perm))


@dataclass(eq=False)
class Bundle:
    """Layers that multiply the same inputs, as those of queries, keys and values do. They are calibrated as one."""

    layers: list[Layer] = field(default_factory=list)

    @property
    def sites(self) -> list[list[Use]]:
        """The products, by the input that they share."""
        found = defaultdict[Hashable, list[Use]](list)
        for use in (use for layer in self.layers for use in layer.products):
            found[use.site].append(use)
        return list(found.values())


def _orientation(use: Use) -> Hashable:
    """Equal for the uses that read the same bytes as the same matrix."""
    shape, (outputs, inputs) = use.constant.shape, use.axes
    long = long_axes(shape)
    return without_ones(shape), *([long.index(axis) for axis in axes if axis in long] for axes in (outputs, inputs))


def _readers(constant: Value, x: Value, perm: Ints) -> Iterator[Use | None]:
    """Each use of `x`, which is `constant` transposed by `perm`. None stands for a reader of another kind."""
    for op, positions in x.users.items():
        position = positions[0]
        if op.name == "transpose":
            yield from _readers(constant, op.result, permuted(perm, op.attrs["perm"]))
        elif len(positions) == 1 and _is_use(op, position):
            yield Use(op, position, constant, permuted(ops.signature(op).operands[position], inverse_permutation(perm)))
        else:
            yield None


def _is_use(op: Op, position: int) -> bool:
    if op.name == "gather":
        return position == 0 and not op.attrs["batch_dims"] and op.attrs["axis"] < op.operands[0].rank - 1
    if not (op.traits.vocabulary and op.traits.contraction):
        return False
    # An op that can have a bias adds it along the outputs of its second operand.
    positions = (1,) if "bias" in op.definition.operand_names else (0, 1)
    return position in positions and not op.operands[1 - position].is_weight


def large_weights(module: Module) -> Iterator[tuple[Value, Weight]]:
    """The constants that could be layers."""
    for op in _ops_in_order(module):
        weight = op.result.weight if op.name == "constant" else None
        if weight and is_float(op.result) and weight.size >= SMALLEST and weight.splat is None:
            yield op.result, weight


def find_layers(module: Module) -> list[Layer]:
    """In the order in which they are first read."""
    places = {op: place for place, op in enumerate(_ops_in_order(module))}
    alike, distinct = defaultdict[Hashable, list[Value]](list), DistinctWeights()
    for x, weight in large_weights(module):
        alike[distinct.add(weight) if weight.known else x].append(x)
    layers = []
    for constants in alike.values():
        readers = [reader for x in constants for reader in _readers(x, x, tuple(range(x.rank)))]
        if uses := sorted(filter(None, readers), key=lambda use: places[use.op]):
            is_plain = all(use and not use.is_lookup and _orientation(use) == _orientation(uses[0]) for use in readers)
            layers.append(Layer(constants, uses, is_plain))
    return sorted(layers, key=lambda layer: places[layer.op])


def _ops_in_order(module: Module) -> Iterator[Op]:
    """Those of the entry point come first."""
    for function in sorted(module.functions, key=lambda function: function != module.main):
        yield from function.body.walk(opaque=False)


def bundled(layers: list[Layer]) -> list[Bundle]:
    bundles = defaultdict[Hashable, Bundle](Bundle)
    for layer in layers:
        bundles[layer.first.site if layer.products else layer].layers.append(layer)
    return list(bundles.values())
