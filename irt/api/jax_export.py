"""Exporting a JAX function so that it can take the interface that the user asks for."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from irt.errors import UsageError, describe, unknown_name
from irt.inputs.shapes import RangeDim, Sizes, read_shapes
from irt.ir import plain_name


def export(function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """`function`, traced with symbols for the sizes that `input_shapes` lets vary, and with its own donations."""
    donated = _donated(function, args) if options.get("states") == "donated" else ()
    exporter = jax.export.export(jax.jit(function, keep_unused=True, donate_argnums=donated))
    leaves, tree = jax.tree.flatten(tuple(args))
    wanted = _shapes_by_position(function, args, options)
    # An example that has symbols already says more than irt could guess.
    wanted = {place: shapes for place, shapes in wanted.items() if _is_fixed(jax.numpy.shape(leaves[place]))}
    if not wanted:
        with _explaining_refs(function, args):
            return exporter(*args)
    for is_cautious in (False, True):
        symbols = _Symbols(is_cautious)
        spelt = {place: symbols.spell(place, shapes) for place, shapes in wanted.items()}
        scope = jax.export.SymbolicScope(symbols.constraints)
        for place, text in spelt.items():
            shape = jax.export.symbolic_shape(text, scope=scope)
            dtype = jax.dtypes.result_type(leaves[place])
            leaves[place] = jax.ShapeDtypeStruct(shape, dtype)  # type: ignore[no-untyped-call]
        try:
            return exporter(*jax.tree.unflatten(tree, leaves))
        except (TypeError, ValueError, jax.errors.InconclusiveDimensionOperation) as error:
            cause = describe(error).splitlines()[0]
    raise UsageError(
        f"JAX cannot trace the function with the sizes that input_shapes lets vary: {cause}. Name each input that "
        "varies there, or give examples with shapes from jax.export.symbolic_shape"
    )


@contextmanager
def _explaining_refs(function: Callable[..., Any], args: Sequence[Any]) -> Iterator[None]:
    try:
        yield
    except (ValueError, NotImplementedError):
        if not any(isinstance(each, jax.Ref) for each in jax.make_jaxpr(function)(*args).consts):
            raise
        raise UsageError(
            "JAX cannot export a function that closes over a Ref. Take its value as an argument, return the next one, "
            "and pair the two with the option 'states'"
        ) from None


def held_examples(args: Sequence[Any]) -> dict[str, Any] | None:
    """The arrays of `args` by position, unless one is only a shape."""
    leaves = jax.tree.leaves(args)
    if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in leaves):
        return None
    return {f"arg{position}": np.asarray(leaf) for position, leaf in enumerate(leaves)}


def _is_fixed(shape: Sequence[Any]) -> bool:
    return not any(map(jax.export.is_symbolic_dim, shape))


def _donated(function: Any, args: Sequence[Any]) -> tuple[int, ...]:
    """The positions of the arguments that a jitted function donates. Jitting it again would forget them."""
    described = function.trace(*args).args_info[0] if hasattr(function, "trace") else ()
    return tuple(place for place, tree in enumerate(described) if any(x.donated for x in jax.tree.leaves(tree)))


def _shapes_by_position(
    function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]
) -> dict[int, list[Sizes]]:
    if not (shapes := options.get("input_shapes")):
        return {}
    bound = inspect.signature(function).bind(*args).arguments
    paths = ((name, path) for name, tree in bound.items() for path, _ in jax.tree.leaves_with_path(tree))
    names = [plain_name(name + jax.tree_util.keystr(path)) for name, path in paths]
    if len(options.get("input_names") or ()) == len(names):
        names = list(map(plain_name, options["input_names"]))
    positions = {f"arg{place}": place for place in range(len(names))} | {name: i for i, name in enumerate(names)}
    for name in (name for name in shapes if plain_name(name) not in positions):
        raise unknown_name("input", name, names)
    return {positions[plain_name(name)]: read_shapes(name, each) for name, each in shapes.items()}


class _Symbols:
    """Names for the sizes that vary. Axes that list the same sizes are one size.

    If `is_cautious`, so are the same axes of several inputs that have one range, and a listed size is a multiple of
    what all its values are.
    """

    def __init__(self, is_cautious: bool) -> None:
        self._is_cautious, self._names = is_cautious, dict[Hashable, str]()
        self.constraints: list[str] = []

    def spell(self, position: int, shapes: list[Sizes]) -> str:
        if len(set(map(len, shapes))) > 1:
            raise UsageError("the shapes of one input must all have the same rank")
        return ", ".join(self._size(position, axis, sizes) for axis, sizes in enumerate(zip(*shapes)))

    def _size(self, position: int, axis: int, sizes: tuple[Any, ...]) -> str:
        if isinstance(sizes[0], RangeDim):
            low, high, _ = sizes[0]
            return self._symbol((axis, low, high, None if self._is_cautious else position), low, high)
        step = math.gcd(*sizes) if self._is_cautious else 1
        return f"{step}*{self._symbol(sizes, min(sizes) // step, max(sizes) // step)}"

    def _symbol(self, key: Hashable, low: int, high: int) -> str:
        if low == high:
            return str(low)
        if key not in self._names:
            name = self._names[key] = f"n{len(self._names)}"
            self.constraints += f"{name} >= {low}", f"{name} <= {high}"
        return self._names[key]
