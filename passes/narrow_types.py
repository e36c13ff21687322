from dataclasses import replace

from irt import Context, Function, Op, Promise, Value, define_pass, ops
from irt.analysis import Ranges
from irt.analysis.widths import LARGEST_ID, Widths
from irt.ir import BOOL, F16, F32, I32, I64, U32, DType, TensorType
from irt.toolkit import (
    carrier,
    compute_in_int32,
    emulate_bitcast,
    fold_moves,
    is_compressed,
    note_passed_as,
    wrap_around,
)


def _in_signed_order(x: Value) -> Value:
    """Signed integers that are in the order of `x`."""
    return ops.cast(x + (1 << 31), I32)


def _ordering(op: Op) -> Value:
    return ops.rebuild(op, *map(_in_signed_order, op.operands))


def _choosing(op: Op) -> Value:
    return ops.cast(_ordering(op), U32) + (1 << 31)


def _halving(op: Op) -> Value | None:
    x, divisor = op.operands[0], op.operands[1].scalar
    if not divisor or divisor.bit_count() != 1:
        return None
    return x & divisor - 1 if op.name.endswith("mod") else ops.shift_right_logical(x, divisor.bit_length() - 1)


def _gathering(op: Op) -> Value | None:
    """An index that has no signed form is past the end of any table, as the greatest signed one is."""
    x, indices = op.operands
    if indices.dtype is not U32 or op.attrs["bounds"] == "wrap":
        return None
    signed = ops.cast(indices, I32)
    return ops.rebuild(op, x, ops.where(ops.less(signed, 0), I32.limits[1], signed))


def _respelt(op: Op) -> Value | None:
    """`op` on values of any size, in ops that an int32 carrier keeps right; None if there is no such form."""
    if op.name == "cast" and op.result.dtype is BOOL and (product := op.operands[0].producer("multiply")):
        a, b = product.operands  # Two factors of 32 bits, as these have to be, cannot wrap around to 0 in 64.
        return ops.cast(a, BOOL) & ops.cast(b, BOOL) if a.dtype is I64 else None
    if U32 not in (x.dtype for x in op.operands):
        return None
    if op.definition in ops.GATHERS:
        return _gathering(op)
    if op.name in ("divide", "floor_divide", "fmod", "mod"):
        return _halving(op)
    if op.traits.selects and len(op.results) == 1 and op.name != "clip":
        return _choosing(op)
    orders = op.traits.comparison or op.definition in (ops.argsort, ops.argmax, ops.argmin)
    return _ordering(op) if orders else None


class _Narrowing:
    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context, self.limits = function, context, context.limits(function.op)

    def is_lacked(self, x: Value) -> bool:
        """What an op of the dialect gives, such as a classifier's label, is right as it is."""
        if not isinstance(x.type, TensorType) or carrier(x.type.dtype, self.limits) is x.type.dtype:
            return False
        return x.op is None or (x.op.traits.vocabulary and not is_compressed(x))

    def touched(self) -> list[Op]:
        # Constants are carried where they are used: a compressed weight takes its own as they are.
        graph = self.function.body.walk(opaque=False)
        ours = (op for op in graph if (op.traits.vocabulary or op.is_terminator) and not op.traits.weight)
        return [op for op in ours if any(map(self.is_lacked, (*op.operands, *op.results)))]

    def run(self) -> None:
        function, context, touched = self.function, self.context, self.touched()
        lacked = filter(self.is_lacked, function.inputs)
        inputs = [x for x in lacked if all(user.traits.vocabulary or user.is_terminator for user in x.users)]
        if not touched and not inputs:
            return
        widths = Widths(function, self.limits.title)
        refused = widths.refusals(touched)
        forms = ((op, _respelt(op)) for op in refused if op.traits.vocabulary and op.block)
        if [op for op, form in forms if form and context.replace(op, form, "unsigned-order")]:
            self.run()
        elif refused and (slow := self.limits.slow_types) and self.limits.element_types:
            op, reason = next(iter(refused.items()))
            context.note(op, f"the function keeps {' and '.join(sorted(map(str, slow)))}, for without them {reason}")
            self.limits = replace(self.limits, element_types=self.limits.element_types | slow, slow_types=frozenset())
            self.run()
        elif context.record(function.op, "narrow-types"):
            for op, reason in refused.items():
                context.refuse(op, reason)
            self.add_notes(touched, widths)
            self.carry(inputs, touched)

    def carried(self, x: Value) -> Value:
        if not self.is_lacked(x):
            return x
        if x.weight:
            return fold_moves(ops.cast(x, carrier(x.dtype, self.limits)))
        x.type = TensorType(x.shape, carrier(x.dtype, self.limits))
        return x

    def carry(self, inputs: list[Value], touched: list[Op]) -> None:
        data_types, ranges = {op: op.operands[-1].dtype for op in touched if op.operands}, Ranges()
        for x in inputs:
            self.carried(x)
        for op in touched:
            assert op.block is not None
            operands = [self.carried(x) for x in op.operands]
            if op.regions or op.is_terminator or not op.results:
                op.block.place([x.op for x in operands], before=op)
                op.set_operands(operands)
                for x in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
                    self.carried(x)
            else:
                self.context.retype(op, self.rebuilt(op, operands, data_types.get(op, I32), ranges))

    def rebuilt(self, op: Op, operands: list[Value], data_type: DType, ranges: Ranges) -> list[Value]:
        dtype = op.result.dtype
        if op.name == "bitcast" and {data_type, dtype} & {F16, F32} and (dtype.is_integer or data_type.is_integer):
            return [emulate_bitcast(operands[0], data_type, dtype, ranges)]
        if op.name in ("cast", "bitcast"):
            results = [ops.cast(operands[0], carrier(dtype, self.limits))]
        elif op.name == "arange":
            results = [ops.rebuild(op, dtype=carrier(dtype, self.limits))]
        else:
            results = compute_in_int32(op, operands, data_type, ranges)
        if op.traits.selects:
            return results
        return [
            wrap_around(new, old.dtype, ranges) if new.dtype is I32 else new for new, old in zip(results, op.results)
        ]

    def add_notes(self, touched: list[Op], widths: Widths) -> None:
        function, title = self.function, self.limits.title
        computed = {x.dtype for op in touched for x in op.results if isinstance(x.type, TensorType)}
        notes = [
            f"{title} has no {each}, so it is computed in f32" for each in computed if each.is_float and each.bits > 32
        ]
        if widths.takes_ids:
            notes += [
                f"wide integers are computed in i32, which is exact for ids, positions and masks up to {LARGEST_ID:,}"
            ]
        function.module.notes += [note for note in notes if note not in function.module.notes]
        changed: dict[DType, list[str]] = {}
        for name, x in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
            if self.is_lacked(x):
                changed.setdefault(x.dtype, []).append(name)
        for dtype, names in changed.items():
            note_passed_as(function.module, title, names, dtype, carrier(dtype, self.limits))


@define_pass(Promise.REASSOCIATING)
def narrow_types(context: Context) -> None:
    """Carry each element type that the dialect lacks in int32 or fp32, and refuse the ops whose meaning that changes.

    This changes the types of inputs and outputs, with a note.
    """
    for function in context.module.functions:
        _Narrowing(function, context).run()
