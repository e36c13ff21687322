"""`jax.jit`, with a pipeline between JAX and XLA."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, ParamSpec, SupportsIndex, TypeVar, cast, overload

import jax

from irt.api.optimizing import Options, given_options, optimize
from irt.errors import UsageError, unknown_name
from irt.ir import Module

P = ParamSpec("P")
R = TypeVar("R")

_OF_JAX = list(inspect.signature(jax.jit).parameters)[1:]


@overload
def jit(function: Callable[P, R], /, *, pipeline: str = ..., **options: Any) -> Jitted[P, R]: ...
@overload
def jit(*, pipeline: str = ..., **options: Any) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(function: Any = None, /, *, pipeline: str = "xla", **options: Any) -> Any:
    """`jax.jit`, with `pipeline` run on the function before XLA compiles it, whenever JAX would compile.

    `options` are those of `jax.jit` and of `irt.optimize`. Without a function, it gives a decorator. Under `jax.grad`,
    `jax.vmap` or an outer `jax.jit`, the function is traced as it is, and so it is under JAX's aids to debugging.
    """
    if function is None:
        return functools.partial(jit, pipeline=pipeline, **options)
    own = {name: value for name, value in options.items() if name in Options.__annotations__}
    for name in options.keys() - own.keys() - {*_OF_JAX}:
        raise unknown_name("option", name, [*Options.__annotations__, *_OF_JAX])
    of_jax = {name: value for name, value in options.items() if name not in own}
    return Jitted(function, pipeline, given_options(cast(Options, own)), of_jax)


@jax.tree_util.register_static
class _Signature:
    """Holds what is compiled for one kind of arguments under one state of JAX's settings."""

    def __init__(self) -> None:
        self.compiled: dict[Hashable, Callable[..., Any]] = {}
        """By where the arguments are."""


class Jitted(Generic[P, R]):
    """What `irt.jit` gives. It has the methods of a function from `jax.jit`."""

    def __init__(
        self, function: Callable[P, R], pipeline: str, options: dict[str, Any], of_jax: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, function)
        self._pipeline, self._options = pipeline, options
        self._made_from = function, pipeline, options, of_jax
        self._plain: Any = jax.jit(function, **of_jax)
        positions, names = _static_parameters(function, of_jax.get("static_argnums"), of_jax.get("static_argnames"))
        self._static_positions, self._static_names = positions, names
        # JAX traces this again whenever it would trace the function, so its cache serves as irt's.
        self._signature: Any = jax.jit(lambda *_, **__: _Signature(), static_argnums=positions, static_argnames=names)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        static = {position % len(args) for position in self._static_positions if -len(args) <= position < len(args)}
        dynamic_args = [arg for position, arg in enumerate(args) if position not in static]
        dynamic_kwargs = {name: arg for name, arg in kwargs.items() if name not in self._static_names}
        leaves = jax.tree.leaves((dynamic_args, dynamic_kwargs))
        if _has_tracer(leaves) or _is_debugging():
            return cast(R, self._plain(*args, **kwargs))
        compiled = self._signature(*args, **kwargs).compiled
        places = tuple([getattr(leaf, "sharding", None) for leaf in leaves]) if jax.device_count() > 1 else ()
        if places not in compiled:
            if _has_tracer(jax.make_jaxpr(lambda: self._plain(*args, **kwargs))().consts):  # It closes over one.
                return cast(R, self._plain(*args, **kwargs))
            compiled[places] = self.lower(*args, **kwargs).compile()
        return cast(R, compiled[places](*dynamic_args, **dynamic_kwargs))

    def lower(self, *args: Any, **kwargs: Any) -> jax.stages.Lowered:
        """The function for these arguments, after the pipeline."""
        lowered = optimize(self._plain.lower(*args, **kwargs), self._pipeline, **self._options)
        if isinstance(lowered, Module):
            raise UsageError("irt.jit needs a pipeline that ends in StableHLO, and options that keep the interface")
        return cast(jax.stages.Lowered, lowered)

    def trace(self, *args: Any, **kwargs: Any) -> jax.stages.Traced:
        """The function as JAX traces it, which is before the pipeline."""
        return cast(jax.stages.Traced, self._plain.trace(*args, **kwargs))

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        return self._plain.eval_shape(*args, **kwargs)

    def clear_cache(self) -> None:
        self._plain.clear_cache()
        self._signature.clear_cache()

    def __reduce__(self) -> tuple[Any, ...]:
        return Jitted, self._made_from

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def _is_debugging() -> bool:
    """JAX then runs the function's own Python, op by op."""
    config: Any = jax.config
    return bool(config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs)


def _has_tracer(values: Iterable[object]) -> bool:
    return any(issubclass(kind, jax.core.Tracer) for kind in set(map(type, values)))


def _static_parameters(function: Callable[..., Any], positions: Any, names: Any) -> tuple[list[int], list[str]]:
    """As in JAX, if only positions or only names are given, the function's signature gives the others."""
    has_both = positions is not None and names is not None
    positions = [positions] if isinstance(positions, SupportsIndex) else list(positions or ())
    names = [names] if isinstance(names, str) else list(names or ())
    if (positions or names) and not has_both:
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and (position in positions or parameter.name in names):
                positions, names = [*positions, position], [*names, parameter.name]
    return sorted(set(positions)), sorted(set(names))
