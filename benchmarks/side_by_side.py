"""irt beside the tool that does the same job today, where there is one."""

import functools
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import graphs
from bench import HERE, Bench, row, table, tool
from processes import Command, Failure

NATIVE_CLEANUP = "builtin.module(inline,symbol-dce,func.func(iree-stablehlo-canonicalize),canonicalize,cse)"
_API = "import sys, irt; irt.optimize(sys.argv[1], 'coreml').save(sys.argv[2])"
_LAYERS = {"1 layer": 1, "20 layers": 20, "200 layers": 200}
_SUFFIXES = ("mlir", "mlirbc", "mil", "mlpackage")

Files = Mapping[str, Path]
"""One model, by suffix."""


class Job(NamedTuple):
    name: str
    command: Command
    peer: str = ""
    peer_command: Command = ()


def generated_models(bench: Bench) -> Iterator[tuple[str, Files]]:
    for name, layers in _LAYERS.items():
        yield name, {suffix: bench.generate(graphs.transformer(layers), suffix) for suffix in _SUFFIXES}


def real_models(folder: Path) -> Iterator[tuple[str, Files]]:
    models: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.iterdir()):
        if path.suffix[1:] in (*_SUFFIXES, "pt2"):
            models[path.stem][path.suffix[1:]] = path
    yield from models.items()


def _peer(bench: Bench, name: str, source: Path, suffix: str, python: str | Path = sys.executable) -> Command:
    return [python, HERE / "peers.py", name, source, bench.output(suffix)]


def to_coreml(bench: Bench, files: Files) -> Iterator[Job]:
    if artifact := files.get("mlirbc"):
        job = Job("`coreml` from .mlirbc", bench.opt(artifact, "mlpackage", "--pipeline=coreml"))
        if bench.stablehlo_coreml:
            peer = _peer(bench, "stablehlo-coreml", artifact, "mlpackage", bench.stablehlo_coreml)
            job = job._replace(peer="stablehlo-coreml", peer_command=peer)
        yield job
    if package := files.get("mlpackage"):
        peer = _peer(bench, "coremltools", package, "mlpackage")
        yield Job("`coreml` from .mlpackage", bench.opt(package, "mlpackage", "--pipeline=coreml"), "coremltools", peer)


def from_pytorch(bench: Bench, files: Files) -> Iterator[Job]:
    if not (export := files.get("pt2")):
        return
    python = bench.coreai_torch
    peer = ("coreai-torch", _peer(bench, "coreai-torch", export, "aimodel", python)) if python else ()
    yield Job("To .aimodel", bench.opt(export, "aimodel", "--pipeline=coreai{precision=keep}"), *peer)
    yield Job("To .mlpackage", bench.opt(export, "mlpackage", "--pipeline=coreml"), *peer)


def formats(bench: Bench, files: Files) -> Iterator[Job]:
    for suffix, path in files.items():
        if suffix not in _SUFFIXES:  # irt does not write it.
            continue
        peers: dict[str, tuple[str, Command]] = {
            "mlir": ("iree-opt", [tool("iree-opt"), path, "-o", bench.output(suffix)]),
            "mlirbc": ("jaxlib", _peer(bench, "jaxlib", path, suffix)),
            "mlpackage": ("coremltools", _peer(bench, "coremltools-io", path, suffix)),
        }
        yield Job(f"read and write .{suffix}", bench.opt(path, suffix), *peers.get(suffix, ()))
    if (text := files.get("mlir")) and text.stat().st_size < 200_000:  # IREE takes minutes for more.
        flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
        flags += ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
        peer = [tool("iree-compile"), text, *flags, "-o", bench.output("vmfb")]
        yield Job("write .vmfb", bench.opt(text, "vmfb"), "iree-compile", peer)


def _source(files: Files) -> Path:
    return files.get("mlirbc") or next(iter(files.values()))


def _written_like(source: Path) -> str:
    return source.suffix[1:] if source.suffix[1:] in _SUFFIXES else "mlirbc"


def pipelines(bench: Bench, files: Files) -> Iterator[Job]:
    if text := files.get("mlir"):
        peer = [tool("iree-opt"), text, f"--pass-pipeline={NATIVE_CLEANUP}", "-o", bench.output("mlir")]
        yield Job("`cleanup` of text", bench.opt(text, "mlir", "--pipeline=cleanup"), "iree-opt", peer)
    source = _source(files)
    for name, suffix in (("cleanup", _written_like(source)), ("xla", "mlirbc"), ("iree", "mlirbc")):
        yield Job(f"`{name}`", bench.opt(source, suffix, f"--pipeline={name}"))
    yield Job("`ane-friendly`", bench.opt(source, "mlpackage", "--pipeline=ane-friendly"))


def tools(bench: Bench, files: Files) -> Iterator[Job]:
    source = _source(files)
    yield Job("`cleanup` with `--check`", bench.opt(source, _written_like(source), "--pipeline=cleanup", "--check"))
    yield Job("`irt-inspect`", [tool("irt-inspect"), files.get("mlpackage", source)])
    yield Job("`irt.optimize` to Core ML", [sys.executable, "-c", _API, source, bench.output("mlpackage")])


def compare(bench: Bench, title: str, jobs: Iterator[tuple[str, Job]]) -> None:
    """Print the costs of each job, given with its model's name. A peer's failure is a result; irt's is an error."""
    table(title, "Model", "Job", "irt", "Peer", "Its cost", "Times faster", "Share of its memory")
    speed_ups = defaultdict(list)
    peer_cost = functools.cache(bench.cost)  # Two jobs may have the same peer.
    for model, job in jobs:
        ours, comparison = bench.cost(job.command), ["", "", ""]
        if job.peer:
            try:
                theirs = peer_cost(tuple(job.peer_command))
                speed_ups[job.name].append(speed_up := theirs.seconds / ours.seconds)
                comparison = [str(theirs), f"{speed_up:.2f}", f"{ours.megabytes / theirs.megabytes:.0%}"]
            except Failure as failure:
                comparison[0] = str(failure)
        row(model, job.name, ours, job.peer, *comparison)
    for name, ratios in speed_ups.items():
        row("geometric mean", name, "", "", "", f"{statistics.geometric_mean(ratios):.2f}", "")
