"""Where a benchmark runs: a scratch folder, inputs made on demand, and the tables that it prints."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from processes import Command, Cost, measure

HERE = Path(__file__).parent


def tool(name: str) -> Path:
    """A program of this Python's environment."""
    return Path(sys.executable).with_name(name)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


@dataclass
class Bench:
    scratch: Path
    runs: int
    cpu_time: bool
    """Whether a cost's `seconds` are those of the CPU, which a busy machine disturbs less."""
    stablehlo_coreml: Path | None
    """A Python that has it."""
    coreai_torch: Path | None

    def output(self, suffix: str) -> Path:
        return self.scratch / "out" / f"model.{suffix}"

    def cost(self, command: Command) -> Cost:
        cost = measure(command, self.runs, self._clear_outputs)
        return cost._replace(seconds=cost.cpu_seconds) if self.cpu_time else cost

    def opt(self, source: Path, suffix: str, *flags: str) -> Command:
        return [tool("irt-opt"), source, *flags, "-o", self.output(suffix)]

    def generate(self, text: str, suffix: str, *flags: str) -> Path:
        """The StableHLO `text` as irt-opt saves it with `flags`. It replaces the last such input with that suffix."""
        source, path = self.scratch / "source.mlir", self.scratch / f"input.{suffix}"
        source.write_text(text)
        shutil.rmtree(path, ignore_errors=True)
        measure([tool("irt-opt"), source, *flags, "-o", path])
        return path

    def _clear_outputs(self) -> None:
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        (self.scratch / "out").mkdir()
