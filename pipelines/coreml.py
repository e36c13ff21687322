from collections.abc import Iterator
from typing import Literal

from irt import Settings, define_pipeline

FOLD = "fold-constants{growth=1048576}"
"""Core ML computes nothing ahead of time, so masks and rotary tables are worth storing."""
TIDY = ("sink-transposes", "sink-reshapes{goal=cancel}", "canonicalize", FOLD)


@define_pipeline
def coreml(
    settings: Settings, *, precision: Literal["fp16", "keep"] = "fp16", attention: bool | None = None
) -> Iterator[str]:
    """Convert to Core ML, for any compute unit: fused, channels first, and in fp16 where that is safe.

    `precision=keep` leaves float types as they are. `attention=false` leaves attention as matmuls and a softmax.
    By default it is fused, unless the model is one of Core ML's and came unfused; `attention=true` fuses it there too.
    """
    yield from for_apple("mil", precision, attention)


def for_apple(dialect: str, precision: str, attention: bool | None) -> Iterator[str]:
    """The passes that Core ML and Core AI share."""
    yield from (f"convert{{to={dialect}}}", "forward-loop-invariants", "lower-complex")
    yield from ("cse", "drop-sorts", "share-weights", "decompose{kinds=einsum}", "channels-first", "fuse-dequantize")
    yield from ("fold-positions", "fold-ranges", "canonicalize", FOLD, "frames-to-conv")
    yield from ("sink-reshapes{goal=cancel}", "sink-transposes", "cse")
    yield "fuse{cautious=true}" if attention is None else f"fuse{{attention={str(attention).lower()}}}"
    yield from TIDY
    if precision == "fp16":
        yield "to-fp16"
    yield from ("cse", "dce", "share-between-functions")
