"""Running a pipeline: over a module, or over whatever object a script has at hand."""

from __future__ import annotations

import dataclasses
import gc
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from irt.api.interface import Interface, with_interface, with_new_interface
from irt.errors import CheckError, UsageError, unknown_name
from irt.ir import Array, Module, Type, without_names
from irt.manager.pipeline import NativeStep, Step, parse_pipeline, weakest_promise
from irt.manager.running import run_steps
from irt.rewrite.passes import Promise
from irt.rewrite.report import Census, Report
from irt.settings import Check, Settings

if TYPE_CHECKING:
    from irt.inputs import Arrays, Shapes

StrPath = str | os.PathLike[str]


class Specialisation(TypedDict, total=False):
    """Changes to a model before any pass runs. All but `random_weights` change its interface."""

    entry: str
    weights: Arrays
    keep_inputs: Sequence[str]
    random_weights: int
    input_shapes: Mapping[str, Shapes]
    input_names: Sequence[str]
    output_names: Sequence[str]


class Options(Specialisation, Interface, total=False):
    """What irt-opt's flags do, by the same names. `Settings` describes those that passes see."""

    check: bool | Check
    reference: Callable[..., Any] | Arrays | Sequence[Arrays]
    """Check against these outputs: a function of the inputs in order, or arrays for each sample in `inputs`."""
    bisect: StrPath
    """Check, and on failure name the first rewrite at fault and write a reproducer to this path."""
    report: Report
    inputs: Arrays | Sequence[Arrays]
    examples: Mapping[str, Any]
    measure: bool
    assume_finite: bool
    assume_range: Mapping[str, tuple[float, float]]
    deployment_target: int
    chip: str
    max_chunk_size: int
    device: str


_OPTION_KINDS: dict[str, tuple[str, Any]] = {
    "bisect": ("a path for the reproducer", str | os.PathLike),
    "report": ("an irt.Report", Report),
    "weights": ("a path, or arrays by name", str | os.PathLike | Mapping),
    "inputs": ("a path or arrays by name, or a list of those", str | os.PathLike | Mapping | list | tuple),
    "reference": ("a function, or outputs given as inputs are", Callable | str | os.PathLike | Mapping | list | tuple),
    **dict.fromkeys(("input_shapes", "assume_range"), ("a dict by input name", Mapping)),
    **dict.fromkeys(("metadata", "descriptions"), ("a dict of strings", Mapping)),
    "class_labels": ("a list, or the path of a file", str | os.PathLike | Iterable),
    **dict.fromkeys(("keep_inputs", "input_names", "output_names"), ("a list", list | tuple)),
}


@overload
def optimize(thing: StrPath | Module, pipeline: str | Sequence[str] = ..., **options: Unpack[Options]) -> Module: ...
@overload
def optimize(thing: object, pipeline: str | Sequence[str] = ..., **options: Unpack[Options]) -> Any: ...
def optimize(thing: object, pipeline: str | Sequence[str] = "cleanup", **options: Unpack[Options]) -> Any:
    """Run `pipeline`, written as for `irt-opt -p`, on a copy of `thing`.

    `thing` is a path, a `Module`, a PyTorch `ExportedProgram`, a `jax.export.Exported`, a `jax.stages.Lowered`, a
    coremltools `MLModel` or MIL `Program`, or a module of any MLIR bindings. The result is of the same kind. It is a
    `Module` for a path and for PyTorch, and where that kind cannot hold the pipeline's dialect or, with JAX, a changed
    interface.
    """
    from irt.interop import adopt

    given = given_options(options)
    specialisation = {name: given[name] for name in Specialisation.__annotations__ if name in given}
    chosen = {field.name: given[field.name] for field in dataclasses.fields(Settings) if field.name in given}
    if (sources := chosen.get("inputs")) is not None:
        chosen["inputs"] = read_samples(*(sources if isinstance(sources, list | tuple) else [sources]))
    with collector_paused():
        adopted = adopt(thing)
        chosen.setdefault("device", adopted.device or Settings.device)
        chosen.setdefault("examples", adopted.examples or Settings.examples)
        settings = Settings(**chosen)
        steps, report = parse_pipeline(pipeline, settings), given.get("report") or Report(count=False)
        signature = _signature(adopted.module)
        if specialisation:
            from irt.inputs import specialise

            specialise(adopted.module, **specialisation)
        steps = with_interface(steps, adopted.module, given, settings)
        keeps_inputs = given.keys().isdisjoint(("weights", "image_inputs", "image_outputs", "class_labels", "states"))
        check = check_of(given)
        if check and keeps_inputs and getattr(check, "reference", None) is None:
            check = check_of(given | {"reference": adopted.reference})
        reproducer = Path(given["bisect"]) if "bisect" in given else None
        module = transform(adopted.module, steps, settings, report, check, reproducer)
        retyped = adopted.fixed_interface and _signature(module) != signature
        fits = module.dialect in adopted.dialects and not retyped
        return adopted.restore(module) if fits else module


def _signature(module: Module) -> list[list[Type]]:
    return [[without_names(x.type) for x in side] for side in (module.main.inputs, module.main.outputs)]


def given_options(options: Options) -> dict[str, Any]:
    """The options that are not None. A misspelt one, or one of the wrong kind, is an error."""
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise unknown_name("option", name, Options.__annotations__)
        meaning, kind = _OPTION_KINDS.get(name, ("", object))
        if value is not None and not isinstance(value, kind):
            raise UsageError(f"option '{name}' takes {meaning}, not a value of type {type(value).__name__}")
    return {name: value for name, value in options.items() if value is not None}


def check_of(options: Mapping[str, Any]) -> Check | bool:
    """What the options `check` and `reference` ask for together."""
    check, reference = options.get("check", False), options.get("reference")
    if reference is None:
        return check if isinstance(check, Check) else bool(check)
    if not callable(reference):
        reference = read_samples(*(reference if isinstance(reference, list | tuple) else [reference]))
    return dataclasses.replace(check if isinstance(check, Check) else Check(), reference=reference)


def transform(
    module: Module,
    steps: Sequence[Step | NativeStep],
    settings: Settings,
    report: Report,
    check: bool | Check = False,
    reproducer: Path | None = None,
    observe: Callable[[Step | NativeStep, Module], None] | None = None,
) -> Module:
    """Run `steps`, which use up `module`.

    With `check`, results that differ by more than the steps promise raise `CheckError`. With `reproducer`, that error
    also names the first rewrite at fault, and a small file that shows it is written there.
    """
    for name in settings.assume_range:
        module.main.input_index(name)
    checked = check or reproducer is not None
    milder = list(itertools.takewhile(lambda step: step.promise is not Promise.COMPRESSED, steps))
    if checked and 0 < len(milder) < len(steps):  # Compression would hide the faults of the passes before it.
        unwritten = dataclasses.replace(check, format=None) if isinstance(check, Check) else check
        transform(module.copy(), milder, settings, Report(count=False), unwritten, reproducer)
    report.before = Census.of(module) if report.count else Census()
    result = run_steps(module.copy() if checked else module, steps, settings, report, observe)
    report.after = Census.of(result) if report.count else Census()
    if checked:
        from irt import checking

        promise, how = weakest_promise(steps), check if isinstance(check, Check) else Check()
        given, given_settings = module, settings
        module, steps, settings = with_new_interface(module, steps, settings)
        if module is not given and how.reference is not None:  # It has the interface of the model as that was given.
            if failure := checking.check(given, given, promise, given_settings, how).failure:
                raise CheckError(f"the check failed: {failure}")
            how = dataclasses.replace(how, reference=None)
        report.comparison = comparison = checking.check(module, result, promise, settings, how)
        if not comparison.passed:
            culprit = f"\n{checking.bisect(module, steps, settings, reproducer, how)}" if reproducer else ""
            raise CheckError(f"the check failed: {comparison.failure}\n{comparison}{culprit}")
    return result


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph is millions of linked objects that live to the end of the run: looking for garbage only costs time."""
    if was_enabled := gc.isenabled():  # Of two threads, only one that will resume it may pause it.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_inputs(path: StrPath) -> dict[str, Array]:
    """The arrays of an `.npz` or `.safetensors` file."""
    from irt.formats.arrays import read_arrays

    return {name: weight.array() for name, weight in read_arrays(path).items()}


def read_samples(*sources: Arrays) -> Sequence[Mapping[str, Any]]:
    """Samples for `Settings.inputs`. Each source is arrays by name, a file of them, or a folder of such files."""
    from irt import inputs

    return inputs.read_samples(sources)


def version() -> str:
    from importlib import metadata

    return metadata.version("irt-opt")
