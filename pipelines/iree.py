from collections.abc import Iterator

from irt import Settings, define_pipeline

from .xla import SPELL_OUT


@define_pipeline
def iree(settings: Settings) -> Iterator[str]:
    """Convert to StableHLO, unless the module is linalg, and rewrite what IREE runs slowly."""
    yield from ("convert{to=stablehlo keep=linalg}", "lower-quantized", SPELL_OUT, "inline", "iree-complex", "cleanup")
    yield from ("gather-one-hot", "drop-repeats", "hoist-slices")
    if settings.device == "cpu":
        yield from ("fuse-gelu", "fuse-conv", "channels-last", "winograd", "conv-as-matmul{weights=500000}")
        yield from ("fold-constants", "narrow-weights")
    yield from ("fold-constants", "cse", "dce", "iree-fences")
