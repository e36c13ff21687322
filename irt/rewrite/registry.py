"""Finding passes and pipelines by name: the built-in ones, installed plug-ins and loaded files alike."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from irt.errors import InputError, RuleError, describe
from irt.plugins import entry_points
from irt.rewrite.passes import DEFINED, Defined
from irt.rewrite.rules import Rule

ENTRY_POINT_GROUP = "irt.plugins"
LOADED_FILES: dict[Path, None] = {}
"""Those that `load_plugin` has run, in order."""


@functools.cache
def _modules() -> dict[str, str]:
    """The module to import for each name. In a plug-in that is a package, each file is named after what it defines."""
    modules = {}
    for entry in entry_points(ENTRY_POINT_GROUP):
        modules[entry.name] = entry.module
        with suppress(Exception):  # A broken plug-in is reported when it is imported, and not to runs that need none.
            spec = importlib.util.find_spec(entry.module)
            for file in pkgutil.iter_modules((spec and spec.submodule_search_locations) or []):
                if not file.name.startswith("_"):
                    modules[file.name.replace("_", "-")] = f"{entry.module}.{file.name}"
    return modules


def _import(module: str) -> None:
    earlier = dict(DEFINED)
    try:
        importlib.import_module(module)
    except Exception as error:
        raise RuleError(f"the plug-in {module} cannot be loaded: {describe(error)}") from error
    # What a user has defined stays in front of a built-in of that name.
    DEFINED.update(earlier)


def find(name: str) -> Defined | None:
    """The pass or pipeline called `name`. Only its own module is imported, if that can be told."""
    if name not in DEFINED and name in _modules():
        _import(_modules()[name])
    return DEFINED.get(name) or available().get(name)


def available() -> dict[str, Defined]:
    """Every pass and pipeline, by name."""
    for module in _modules().values():
        _import(module)
    return dict(sorted(DEFINED.items()))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file, so that the passes, pipelines, dialects, formats and backends that it defines can be named."""
    path = Path(path)
    spec = importlib.util.spec_from_file_location(f"irt_plugin_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise InputError("there is no such Python file", str(path))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    earlier = dict(DEFINED)
    try:
        # The loader would leave a cache of bytecode beside the user's file.
        exec(compile(path.read_bytes(), str(spec.origin), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else 1
        raise InputError(describe(error), f"{path}:{line}") from error
    LOADED_FILES[path.absolute()] = None
    if earlier == DEFINED and any(isinstance(each, Rule) for each in vars(module).values()):
        raise InputError("it has rules but no pass: apply them in a function marked with @define_pass(...)", str(path))
