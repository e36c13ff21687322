"""What holds for a whole run, beyond the options of each pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from irt.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Settings:
    assume_finite: bool = False
    """No value is NaN or infinite, which allows rewrites that would spread one."""
    assume_range: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The least and greatest element of the inputs that it names."""
    inputs: Mapping[str, Any] | None = None
    """Sample arrays for the inputs, by name or as `arg0`, `arg1`, ..."""
    deployment_target: int | None = None
    """The iOS version to write Core ML for. By default a Core ML model keeps its own, and any other gets 18."""
    chip: str = "m1"
    """The Apple chip whose Neural Engine limits apply."""
    device: str = "cpu"
    """What XLA or IREE will run on. Passes that pay only on a CPU are left out for any other."""

    def __post_init__(self) -> None:
        if self.deployment_target not in (None, 15, 16, 17, 18):
            raise UsageError(f"the deployment target is an iOS version from 15 to 18, not {self.deployment_target!r}")
        for name, (low, high) in self.assume_range.items():
            if not low <= high:
                raise UsageError(f"the range assumed of '{name}' is empty")
