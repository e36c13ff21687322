from collections.abc import Iterator

from irt import Settings, define_pipeline


@define_pipeline
def xla(settings: Settings) -> Iterator[str]:
    """Convert to StableHLO, and rewrite what XLA runs slowly."""
    yield from ("convert{to=stablehlo}", "cleanup", "gather-one-hot", "drop-repeats", "hoist-slices")
    if settings.device == "cpu":
        yield from ("fuse-gelu", "fuse-conv", "channels-last", "winograd", "conv-as-matmul", "flatten-pixels")
        yield from ("expand-depthwise", "expand-pools", "batch-reductions", "fence-reductions", "fold-transposes")
    yield from ("fold-constants", "cse", "dce")
