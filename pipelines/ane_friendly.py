from collections.abc import Iterator
from typing import Literal

from irt import Settings, define_pipeline
from irt.ane import FITTING

from .coreml import FOLD, TIDY


def _guarded(*steps: str) -> str:
    return f"keep-eligible({','.join(steps)})"


@define_pipeline
def ane_friendly(
    settings: Settings,
    *,
    query_chunk: int = 512,
    per_head: bool = False,
    fused_attention: bool = False,
    precision: Literal["fp16", "keep"] = "fp16",
    unroll: int = 20000,
) -> Iterator[str]:
    """Convert to Core ML so that as much as possible is predicted to be eligible for the Neural Engine of `--chip`.

    Attention is computed for `query-chunk` queries at a time (0 for all at once), and with `per-head` one head at a
    time. `fused-attention` keeps it as Core ML's one op instead. `precision=keep` leaves float types as they are.
    A loop of known length is unrolled unless it would then have more than `unroll` ops; 0 keeps recurrent layers too.
    """
    yield from ("convert{to=mil}", "forward-loop-invariants")
    if unroll:
        yield from ("unroll-recurrent", f"unroll-loops{{max-ops={unroll}}}")
    yield _guarded("coreml{precision=keep attention=true}")
    if not fused_attention:
        yield "decompose{kinds=attention}"
    # Once channels come first, attention's scale stands next to the convolution that gives the queries.
    yield _guarded("gathered-maximum", "linear-to-conv", *TIDY, "fuse-conv", FOLD)
    yield _guarded(f"chunk-attention{{queries={query_chunk} per-head={str(per_head).lower()}}}")
    yield from (*FITTING, FOLD)
    if precision == "fp16":
        yield "to-fp16{rms-norm=scaled}"
    yield _guarded("int16-gather", "float-masks")
    yield from (FOLD, "cse", "dce", "share-between-functions")
    if precision == "fp16":  # In fp32 all runs on the CPU.
        yield "group-by-device"
