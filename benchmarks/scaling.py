"""How irt's time grows with the graph, and its memory with the weights."""

from collections.abc import Collection, Iterable
from pathlib import Path

import exports
import graphs
from bench import Bench, row, table

PIPELINES = {"cleanup": "", "coreml": "mlpackage", "ane-friendly": "mlpackage", "xla": "mlirbc", "iree": "mlirbc"}
"""The suffix that each writes, if not that of its input."""
DIALECTS = {"stablehlo": "mlir", "mil": "mil", "linalg": "mlir"}
_WEIGHTS = {
    "32 of fp16": (32, 8192, "f16"),
    "16 of fp32": (16, 8192, "f32"),
    "4 of fp32": (4, 16384, "f32"),
}
_ROUTES = [
    ("decoder", "--input-shape=ids=1x16 --pipeline=coreml"),
    ("decoder", "--input-shape=ids=1x16 --pipeline=ane-friendly"),
    ("decoder", "--pipeline=coreml"),
    ("decoder", "--pipeline=ane-friendly"),
    ("decoder", "--pipeline=ane-llm{context=64}"),
    ("linalg", "--pipeline=coreml"),
    ("scan", "--pipeline=coreml --check"),
]
_ROUTE_SIZES = {"decoder": 300, "linalg": 1_000, "scan": 10_000}
"""In layers, or for the scan in steps."""


def routes(bench: Bench) -> None:
    """The routes to a package that generated StableHLO does not take."""
    title = "Ten times the model: CPU seconds at a tenth of the size and at the full size"
    table(title, "Model", "Size", "Flags", "A tenth", "Full", "Ratio")
    for model, flags in _ROUTES:
        size = _ROUTE_SIZES[model]
        commands = (bench.opt(_model(bench, model, each), "mlpackage", *flags.split()) for each in (size // 10, size))
        small, large = (bench.cost(command).cpu_seconds for command in commands)
        row(model, f"{size:,}", f"`{flags}`", f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}")


def _model(bench: Bench, name: str, size: int) -> Path:
    if name == "linalg":
        return bench.generate(graphs.transformer(size), "mlir", "--convert=to=linalg")
    write, suffix = {"decoder": (exports.decoder, "pt2"), "scan": (exports.scan, "mlirbc")}[name]
    if not (path := bench.scratch / f"{name}{size}.{suffix}").exists():
        write(size, path)
    return path


def graph_sizes(bench: Bench, dialects: Collection[str], names: Iterable[str]) -> None:
    title = "Ten times the graph: CPU seconds at the full size, and how many times those at a tenth of it"
    table(title, "Graph", "Size", "Dialect", *(f"`{pipeline}`" for pipeline in PIPELINES))
    for name in names:
        text, size = graphs.GRAPHS[name]
        for dialect in dialects:
            tenth, full = (_cpu_seconds(bench, text(count), dialect) for count in (size // 10, size))
            row(
                name,
                f"{size:,}",
                dialect,
                *(f"{large:.1f} s, {large / small:.1f}x" for small, large in zip(tenth, full)),
            )


def _cpu_seconds(bench: Bench, text: str, dialect: str) -> list[float]:
    path = bench.generate(text, DIALECTS[dialect], f"--convert=to={dialect}")
    commands = (bench.opt(path, suffix or DIALECTS[dialect], "-p", name) for name, suffix in PIPELINES.items())
    return [bench.cost(command).cpu_seconds for command in commands]


def weight_sizes(bench: Bench) -> None:
    table("4 GiB of weights through `ane-friendly`", "Weights", "Time", "Memory", "With mapped files")
    for name, layers in _WEIGHTS.items():
        package = bench.generate(graphs.perceptron(*layers), "mlpackage", "--random-weights")
        cost = bench.cost(bench.opt(package, "mlpackage", "--pipeline=ane-friendly"))
        row(name, f"{cost.seconds:.1f} s", f"{cost.unmapped_megabytes:,.0f} MB", f"{cost.megabytes:,.0f} MB")
