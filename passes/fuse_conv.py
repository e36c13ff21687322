from irt import Context, Op, Promise, Value, define_pass, ops, require, rule

from ._affine import Affine, absorbing


@rule(on=ops.conv, dynamic=True)
def padding(op: Op) -> Value | None:
    if not (pad := op.operands[0].producer("pad")):
        return None
    (x, fill), layout = pad.operands, op.attrs["layout"].input
    batch, channels, *amounts = zip(*(ops.permuted(pad.attrs[end], layout) for end in ("low", "high")))
    require(fill.scalar == 0, "the pad does not add zeros")
    require(batch == channels == (0, 0), "the pad adds batch items or channels")
    require(min(map(min, [*amounts, *op.attrs["padding"]])) >= 0, "a crop is no padding")
    require(not any(pad.attrs["interior"]) and max(op.attrs["input_dilation"]) == 1, "the input is spread out")
    summed = [(low + before, high + after) for (low, high), (before, after) in zip(amounts, op.attrs["padding"])]
    return ops.rebuild(op, x, *op.operands[1:], padding=summed)


def _as_affine(op: Op) -> Affine:
    (x, kernel, *bias), layout = op.operands, op.attrs["layout"]

    def build(kernel: Value | None, bias: Value | None) -> Value:
        return ops.rebuild(op, x, *filter(None, (kernel, bias)))

    return Affine((layout.output[1],), kernel, layout.kernel[0], next(iter(bias), None), build)


@define_pass(Promise.REASSOCIATING)
def fuse_conv(context: Context) -> None:
    """Fold zero padding, a bias, batch norm and scales of each channel into a convolution of any layout.

    A kernel is scaled only where it is known and nothing else reads it.
    """
    context.apply(padding, absorbing("conv", _as_affine))
