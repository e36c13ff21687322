"""The limits of each generation of Apple's Neural Engine. docs/neural-engine.md gives the source of each."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from irt.errors import unknown_name
from irt.ir import Shape


@dataclass(frozen=True, kw_only=True)
class Chip:
    name: str
    max_extent: int
    """Of height and width, which are the last two axes of a tensor."""
    max_channels: int
    """Of every other axis."""
    max_kernel: tuple[int, int]
    """The height and width of a convolution's kernel."""
    max_pool_window: int
    has_sampler: bool
    has_reflect_padding: bool
    has_trigonometry: bool
    has_sorting: bool
    slices_overflow: bool
    """Whether a slice that starts inside the last axis turns large values infinite."""

    @property
    def family(self) -> list[Chip]:
        """The chips of Macs, or else those of phones. The oldest is first."""
        return list((CHIPS if self.name in CHIPS else PHONE_CHIPS).values())

    def axis_limits(self, rank: int, channels_first: bool = False) -> Shape:
        """The greatest size of each axis. `channels_first` is for a convolution, whose axis 1 is always channels."""
        spatial = rank - 2 if channels_first else min(rank, 2)
        return (self.max_channels,) * (rank - spatial) + (self.max_extent,) * spatial


_M1 = Chip(
    name="m1",
    max_extent=16384,
    max_channels=65536,
    max_kernel=(29, 13),
    max_pool_window=29,
    has_sampler=False,
    has_reflect_padding=False,
    has_trigonometry=False,
    has_sorting=False,
    slices_overflow=True,
)
_M2 = replace(
    _M1,
    name="m2",
    max_kernel=(32, 16),
    max_pool_window=31,
    has_sampler=True,
    has_reflect_padding=True,
    has_sorting=True,
)
_M3 = replace(_M2, name="m3", has_trigonometry=True, slices_overflow=False)
_M4 = replace(_M3, name="m4", max_extent=65536)
_M5 = replace(_M4, name="m5")

CHIPS = {chip.name: chip for chip in (_M1, _M2, _M3, _M4, _M5)}
"""Those of Macs and iPads, oldest first. Each can do all that the one before it can."""
PHONE_CHIPS = {
    name: replace(like, name=name)
    for name, like in {"a13": _M1, "a14": _M1, "a15": _M2, "a16": _M2, "a17": _M3, "a18": _M4, "a19": _M5}.items()
}
"""None has been measured. Each has the limits of the Mac chip of its generation, which is the cautious reading."""
DEFAULT_CHIP = _M1.name


def chip_named(name: str) -> Chip:
    """The chip called `name`. The variants of a chip, as in `A17 Pro` or `m2-max`, have its limits."""
    known, generation = CHIPS | PHONE_CHIPS, re.sub(r"[ _-]?(bionic|pro|max|ultra)$", "", name.lower())
    if generation not in known:
        raise unknown_name("chip", name.lower(), known)
    return known[generation]
