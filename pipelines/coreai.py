from collections.abc import Iterator
from typing import Literal

from irt import Settings, define_pipeline

from .coreml import for_apple


@define_pipeline
def coreai(settings: Settings, *, precision: Literal["fp16", "keep"] = "fp16", attention: bool = True) -> Iterator[str]:
    """Convert to Core AI, by the passes of `coreml` and with its options."""
    yield from for_apple("coreai", precision, attention)
