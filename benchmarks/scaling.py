"""How irt's time grows with the graph, and its memory with the weights."""

from collections.abc import Collection, Iterable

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
