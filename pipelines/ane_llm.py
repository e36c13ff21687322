from collections.abc import Iterator
from typing import Literal

from irt import Settings, define_pipeline

from .ane_friendly import ane_friendly
from .coreml import FOLD, TIDY


@define_pipeline
def ane_llm(
    settings: Settings,
    *,
    context: int = 512,
    prefill: int = 64,
    cache: Literal["state", "input"] = "state",
    precision: Literal["fp16", "keep"] = "fp16",
) -> Iterator[str]:
    """Turn a causal language model without a cache into `prefill` and `decode` for the Neural Engine.

    The cache holds `context` tokens, and `prefill` reads so many at a time. With `cache=input`, the app keeps the
    cache and the functions return only what they add to it. `precision=keep` leaves float types as they are.
    """
    # The cache comes last, so that fp16 is measured on whole sequences, and both functions get the same weights.
    yield from (f"limit-context{{tokens={context}}}", "unroll-loops")
    fitting = ane_friendly.function(settings, query_chunk=0, precision=precision)
    yield from (step for step in fitting if step != "group-by-device")  # That needs the fixed shapes.
    yield f"add-cache{{context={context} prefill={prefill} cache={cache} packed=true}}"
    yield from (*TIDY, "float-masks", FOLD, "cse", "dce", "share-between-functions")
    if precision == "fp16":  # In fp32 all runs on the CPU.
        yield "group-by-device"
