from typing import Literal

from irt import Context, Op, Promise, UsageError, Value, decoding, define_pass, ops, rule
from irt.shapes import all_fixed


def is_fused(op: Op) -> bool:
    """Softmax is left whole, since it is what shows attention to be causal."""
    return op.traits.vocabulary and op.traits.pure and ops.DEFINITIONS[op.name].kernel is None and op.name != "softmax"


@rule(on=is_fused)
def mixing_op(op: Op) -> list[Value] | None:
    """The steps of a fused op, such as attention, show how it mixes positions."""
    signature = ops.signature(op)
    tensors = zip(op.operands, signature.operands)
    mixed = (size for x, labels in tensors for size, factor in zip(x.shape, labels) if factor in signature.kinds)
    return None if all_fixed(mixed) else ops.decompose(op)


@define_pass(Promise.REASSOCIATING)
def add_cache(
    driver: Context,
    *,
    context: int = 512,
    prefill: int = 64,
    cache: Literal["state", "input"] = "state",
    packed: bool = False,
) -> None:
    """Turn a causal language model without a cache into the functions `prefill` and `decode`, which share one.

    The model's input has a symbolic length. The cache holds `context` tokens, and `prefill` reads so many at a time.
    With `cache=input`, the functions take the cache and return only what they add to it. With `packed`, it is one
    tensor in the Neural Engine's layout. A model that is not shown to be causal is refused.
    """
    if not 0 < prefill <= context:
        raise UsageError(f"prefill is {prefill}, and has to be from 1 to the context of {context}")
    driver.run("limit-context", tokens=context)
    # The range of a fused activation is known, while a step of it, as the exponential in a sigmoid, may overflow.
    for name in ("unroll-loops", "cse", "drop-sorts", "fuse-softmax", "fuse-activations"):
        driver.run(name)
    driver.apply(mixing_op)
    if driver.record(driver.module.main.op, "add-cache"):
        form = decoding.CacheForm(cache, packed, driver.settings.max_chunk_size)
        decoding.add_steps(driver.module.main, prefill, form)
        if not any(name.startswith("cache") for name in driver.module.main.input_names):
            driver.note(
                driver.module.main.op, "no token reads an earlier one along the second axis, so there is no cache"
            )
        driver.run("cse")
