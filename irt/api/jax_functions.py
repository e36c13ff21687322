"""Calls that start from a JAX function."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar, Unpack, cast
from weakref import WeakKeyDictionary

import numpy as np

from irt.api.optimizing import Options, given_options, optimize
from irt.errors import UsageError
from irt.ir import Module
from irt.settings import Check

P = ParamSpec("P")
R = TypeVar("R")


def to_coreml(
    function: Callable[..., Any],
    *example_args: Any,
    path: str | os.PathLike[str] | None = None,
    pipeline: str = "coreml",
    **options: Unpack[Options],
) -> Module:
    """Convert a JAX function to Core ML, and save it as the package `path` if one is given.

    The inputs have the shapes of `example_args` (arrays or `jax.ShapeDtypeStruct`s) and the names of the function's
    parameters. What the function closes over becomes the weights. Examples that are arrays also serve to measure
    the error of fp16. `input_shapes` lets sizes vary, and the options of `Interface` give what an app needs.
    """
    import jax

    from irt.api.jax_export import export

    exported = export(function, example_args, given_options(options))
    leaves = jax.tree.leaves(example_args)
    if not any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in leaves):
        options.setdefault("examples", {f"arg{position}": np.asarray(leaf) for position, leaf in enumerate(leaves)})
    if path is not None and options.get("check") is True:
        options["check"] = Check(format="mlpackage")
    module: Module = optimize(exported, f"{pipeline},convert{{to=mil}},bound-shapes", **options)
    if path is not None:
        module.save(path, "mlpackage")
    return module


class _Configuration:
    """Stands for one state of JAX's settings, such as `enable_x64`, until its caches are cleared."""


@functools.cache
def _current_configuration() -> Callable[[], _Configuration]:
    """JAX traces a function again whenever a setting may change its meaning, so irt needs no list of settings."""
    import jax

    jax.tree_util.register_static(_Configuration)
    return jax.jit(lambda: _Configuration())


def jit(
    function: Callable[P, R],
    *,
    pipeline: str = "xla",
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    donate_argnums: int | Sequence[int] = (),
    **options: Unpack[Options],
) -> Callable[P, R]:
    """`jax.jit`, with `pipeline` run on the function before XLA compiles it, once for each signature and setting.

    Under `jax.grad`, `jax.vmap` or an outer `jax.jit`, the function is traced as it is.
    """
    import jax

    given_options(options)
    parameters = list(inspect.signature(function).parameters)
    positions = {static_argnums} if isinstance(static_argnums, int) else set(static_argnums)
    positions = {position + len(parameters) * (position < 0) for position in positions}
    names = {static_argnames} if isinstance(static_argnames, str) else set(static_argnames)
    names |= {name for position, name in enumerate(parameters) if position in positions}
    positions |= {position for position, name in enumerate(parameters) if name in names}
    plain: Any = jax.jit(
        function, static_argnums=tuple(positions), static_argnames=tuple(names), donate_argnums=donate_argnums
    )
    caches: WeakKeyDictionary[_Configuration, dict[Hashable, Callable[..., R]]] = WeakKeyDictionary()

    def are_traced(values: Sequence[object]) -> bool:
        return any(isinstance(value, jax.core.Tracer) for value in values)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        dynamic_args = [arg for position, arg in enumerate(args) if position not in positions]
        dynamic_kwargs = {name: arg for name, arg in kwargs.items() if name not in names}
        static = tuple(
            (key, type(arg), arg) for key, arg in (*enumerate(args), *kwargs.items()) if key in positions | names
        )
        leaves, tree = jax.tree.flatten((dynamic_args, dynamic_kwargs))
        if are_traced(leaves):
            return cast(R, plain(*args, **kwargs))
        key = static, tree, *((jax.typeof(leaf), getattr(leaf, "sharding", None)) for leaf in leaves)
        compiled = caches.setdefault(_current_configuration()(), {})
        if key not in compiled:
            if are_traced(jax.make_jaxpr(lambda: plain(*args, **kwargs))().consts):  # It closes over a traced value.
                return cast(R, plain(*args, **kwargs))
            lowered = optimize(plain.lower(*args, **kwargs), pipeline, **options)
            if isinstance(lowered, Module):
                raise UsageError("irt.jit needs a pipeline that ends in StableHLO, and options that keep the interface")
            compiled[key] = lowered.compile()
        return compiled[key](*dynamic_args, **dynamic_kwargs)

    return call
