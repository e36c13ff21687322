"""Writing the two directions of an LSTM as one MIL op."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil.build_recurrent import bidirectional_lstm
from irt.dialects.mil.build_writer import Writer
from irt.errors import Decline
from irt.ir import Function, Op, Value, erase_dead
from irt.ops.recurrent import gates_of
from irt.rewrite.driver import Context


def _halves(x: Value) -> list[Value]:
    return list(gates_of(x, "fb").values())


def _joined(first: Value, second: Value) -> Value:
    """The two side by side, or the tensor that they are the halves of."""
    joined, left, right = ops.concat(first, second, axis=-1), first.producer("slice"), second.producer("slice")
    if not (left and right and left.operands == right.operands and left.operands[0].type == joined.type):
        return joined
    (whole,) = left.operands
    return whole if [left.attrs, right.attrs] == [half.op and half.op.attrs for half in _halves(whole)] else joined


def _opposite_layers(concat: Op) -> tuple[Op, Op] | None:
    """The two directions of one LSTM, if `concat` joins a result of each."""
    layers = [x.producer("lstm") for x in concat.operands]
    if len(layers) != 2 or not ((forward := layers[0]) and (backward := layers[1])):
        return None
    is_alike = [x.type for x in forward.results] == [x.type for x in backward.results]
    is_opposite = not forward.attrs["reverse"] and backward.attrs == forward.attrs | {"reverse": True}
    shares_input = forward.operands[0] is backward.operands[0] and forward.block is backward.block
    return (forward, backward) if is_alike and is_opposite and shares_input else None


def _can_wait(early: Op, late: Op) -> bool:
    """Whether `late` follows `early`, and nothing up to it reads a result of `early`."""
    op = early.next
    while op and not any(x.op is early for x in op.inputs()):
        if op is late:
            return True
        op = op.next
    return False


def _replace(pair: tuple[Op, Op], both: list[Value], before: Op, context: Context) -> None:
    assert before.block is not None
    halves = list(map(_halves, both))
    for op in before.block.place([half.op for each in halves for half in each], before=before):
        op.location = before.location
    for side, layer in enumerate(pair):
        context.retype(layer, [each[side] for each in halves])
    for whole, each in zip(both, halves):
        for user in list(each[0].users):
            if user.name == "concat" and user.operands == each and user.result.type == whole.type:
                whole.name = user.result.name
                context.retype(user, [whole])
    erase_dead(half for each in halves for half in each)


def merge_directions(function: Function, mil: Writer, context: Context) -> None:
    """The joint op takes the place of the later direction."""
    for concat in [op for op in function.body.walk(opaque=False) if op.name == "concat"]:
        pair = _opposite_layers(concat) if concat.block else None
        if not pair or not (later := next((b for a, b in (pair, pair[::-1]) if _can_wait(a, b)), None)):
            continue
        h, c = (_joined(*(layer.operands[position] for layer in pair)) for position in (1, 2))
        try:
            both = bidirectional_lstm(*pair, h, c, mil)
        except Decline as declined:
            context.remark(concat, declined.cause)
        else:
            if context.record(concat, "bidirectional"):
                _replace(pair, both, later, context)
