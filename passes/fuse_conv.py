from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.toolkit import Affine, absorbing, summed_padding


@rule(on=ops.conv)
def padding(op: Op) -> Value | None:
    if not (pad := op.operands[0].producer("pad")):
        return None
    (x, fill), axes = pad.operands, op.attrs["layout"].input
    batch, channels, *space = summed_padding(pad, axes, [(0, 0), (0, 0), *op.attrs["padding"]])
    require(fill.scalar == 0, "the pad does not add zeros")
    require(batch == channels == (0, 0), "the pad adds batch items or channels")
    require(max(op.attrs["input_dilation"]) == 1, "the convolution spreads its input out")
    return ops.rebuild(op, x, *op.operands[1:], padding=space)


def _as_affine(op: Op) -> Affine:
    layout = op.attrs["layout"]
    return Affine.of(op, axes=(layout.output[1],), weight_axis=layout.kernel[0])


@define_pass(Promise.REASSOCIATING)
def fuse_conv(context: Context) -> None:
    """Fold zero padding, a bias, batch norm and scales of each channel into a convolution of any layout.

    A kernel is scaled only where it is known and nothing else reads it.
    """
    context.apply(padding, absorbing(ops.conv, _as_affine))
