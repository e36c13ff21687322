"""The inputs that a function is checked on: the user's, or made-up ones that the original can take."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irt.analysis.runnable import Runnable
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.errors import InputError
from irt.inputs import Sample
from irt.ir import Array
from irt.samples import ever_longer_sizes, generate_inputs, long_sizes, sample_sizes, size_groups
from irt.settings import Settings
from irt.shapes import Assignment, Ints, fixed
from irt.shapes.dims import variables_of

_BUDGET = 0.5
"""About how many seconds the original may take on all made-up inputs together. A few are always tried."""
_LONG_SYMBOLS = 3
_FEW_INTEGERS = 8
"""An input of no more integers than this may be positions or lengths."""
_SPARE_TURNS = 2000


class _Recipe(NamedTuple):
    style: str
    variant: int = 0
    """Which of the small sizes, as for `sample_sizes`."""
    long: Sequence[int] = ()
    """Which groups of symbols are long."""

    @property
    def is_typical(self) -> bool:
        return self.style in ("normal", "positive")


@dataclass
class Case:
    """One set of inputs, and what the original gives for it as it is written."""

    name: str
    """What messages call it."""
    inputs: dict[str, Array]
    original: list[Array]
    turns: int
    """How often the original entered a loop's body or a branch."""
    is_typical: bool = True
    """Whether the model should expect such values."""
    is_ordinary: bool = True
    """Whether it should expect such sizes too."""
    is_extreme: bool = False
    """Whether the values are far larger than a model can be expected to take."""


def given_cases(before: Subject, samples: Sequence[Sample]) -> Iterator[Case]:
    for sample in samples:
        try:
            outputs = before.run(list(sample.values()))
        except InputError as error:
            raise InputError(f"the original cannot run on it: {error}", sample.name) from None
        yield Case(sample.name, sample, outputs, before.turns)


def made_up_cases(before: Subject, after: Subject, standard: Standard, settings: Settings) -> Iterator[Case]:
    """As many as are cheap, with those that tell most first."""
    maker = _Maker(before, settings, for_backend=not after.is_interpreted)
    first = maker.first(after)
    yield first
    is_flexible = bool(size_groups(before.function))
    count = max(int(_BUDGET / before.seconds(first.turns)), 2 + is_flexible)
    recipes = list(_recipes(before, standard, settings))
    if any((array != array).any() for array in first.original):  # It may take the root or logarithm of an input.
        recipes.sort(key=lambda recipe: recipe.style != "positive" or bool(recipe.long))
    for seed, recipe in enumerate(recipes[: count - 1], 1):
        if case := maker.further(recipe, seed, after, 2 * first.turns + _SPARE_TURNS):
            yield case


def default_shapes(subject: Subject) -> list[Ints] | None:
    """The shapes of the inputs, if they are flexible and the model says what they usually are."""
    variables = variables_of(size for shape in subject.shapes for size in shape)
    if not variables or any(variable.default is None for variable in variables):
        return None
    sizes = sample_sizes(subject.function)
    return [fixed(map(sizes.resolve, shape)) for shape in subject.shapes]


def tamed(inputs: dict[str, Array], kept: Container[str] = ()) -> Iterator[dict[str, Array]]:
    """`inputs`, and then the same with positions and lengths that nearly any graph can take."""
    yield inputs
    free = {name: x for name, x in inputs.items() if x.dtype.kind in "iu" and name not in kept}
    if few := {name: x for name, x in free.items() if x.size <= _FEW_INTEGERS}:
        for fill in (1, 0):
            yield inputs | {name: np.full_like(x, fill) for name, x in few.items()}
    if len(free) > len(few):
        yield inputs | {name: np.asarray(np.clip(x, 0, 1)) for name, x in free.items()}


def _recipes(subject: Subject, standard: Standard, settings: Settings) -> Iterator[_Recipe]:
    if not subject.function.inputs:
        return
    has_floats, groups = subject.takes_floats, range(len(size_groups(subject.function)))
    yield _Recipe("silent" if has_floats else "zero")
    if groups:
        yield _Recipe("positive", long=groups)
    yield from (_Recipe("positive", 2), _Recipe("large", 1), _Recipe("normal", 1), _Recipe("tied", 2))
    if len(groups) > 1:
        yield from (_Recipe("positive", long=[group]) for group in groups[:_LONG_SYMBOLS])
    if has_floats:
        yield from map(_Recipe, ("zero", "small", "tiny", "huge"))
        if standard.by_element and not settings.assume_finite:
            yield from map(_Recipe, ("nan", "infinite") if standard.same_bits else ("nan",))


def _is_vast(array: Array) -> bool:
    return array.dtype.kind in "iu" and bool((np.abs(array.astype(np.float64)) >= np.iinfo(np.int16).max).any())


class _Maker:
    def __init__(self, subject: Subject, settings: Settings, for_backend: bool) -> None:
        """A backend may stop where NumPy gives an empty tensor, as for a kernel that is longer than its input."""
        model = Runnable(subject.function) if for_backend and size_groups(subject.function) else None
        self._needs_elements = model if model and model.least([]) else None
        self._subject, self._function, self._settings = subject, subject.function, settings
        function = subject.function
        names = settings.assume_range if function in function.module.main_and_copies else ()
        self._assumed = {function.input_names[function.input_index(name)] for name in names}
        self._least = Assignment()
        """The sizes of the first case, if the model needs longer inputs than it declares."""

    def first(self, after: Subject) -> Case:
        """Ordinary inputs, of the result's default shape if it has one. It is an error if the original takes none."""
        errors: list[InputError] = []
        for is_strict in (True, False):  # Some models read beyond a table whatever their inputs.
            for number, sizes in enumerate(self._first_sizes(after)):
                try:
                    case = self._make(_Recipe("normal"), 0, sizes, is_strict)
                except InputError as error:
                    errors.append(error)
                    continue
                self._least = sizes if number else Assignment()
                return case
        drawn = self._described(_Recipe("normal"), generate_inputs(self._function, self._settings))
        cause = f"the original cannot run on {drawn}: {errors[0].cause}. Give samples with --inputs"
        raise InputError(cause, errors[0].location)

    def _first_sizes(self, after: Subject) -> Iterator[Assignment]:
        if shapes := default_shapes(after):
            with suppress(InputError):
                yield self._sizes_for(shapes)
        yield sample_sizes(self._function)
        if size_groups(self._function):
            yield from ever_longer_sizes(self._function)

    def _sizes_for(self, shapes: Sequence[Ints]) -> Assignment:
        sizes = Assignment()
        for declared, shape in zip(self._subject.shapes, shapes):
            sizes.learn(declared, shape if len(shape) == len(declared) else ())
        return Assignment(sample_sizes(self._function) | sizes)

    def further(self, recipe: _Recipe, seed: int, after: Subject, most_turns: int) -> Case | None:
        """None if the original refuses such inputs, or the result is not declared for their shapes."""
        small = [sample_sizes(self._function, recipe.variant), *([self._least] if self._least else [])]
        for sizes in long_sizes(self._function, recipe.long) if recipe.long else small:
            with suppress(InputError):
                if after.admits([fixed(map(sizes.resolve, shape)) for shape in self._subject.shapes]):
                    return self._make(recipe, seed, sizes, True, most_turns)
        return None

    def _make(self, recipe: _Recipe, seed: int, sizes: Assignment, is_strict: bool, turns: float = math.inf) -> Case:
        if self._needs_elements and not self._needs_elements.runs_at(sizes):
            raise InputError("a tensor would be empty")
        drawn, errors = generate_inputs(self._function, self._settings, seed, recipe.style, sizes=sizes), []
        for inputs in tamed(drawn, self._assumed) if recipe.is_typical else [drawn]:
            try:
                outputs = self._subject.run(list(inputs.values()), most_turns=turns, strict=is_strict)
            except InputError as error:
                errors.append(error)
                continue
            name, is_ordinary = self._described(recipe, inputs), recipe.is_typical and not recipe.long
            # The integers of the style "large" reach the ends of 16 bits, also in what serves as a mask.
            is_extreme = recipe.style == "huge" or (recipe.style == "large" and any(map(_is_vast, inputs.values())))
            return Case(name, inputs, outputs, self._subject.turns, recipe.is_typical, is_ordinary, is_extreme)
        raise errors[0]

    def _described(self, recipe: _Recipe, inputs: dict[str, Array]) -> str:
        """With what the user cannot guess: flexible shapes, and the few integers that may be positions or lengths."""
        details = [recipe.style]
        for (name, x), declared in zip(inputs.items(), self._subject.shapes):
            if x.dtype.kind in "iu" and 0 < x.size <= _FEW_INTEGERS:
                details.append(f"{name} = {x.tolist()}")
            elif variables_of(declared):
                details.append(f"{name} is {'x'.join(map(str, x.shape))}")
        return f"made-up inputs ({', '.join(details[:8])})"
