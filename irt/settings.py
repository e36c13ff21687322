"""What holds for a whole run, beyond the options of each pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from irt.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Settings:
    assume_finite: bool = False
    """No value is NaN or infinite, which allows rewrites that would spread one."""
    assume_range: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The least and greatest element of the inputs that it names."""
    inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    """One sample or several. Each has arrays for the inputs of a function, by name or as `arg0`, `arg1`, ..."""
    examples: Mapping[str, Any] | None = None
    """The arrays that the model was traced with. They may be placeholders, so inputs are made up as well."""
    measure: bool = True
    """Whether a lossy conversion runs the model, to find and repair its error."""
    deployment_target: int | None = None
    """The iOS version to write Core ML for. By default a Core ML model keeps its own, and any other gets 18."""
    chip: str = "m1"
    """The Apple chip whose Neural Engine limits apply."""
    max_chunk_size: int | None = None
    """The most bytes of weights in each of the chunks that the result is to be cut into."""
    device: str = "cpu"
    """What XLA or IREE will run on. Passes that pay only on a CPU are left out for any other."""

    @property
    def samples(self) -> Sequence[Mapping[str, Any]]:
        return [self.inputs] if isinstance(self.inputs, Mapping) else self.inputs or []

    def __post_init__(self) -> None:
        if self.deployment_target not in (None, 15, 16, 17, 18):
            raise UsageError(f"the deployment target is an iOS version from 15 to 18, not {self.deployment_target!r}")
        for name, (low, high) in self.assume_range.items():
            if not low <= high:
                raise UsageError(f"the range assumed of '{name}' is empty")


@dataclass(frozen=True, kw_only=True)
class Check:
    """What a check does beyond running the models before and after on NumPy."""

    reference: Callable[..., Any] | Sequence[Any] | None = None
    """The right outputs: a function of the entry point's inputs in order, or arrays for each of the samples."""
    backends: bool = True
    """Whether each model also runs on the backend that its dialect or format is for."""
    format: str | None = None
    """The format in which the result will be saved. It is written so, and that file is judged."""
    write: Callable[[Any, Path], None] | None = None
    """Saves a module in that format at a path, if that takes more than `irt.formats.save`."""
