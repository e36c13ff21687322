"""Where a reshape may move: what an op gives when it works on the operand of the reshape that feeds it."""

import math

from irt import Op, Value, ops, require
from irt.ir import Shape

_ALONG_AXES = ("softmax", "log_softmax", "layer_norm", "rms_norm", "cumsum")
_BY_ROWS = ("linear", "matmul")


def lets_through(op: Op) -> bool:
    return op.traits.elementwise or op.traits.reduction or op.name in _ALONG_AXES + _BY_ROWS


def _source_axes(reshape: Op, axes: Shape) -> list[int]:
    """The axes of the reshape's operand that hold just what `axes` of its result hold."""
    found: list[int] = []
    for before, after in ops.reshape_groups(reshape.operands[0].shape, reshape.result.shape):
        chosen = [axis in axes for axis in after if reshape.result.shape[axis] != 1]
        require(all(chosen) or not any(chosen), f"the reshape mixes axes {axes} with others")
        found += before if any(chosen) else ()
    return found


def _beside_source(reshape: Op, x: Value) -> Value:
    """An operand that broadcast against the result of `reshape`, made to broadcast against its operand."""
    source, sizes = reshape.operands[0].shape, ops.padded_to(x.shape, reshape.result.rank)
    varying = _source_axes(reshape, tuple(axis for axis, size in enumerate(sizes) if size != 1))
    shape = tuple(size if axis in varying else 1 for axis, size in enumerate(source))
    if x.size == reshape.result.size:
        return ops.reshape(x, source)
    if ops.padded_to(x.shape, len(source)) == shape:
        return x
    return ops.reshape(x, shape[min(varying, default=len(shape)) :])


def on_source(op: Op, reshape: Op) -> Value:
    """The result of `op`, but for a reshape, computed from the operand of `reshape`."""
    source, others = reshape.operands[0], op.operands[1:]
    if op.traits.elementwise:
        return ops.rebuild(op, *(_beside_source(reshape, operand) for operand in op.operands))
    if op.traits.reduction:
        require(reduced := _source_axes(reshape, op.attrs["axes"]), "the reduced axes are those that the reshape adds")
        return ops.rebuild(op, source, axes=reduced)
    if op.name in _BY_ROWS:
        by_rows = others[0].rank == 2 and not op.attrs.get("transpose_a")
        keeps_rows = source.shape[-1:] == reshape.result.shape[-1:] and 2 <= source.rank <= max(reshape.result.rank, 3)
        require(by_rows and keeps_rows, "the reshape does not keep the rows")
        return ops.rebuild(op, source, *others)
    axes = op.attrs.get("axes") or (op.attrs["axis"],)
    moved = _source_axes(reshape, axes)
    sizes = [reshape.result.shape[axis] for axis in axes]
    require([source.shape[axis] for axis in moved] == sizes, f"the reshape does not keep axes {axes}")
    return ops.rebuild(op, source, *others, **({"axes": moved} if "axes" in op.attrs else {"axis": moved[0]}))


def slice_after_reshape(cut: Op, shape: Shape) -> tuple[Shape, list[int], list[int]] | None:
    """For a slice that is reshaped to `shape`: a shape for its operand, and the bounds of the same slice of that."""
    x, sizes = cut.operands[0], cut.result.shape
    if not x.tensor.is_static or not cut.result.size or any(step != 1 for step in cut.attrs["steps"]):
        return None
    whole, starts = list(shape), [0] * len(shape)
    for before, after in ops.reshape_groups(sizes, shape):
        for axis in (axis for axis in before if sizes[axis] != x.shape[axis]):
            if not after or axis != before[0]:
                return None
            inner, block = math.prod(sizes[axis + 1 : before.stop]), math.prod(shape[after[0] + 1 : after.stop])
            length, start = x.shape[axis] * inner, cut.attrs["starts"][axis] * inner
            if length % block or start % block:
                return None
            whole[after[0]], starts[after[0]] = length // block, start // block
    return tuple(whole), starts, [start + size for start, size in zip(starts, shape)]
