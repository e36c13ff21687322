"""Control flow, and Python's arithmetic on the numbers that are known only at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from irt import ops
from irt.dialects.aten.binding import MEANINGS, Promoted, as_tensor, aten
from irt.dialects.dialect import DIALECTS
from irt.errors import Decline, InvalidOp, require
from irt.ir import BOOL, F64, I64, Block, TensorType, Value, replacement_parts
from irt.ops.sizes import binding_sizes
from irt.shapes import SymDim, dims


def computed(block: Block, arguments: Sequence[Value]) -> list[Value]:
    """What a block of ATen ops gives for `arguments`, as floating ops of the vocabulary."""
    known = dict(zip(block.arguments, arguments, strict=True))
    for op in block:
        if not op.is_terminator:
            copy = op.clone(known)
            try:
                require(view := DIALECTS["aten"].views.get(op.name), "it is not supported")
                assert view is not None
                known.update(zip(op.results, replacement_parts(view(copy))[0]))
            except (Decline, InvalidOp) as error:
                raise Decline(
                    f"it holds {op.name}{f' at {op.location}' if op.location else ''}: {error.cause}"
                ) from None
    return [known[x] for x in block.results]


def _region(block: Block, arguments: Sequence[Any]) -> list[Value]:
    with binding_sizes() as bindings:
        results = computed(block, [as_tensor(x, like.dtype) for x, like in zip(arguments, block.arguments)])
    require(not bindings, "a size inside it depends on the values of a tensor")
    return results


def _truth(x: Any) -> Value:
    return ops.reshape(as_tensor(x, BOOL), ())


@aten("higher_order::cond")
def cond(pred: Any, true_fn: Block, false_fn: Block, operands: Sequence[Any] = ()) -> list[Value]:
    if isinstance(pred, bool):
        return _region(true_fn if pred else false_fn, operands)
    return ops.case(_truth(pred), branches=[lambda: _region(true_fn, operands), lambda: _region(false_fn, operands)])


@aten("higher_order::while_loop")
def while_loop(
    cond_fn: Block, body_fn: Block, carried_inputs: Sequence[Any], additional_inputs: Sequence[Any] = ()
) -> list[Value]:
    def body(*state: Value) -> list[Value]:
        following = _region(body_fn, [*state, *additional_inputs])
        return [ops.assume_shape(ops.cast(new, old.dtype), old.shape) for new, old in zip(following, state)]

    first = [as_tensor(x, like.dtype) for x, like in zip(carried_inputs, body_fn.arguments)]
    return ops.while_loop(
        *first, condition=lambda *state: [_truth(*_region(cond_fn, [*state, *additional_inputs]))], body=body
    )


aten("sym_size")(lambda self, dim: ops.size_of(self, dim))
aten("sym_numel")(lambda self: ops.size_value(self.size))
aten("item", "_local_scalar_dense")(lambda self: ops.reshape(self, ()))

_ON_SIZES: dict[str, Callable[[Any, Any], Any]] = {
    "operator::add": operator.add, "operator::sub": operator.sub, "operator::mul": operator.mul,
    "operator::floordiv": operator.floordiv, "operator::mod": operator.mod,
    "torch::sym_max": dims.maximum, "torch::sym_min": dims.minimum,
}  # fmt: skip
_AS_ATEN = {
    "operator::truediv": "true_divide", "operator::floordiv": "floor_divide", "operator::mod": "remainder",
    "operator::and_": "__and__", "operator::or_": "__or__", "operator::lshift": "__lshift__",
    "operator::rshift": "__rshift__", "torch::sym_max": "maximum", "torch::sym_min": "minimum",
    "torch::sym_not": "logical_not", "torch::_sym_sqrt": "sqrt", "torch::sym_sqrt": "sqrt", "math::floor": "floor",
    "math::ceil": "ceil",
}  # fmt: skip
_AS_ATEN |= {
    f"operator::{name}": name for name in ["add", "sub", "mul", "pow", "neg", "eq", "ne", "lt", "le", "gt", "ge"]
}


def _as_scalar(x: Any) -> Value:
    return x if isinstance(x, Value) else as_tensor(x, F64 if isinstance(x, float) else I64)


def _python_operator(name: str, tensor_op: str) -> None:
    """It is the ATen op on tensors of rank 0, and stays a size if its operands are sizes."""

    @aten(name)
    def view(a: Any, result: TensorType, b: Any = None) -> Any:
        if name in _ON_SIZES and all(isinstance(x, int | SymDim) for x in (a, b)):
            with suppress(Decline):
                return as_tensor(_ON_SIZES[name](a, b), result.dtype)
        operands = [_as_scalar(x) for x in (a, b) if x is not None]
        meaning = MEANINGS[f"aten.{tensor_op}"]
        dtype = F64 if result.dtype is not BOOL and any(x.dtype.is_float for x in operands) else result.dtype
        return meaning.apply(dict(zip(meaning.kinds, operands)), TensorType((), dtype), 1)


for _name, _tensor_op in _AS_ATEN.items():
    _python_operator(_name, _tensor_op)


@aten("torch::sym_float", "torch::sym_int", "math::trunc", "operator::pos")
def converted_number(a: Promoted) -> Value:
    return a


@aten("torch::sym_ite")
def chosen_number(b: Any, t: Promoted, f: Promoted) -> Value:
    return ops.where(_truth(b), t, f)
