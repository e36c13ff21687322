from collections.abc import Iterator

from irt import Settings, define_pipeline

SPELL_OUT = "decompose{kinds=attention,lstm,gru,rnn,resize,grid_sample,quantize,dequantize}"
"""XLA and IREE would do so anyway, and this lets the passes tune the parts."""


@define_pipeline
def xla(settings: Settings) -> Iterator[str]:
    """Convert to StableHLO, and rewrite what XLA runs slowly."""
    yield from ("convert{to=stablehlo}", "lower-quantized", SPELL_OUT, "cleanup")
    yield from ("drop-sorts", "gather-one-hot", "drop-repeats", "hoist-slices")
    if settings.device == "cpu":
        yield from ("decompose{kinds=linear,average_pool}", "fuse-gelu", "fuse-conv", "channels-last")
        yield from ("winograd", "conv-as-matmul", "overlap-add", "flatten-pixels", "expand-depthwise", "expand-pools")
        yield from ("fold-transposes", "batch-reductions", "fence-reductions{if-needed=true}")
        yield "fold-constants{tables=sin,cos}"  # XLA would compute a rotary table again for each head of each layer.
    yield from ("fold-constants", "cse", "dce")
