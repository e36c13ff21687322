"""The sizes of made-up inputs."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Container, Iterator

from irt import ops
from irt.dialects.mil.form import SHAPES
from irt.inputs import held_tensor
from irt.ir import Block, Function, Op, TensorType
from irt.shapes import Assignment, Shape, Variable, estimate, ordered_variables, variables_of

_FREE_SIZE = 4
"""The value of a size variable of which the model says nothing."""
_LONG = (140_001, 20_011, 4_099, 1_031, 257, 67, 17, 9)
"""At the first, a sum of halves overflows fp16. At the third, fp16 skips positions and fp32 their squares."""
_LONGEST_LOOP = 257
_LENGTHS = (64, 1024, 16384)
_MOST_ELEMENTS = 1 << 25
_CHEAP_ELEMENTS = 1 << 21


def _declared_shapes(function: Function) -> list[Shape]:
    return [held_tensor(value, name).shape for name, value in zip(function.input_names, function.inputs)]


def sample_sizes(function: Function, variant: int = 0) -> Assignment:
    """The sizes of the inputs of an expanded function: their defaults, or with a `variant` others that it allows.

    A variant gives different sizes to the variables, except to those that broadcast against each other.
    """
    declared = _declared_shapes(function)
    sizes = Assignment()
    for shape, attrs in zip(declared, function.input_attrs):
        if variant and (choices := attrs.get(SHAPES)):
            sizes.learn(shape, choices[variant % len(choices)])
    variables = [each for each in ordered_variables(itertools.chain(*declared)) if each not in sizes]
    groups = _broadcast_together(function, variables) if variant else [[variable] for variable in variables]
    for number, group in enumerate(groups):
        wish = _within_bounds(1, group) + variant + number if variant else group[0].default or _FREE_SIZE
        sizes |= dict.fromkeys(group, _within_bounds(wish, group))
    return sizes


def typical_sizes(function: Function, length: int) -> Assignment:
    """Sizes at which a model does real work: a batch of 2, and lengths of at least `length` where they may be."""
    declared = _declared_shapes(function)
    if any(SHAPES in attrs for attrs in function.input_attrs):
        return sample_sizes(function)
    lengths = variables_of(size for shape in declared for size in (shape[1:] or shape))
    sizes = Assignment()
    for group in size_groups(function):
        for variable in group:
            wish = 2 if lengths.isdisjoint(group) else max(variable.default or 0, length)
            sizes[variable] = variable.nearest(wish)
    return sizes


def ever_longer_sizes(function: Function) -> Iterator[Assignment]:
    """`typical_sizes` to try in turn, since a model may need a longer input than it declares."""
    first, *others = (typical_sizes(function, length) for length in _LENGTHS)
    yield first
    yield from (sizes for sizes in others if sizes != first and fits_in_memory(function, sizes))


def fits_in_memory(function: Function, sizes: Assignment) -> bool:
    """A length that suits audio would fill the memory as both sides of an image, or of attention's scores."""
    values = itertools.chain(function.inputs, *(op.results for op in _steps(function.body)))
    elements = {x.size for x in values if isinstance(x.type, TensorType) and not x.type.is_static}
    return all(estimate(sizes.resolve(size)) <= _MOST_ELEMENTS for size in elements)


def size_groups(function: Function) -> list[list[Variable]]:
    """The variables in the sizes of the inputs of an expanded function. Those that broadcast together are a group."""
    variables = ordered_variables(itertools.chain(*_declared_shapes(function)))
    return _broadcast_together(function, variables) if variables else []


def long_sizes(function: Function, chosen: Container[int]) -> Iterator[Assignment]:
    """Sizes at which the `chosen` of the `size_groups` are long and differ, from the longest that is cheap to run down.

    Of enumerated shapes, it is the largest.
    """
    if listed := max((attrs.get(SHAPES, ()) for attrs in function.input_attrs), key=len, default=()):
        yield sample_sizes(function, len(listed) + max(range(len(listed)), key=lambda i: math.prod(listed[i])))
        return
    steps, groups, small = list(_steps(function.body)), size_groups(function), sample_sizes(function, 1)
    values = itertools.chain(function.inputs, *(op.results for op in steps))
    tensors = Counter(x.size for x in values if isinstance(x.type, TensorType))

    def elements(sizes: Assignment) -> int:
        return sum(count * estimate(sizes.resolve(size)) for size, count in tensors.items())

    most, seen = 2 * elements(small) + _CHEAP_ELEMENTS, [small]
    has_loops = any(op.regions for op in steps)
    for length in (length for length in _LONG if length <= _LONGEST_LOOP or not has_loops):
        sizes = Assignment(small)
        for number, group in enumerate(groups):
            if number in chosen:
                sizes |= dict.fromkeys(group, _within_bounds(length + 2 * number, group))
        if sizes not in seen and elements(sizes) <= most:
            seen.append(sizes)
            yield sizes


def _steps(block: Block) -> Iterator[Op]:
    """With fused ops spelt out, since what is inside may grow faster than the result, as the scores of attention do."""
    for op in block.walk():
        is_fused = op.traits.vocabulary and op.traits.pure and ops.DEFINITIONS[op.name].kernel is None
        yield from _steps(ops.decomposition_block(op)) if is_fused and not op.traits.elementwise else [op]


def _within_bounds(wish: int, group: list[Variable]) -> int:
    return int(max(min(wish, *(each.high for each in group)), *(each.low for each in group)))


def _broadcast_together(function: Function, variables: list[Variable]) -> list[list[Variable]]:
    groups = [[variable] for variable in variables]
    for op in function.body.walk():
        for old, new in zip(op.operands[0].shape, op.result.shape) if op.name == "stretch" else ():
            joined = [group for group in groups if old != new and variables_of([old, new]).intersection(group)]
            if len(joined) > 1:
                groups = [*(group for group in groups if group not in joined), list(itertools.chain(*joined))]
    return groups
