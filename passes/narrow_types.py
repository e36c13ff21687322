from dataclasses import replace

import numpy as np

from irt import Context, Decline, Function, Op, Promise, Value, define_pass, ops, require
from irt.analysis import Ranges
from irt.ir import F16, F32, F64, I32, DType, TensorType, is_float
from irt.toolkit import (
    Magnitudes,
    carrier,
    compute_in_int32,
    emulate_bitcast,
    fold_moves,
    is_compressed,
    note_passed_as,
    wrap_around,
)


def _check_floats(op: Op, target: str, ranges: Ranges) -> None:
    floats = list(filter(is_float, (*op.operands, *op.results)))
    for x in floats:
        if op.name == "bitcast":
            require(x.dtype in (F16, F32) and len(floats) == 1, f"{target} cannot keep the bits of {x.dtype}")
        elif x.op is op and x.dtype.bits < 16:
            require(op.traits.movement, f"{target} cannot round to {x.dtype}")
        elif x.op is not op and x.dtype is F64:
            _check_double(x, op, target, ranges)


def _keeps_its_phase(x: Value, ranges: Ranges) -> bool:
    """Whether `x` is small, a widened number, or such a number times a small frequency, as a rotary angle is."""
    if ranges[x].within(-1, 1):
        return True
    if not (op := x.op):
        return False
    if op.name == "cast":
        return F32.holds(op.operands[0].dtype)
    if op.name == "multiply":
        pairs = op.operands, op.operands[::-1]
        return any(ranges[factor].within(-1, 1) and _keeps_its_phase(other, ranges) for other, factor in pairs)
    return op.traits.movement and len(op.operands) == 1 and _keeps_its_phase(op.operands[0], ranges)


def _check_double(x: Value, user: Op, target: str, ranges: Ranges) -> None:
    """Rounding the operand `x` to f32 must change the result of `user` by no more than rounding."""
    if x.weight and x.weight.known:
        sizes, limits = np.abs(x.weight.array() if x.weight.splat is None else x.weight.splat), np.finfo(np.float32)
        lost = ((sizes > limits.max) & np.isfinite(sizes)) | ((sizes > 0) & (sizes < limits.smallest_subnormal))
        require(not lost.any(), f"{target} has no f64, and a constant lies beyond the range of f32")
    if (user.name in ("fmod", "mod") or ops.error_flow(user) is ops.ErrorFlow.PERIODIC) and x is user.operands[0]:
        require(_keeps_its_phase(x, ranges), f"{target} has no f64, and f32 would lose the phase of a large argument")
    if user.name == "cast" and user.result.dtype.is_integer:
        require(ranges[user.result].fits(F32), f"{target} has no f64, and f32 would not hold each integer")


class _Narrowing:
    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context, self.limits = function, context, context.limits(function.op)
        slow, fast = self.limits.slow_types, self.limits.element_types
        if slow and fast and (op := Magnitudes(function, context.ranges, self.limits).first_excess()):
            kept = " and ".join(sorted(map(str, slow)))
            context.note(op, f"the function keeps {kept}, as a value may not fit in i32")
            self.limits = replace(self.limits, element_types=fast | slow)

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
        if context.record(function.op, "narrow-types"):
            for op in touched:
                try:
                    _check_floats(op, self.limits.title, context.ranges)
                except Decline as declined:
                    context.refuse(op, declined.cause)
            self.add_notes(touched)
            self.carry(inputs, touched)

    def carried(self, x: Value) -> Value:
        if not self.is_lacked(x):
            return x
        if x.weight:
            return fold_moves(ops.cast(x, carrier(x.dtype, self.limits)))
        x.type = TensorType(x.shape, carrier(x.dtype, self.limits))
        return x

    def operand(self, x: Value, user: Op) -> Value:
        """What an op of a dialect gives keeps its type, and so is cast for the ops that compute with it."""
        is_foreign = x.op and not x.op.traits.vocabulary and isinstance(x.type, TensorType)
        if is_foreign and user is not self.function.body.last:
            return ops.cast(x, carrier(x.dtype, self.limits))
        return self.carried(x)

    def carry(self, inputs: list[Value], touched: list[Op]) -> None:
        data_types = {op: op.operands[-1].dtype for op in touched if op.operands and op.name != "read_state"}
        ranges = Ranges()
        for x in inputs:
            self.carried(x)
        for op in touched:
            assert op.block is not None
            operands = [self.operand(x, op) for x in op.operands]
            if op.regions or op.is_terminator or not op.results or op.name == "read_state":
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

    def add_notes(self, touched: list[Op]) -> None:
        function, title = self.function, self.limits.title
        computed = {x.dtype for op in touched for x in op.results if isinstance(x.type, TensorType)}
        wide = (dtype for dtype in computed if dtype.is_float and dtype.bits > 32)
        notes = [f"{title} has no {dtype}, so it is computed in f32" for dtype in wide]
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

    This changes the types of inputs and outputs, with a note. Integers that may not fit go through `split-integers`
    first.
    """
    context.run("split-integers")
    for function in context.module.functions:
        _Narrowing(function, context).run()
