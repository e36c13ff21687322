from typing import Literal

from irt import Context, Promise, UsageError, define_pass
from irt.tables import parse_bytes


@define_pass(Promise.COMPRESSED)
def palettize(
    context: Context,
    *,
    bits: Literal[2, 3, 4, 6, 8] = 4,
    size: str | None = None,
    group: int = 16,
    embedding_bits: Literal[2, 3, 4, 6, 8, 16] = 8,
    scales: bool = True,
) -> None:
    """Store the weights of linear layers and convolutions as indices of `bits` into tables, calibrated on `--inputs`.

    Each `group` of output channels has a table, and with 0 the whole weight has one. `size`, as in `size=60MB`, takes
    the place of both options for bits: it gives each layer those that its measured sensitivity earns. Embeddings and a
    tied head get `embedding-bits`, and 16 leaves them alone. Scales for the input and output channels go into the
    neighbouring ops or become multiplications; `scales=false` changes nothing but weights and biases.
    """
    from irt.compression import Recipe, compress

    if group < 0:
        raise UsageError(f"palettize option 'group' is a number of channels, not {group}")
    budget = None if size is None else parse_bytes(size)
    if size is not None and not budget:
        raise UsageError(f"palettize option 'size' takes a size such as 60MB, not '{size}'")
    recipe = Recipe(palettes=True, bits=bits, embedding_bits=embedding_bits, group=group, scales=scales, size=budget)
    compress(context, recipe)
