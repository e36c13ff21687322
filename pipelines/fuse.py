from collections.abc import Iterator

from irt import Settings, define_pipeline


@define_pipeline
def fuse(settings: Settings, *, attention: bool = True, cautious: bool = False) -> Iterator[str]:
    """Inline, and run every fusion. `attention=false` leaves attention as matmuls and a softmax.

    `cautious` is that of `fuse-attention`.
    """
    yield from ("inline", "forward-loop-invariants")
    # Each pass comes before those that would take a piece of its pattern, as `fuse-linear` would attention's scale.
    yield from ("fuse-embedding", "fuse-softmax", "fuse-masks", "fuse-layer-norm", "fuse-group-norm", "fuse-rms-norm")
    yield from ("fuse-reductions", "fuse-gelu", "fuse-activations", "fuse-pooling", "fuse-conv")
    if attention:
        yield "fuse-attention{cautious=true}" if cautious else "fuse-attention"
    yield from ("fuse-linear", "cse")
