from typing import Literal

from irt import Context, Promise, UsageError, define_pass


@define_pass(Promise.COMPRESSED)
def quantize(
    context: Context,
    *,
    bits: Literal[4, 8] = 8,
    block: int = 0,
    activations: bool = False,
    embedding_bits: Literal[4, 8, 16] = 8,
    scales: bool = True,
) -> None:
    """Store the weights of linear layers and convolutions as integers of `bits`, calibrated on `--inputs`.

    Each output channel has a scale. With `block`, so has each run of that many inputs, which is for the GPU and keeps a
    layer off the Neural Engine. `activations` also takes the inputs of the layers through int8, and needs samples.
    Embeddings and a tied head get `embedding-bits`, and 16 leaves them alone. At 4 bits, scales for the input channels
    go into the neighbouring ops or become multiplications, unless `scales=false`.
    """
    from irt.compression import Recipe, compress

    if block < 0:
        raise UsageError(f"quantize option 'block' is a number of inputs, not {block}")
    recipe = Recipe(
        palettes=False, bits=bits, embedding_bits=embedding_bits, block=block, scales=scales, activations=activations
    )
    compress(context, recipe)
