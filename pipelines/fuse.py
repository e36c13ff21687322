from collections.abc import Iterator

from irt import Settings, define_pipeline


@define_pipeline
def fuse(settings: Settings, *, attention: bool = True) -> Iterator[str]:
    """Run every fusion. `attention=false` leaves attention as matmuls and a softmax."""
    yield from ("fuse-softmax", "fuse-layer-norm", "fuse-rms-norm", "fuse-gelu", "fuse-activations")
    yield from ("fuse-conv", "fuse-linear", "cse")
