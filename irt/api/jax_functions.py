"""Calls that start from a JAX function."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from irt.api.optimizing import Options, given_options, optimize
from irt.ir import Module
from irt.settings import Check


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
