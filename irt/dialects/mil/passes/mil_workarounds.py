from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from irt.dialects.mil import form, limits
from irt.dialects.mil.build_writer import Writer, WrongType, number
from irt.dialects.runtime_limits import Limit, Written
from irt.ir import DYNAMIC, I32, ArrayWeight, Op, StateType, TensorType, Value, Weight, substitute
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass


def _culprits(limit: Limit, written: Written, context: Context) -> Iterator[Op]:
    for op in limit.culprits(written):
        if isinstance(op, Op) and context.record(op, limit.name):
            yield op


def _place(value: Value, before: Op) -> Value:
    assert before.block is not None
    for op in before.block.place([value.op], before=before):
        op.location = before.location
    return value


def _copy(x: Value | Weight, like: Value, mil: Writer) -> Value:
    """`x` in a tensor of its own, which Core ML cannot fold. Only a negative zero leaves every sum as it is."""
    zeros = mil("fill_like", like, ref_tensor=like, value=number(-0.0, like.dtype))
    return mil("add", like, x=zeros, y=x)


def _contents(state: Value, before: Op, mil: Writer) -> Value:
    """A read of `state` that `before` can use, for its shape."""
    earlier = before.previous
    while earlier and not (earlier.name == "mil.read_state" and earlier.operands == [state]):
        earlier = earlier.previous
    assert isinstance(state.type, StateType)
    return (earlier or mil.effect("read_state", [state.type.tensor], input=state)).result


def _guard_write(op: Op, mil: Writer) -> None:
    names = limits.STATE_WRITES[op.name]
    state, value = (form.operand(op, name) for name in names)
    assert isinstance(state, Value) and value is not None
    like = value if isinstance(value, Value) and not form.is_fixed(value) else _contents(state, op, mil)
    op.set_operands([state, _place(_copy(value, like, mil), before=op)])
    op.attrs = {name: item for name, item in op.attrs.items() if name not in names} | {"params": list(names)}


def _copy_arguments(loop: Op, mil: Writer) -> None:
    body = loop.regions[1]
    results = [
        _place(mil.op("identity", [x.type], x=x).result, before=body.terminator) if x in body.arguments else x
        for x in body.results
    ]
    body.set_results(results)


def _pad_evenly(op: Op, mil: Writer) -> None:
    """The padding of a transposed convolution is what it crops."""
    padding = limits.custom_padding(op)
    rest = [(0, 0), (0, 0), *((low - min(low, high), high - min(low, high)) for low, high in padding)]
    shape = [size if size == DYNAMIC else size + sum(crop) for size, crop in zip(op.result.shape, rest)]
    given = form.arguments(op) | {"pad": ArrayWeight([min(pair) for pair in padding for _ in pair], I32)}
    if "output_shape" in given:
        stated = zip(form.literal(op, "output_shape"), rest)
        given["output_shape"] = ArrayWeight([size + sum(crop) for size, crop in stated], I32)
    wide = form.create("conv_transpose", given, [TensorType(tuple(shape), op.result.dtype)]).result
    end = [-high if size == DYNAMIC else size - high for size, (_, high) in zip(shape, rest)]
    whole = [high == 0 for _, high in rest]
    cropped = mil("slice_by_index", op, x=wide, begin=[low for low, _ in rest], end=end, end_mask=whole)
    substitute(op, [cropped], [cropped.op])


@define_pass(Promise.EXACT, form="dialect", dialect="mil")
def mil_workarounds(context: Context) -> None:
    """Add the ops that mean nothing, but keep Core ML from crashing or going wrong.

    They guard the writes of states, read an idle input, copy what a loop hands on unchanged, and even out the padding
    of a transposed convolution. It runs whenever a module is written in MIL. See [Core ML's limits](coreml-limits.md).
    """
    for function in context.module.functions:
        written, mil, end = Written(function), Writer(form.opset(function)), function.body.terminator
        for limit in (limits.constant_state, limits.shared_state_update):
            for write in _culprits(limit, written, context):
                with suppress(WrongType):  # The verifier refuses a state of such a type.
                    _guard_write(write, mil)
        for stored in limits.outputs_in_states(written):
            if context.record(end, limits.output_in_state.name):
                with suppress(WrongType):
                    copy = _place(_copy(stored, stored, mil), before=end)
                    function.body.set_results([copy if x is stored else x for x in function.outputs])
        for loop in _culprits(limits.returned_loop_argument, written, context):
            _copy_arguments(loop, mil)
        for conv in _culprits(limits.uneven_conv_transpose, written, context):
            _pad_evenly(conv, mil)
        for x in limits.unread_inputs(written).values():
            if context.record(end, limits.unread_input.name):
                _place(mil("identity", x, x=x), before=end)
