"""A small file that shows one wrong rewrite."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from irt.checking.modules import check
from irt.checking.subject import Subject
from irt.dialects import expanded
from irt.errors import Error
from irt.formats import atomic, dumps, loads
from irt.formats.arrays import write_arrays
from irt.inputs import named_weights
from irt.ir import Array, Block, Function, Module, Op, Value
from irt.manager.pipeline import NativeStep, Step, weakest_promise
from irt.manager.running import run_steps
from irt.rewrite.registry import LOADED_FILES
from irt.rewrite.report import Applied, Comparison, Report
from irt.settings import Check, Settings

_DEPTHS = (1, 2, 3, 4, 6, 8, 12, 20, 40)
_MAX_SUSPECTS = 8
"""The ops that came of one source op share its location."""


def write_reproducer(
    path: Path,
    module: Module,
    steps: Sequence[Step | NativeStep],
    settings: Settings,
    rewrite: Applied | None,
    outcome: Comparison,
) -> None:
    """Write the least part of `module` around `rewrite` that is seen to fail under `steps`, or else all of it."""
    cuts = _cuts(module, rewrite, outcome, replace(settings, assume_range={}, inputs=None)) if rewrite else ()
    text, settings = next((cut for cut in cuts if _fails(*cut, steps)), None) or (dumps(module), settings)
    words = ["irt-opt", "%s", *_flags(steps, settings), "--check"]
    for number, sample in enumerate(settings.samples):
        arrays = path.with_suffix(f".{number}.npz" if number else ".npz")
        write_arrays(arrays, {name: weight.array() for name, weight in named_weights(sample).items()})
        words += ["--inputs", f"%S/{arrays.name}"]
    atomic.write(path, [f"// RUN: {' '.join(shlex.join(words).splitlines())}\n".encode(), text])


def _fails(text: bytes, settings: Settings, steps: Sequence[Step | NativeStep]) -> bool:
    try:
        module = loads(text)
        result = run_steps(module.copy(), steps, settings, Report())
        outcome = check(module, result, weakest_promise(steps), settings, Check(backends=False))
    except Error:
        return False
    return outcome.inputs is not None


def _cuts(module: Module, rewrite: Applied, outcome: Comparison, bare: Settings) -> Iterator[tuple[bytes, Settings]]:
    """Ever larger parts, each first on made-up inputs and then on the values that flow into it."""
    suspects = [op for op in module.ops() if (op.name, op.location) == (rewrite.op, rewrite.location)]
    sizes: dict[Op, int] = {}
    for depth in _DEPTHS:
        for suspect in suspects[:_MAX_SUSPECTS]:
            if len(members := _behind(suspect, depth)) == sizes.get(suspect):
                continue
            sizes[suspect] = len(members)
            with suppress(Error):
                part, sources = _extracted(module, members, suspect)
                yield (text := dumps(part)), bare
                yield text, replace(bare, inputs=_values_of(sources, module, suspect, outcome.inputs or {}))


def _behind(root: Op, depth: int) -> set[Op]:
    """`root` and the pure ops within `depth` steps before it, with their small constants."""
    members, edge = {root}, {root}
    for level in range(depth):
        producers = {value.op for op in edge for value in op.inputs() if value.op and value.op.traits.pure} - members
        edge = {op for op in producers if level + 1 < depth or _is_small_constant(op)}
        members |= edge
    return members


def _is_small_constant(op: Op) -> bool:
    return (weight := op.result.weight) is not None and (weight.is_small or weight.splat is not None)


def _extracted(module: Module, members: set[Op], root: Op) -> tuple[Module, list[Value]]:
    """A module of `members` that returns the results of `root`, and the values that its arguments stand for."""
    whole = Function.around(root)
    ordered = [op for op in whole.body.walk() if op in members]
    sources = list(dict.fromkeys(value for op in ordered for value in op.inputs() if value.op not in members))
    body = Block(value.type for value in sources)
    mapping = dict(zip(sources, body.arguments))
    for op in ordered:
        body.insert(op.clone(mapping))
    body.insert(Op("func.return", [mapping[result] for result in root.results]))
    part = Module(module.dialect)
    part.viewed, part.converted = module.viewed, module.converted
    function = part.add(Function.create("main", body))
    function.op.attrs |= {name: item for name, item in whole.op.attrs.items() if name.startswith(f"{module.dialect}.")}
    return part, sources


def _values_of(values: Sequence[Value], module: Module, near: Op, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """What `values`, which are in the function of `near`, hold when it runs on `inputs`."""
    whole = Function.around(near)
    if near.block is not whole.body:
        raise Error("the values inside control flow are not one array each")
    mapping: dict[Value, Value] = {}
    probe = module.copy()
    next(function for function in probe.functions if function.name == whole.name).op.erase()
    function = probe.add(Function(whole.op.clone(mapping)))
    assert function.body.last is not None
    function.body.last.set_operands(mapping[value] for value in values)
    function.op.attrs |= {"res_attrs": [{} for _ in values], "sym_visibility": "public"}
    function = next(each for each in expanded(probe).functions if each.name == whole.name)
    if len(function.inputs) != len(inputs):
        raise Error("the inputs are those of another function")
    arrays = Subject(probe, function).run(list(inputs.values()))
    return {f"arg{position}": array for position, array in enumerate(arrays[: len(values)])}


def _flags(steps: Sequence[Step | NativeStep], settings: Settings) -> Iterator[str]:
    yield from (f"--load={file}" for file in LOADED_FILES if file.is_file())
    yield from ("-p", ",".join(map(str, steps)))
    if settings.assume_finite:
        yield "--assume-finite"
    if not settings.measure:
        yield "--no-measure"
    yield from (f"--assume-range={name}={low}:{high}" for name, (low, high) in settings.assume_range.items())
    for name in ("deployment_target", "chip", "device"):
        if getattr(settings, name) != getattr(Settings(), name):
            yield f"--{name.replace('_', '-')}={getattr(settings, name)}"
