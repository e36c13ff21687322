"""The length of the sequence that a language model reads: finding it, bounding it, and what depends on it."""

from __future__ import annotations

from collections.abc import Callable

from irt import ops
from irt.errors import UnsupportedError, UsageError, require
from irt.ir import DType, Function, TensorType, Value, sizes_in, substitute
from irt.rewrite.sizes import change_sizes, unify_sizes
from irt.shapes import Dim, SymDim, Variable, bounds_of, dims, symbolic, variables_of

_IMPLIED: dict[str, Callable[[Dim, DType], Value]] = {
    "attention_mask": lambda length, dtype: ops.full([length], 1, dtype),
    **dict.fromkeys(("position_ids", "input_pos", "cache_position"), ops.arange),
}
"""The usual inputs that say nothing of one sequence without padding, and the row that each then holds."""


def _length_axis(tokens: Value) -> int:
    """A batch axis comes before it, if the input has more axes than one."""
    return min(tokens.rank - 1, 1)


def _tokens(function: Function) -> Value:
    """The first input that has a symbolic length."""
    for x, name in zip(function.inputs, function.input_names):
        if x.rank and name not in _IMPLIED and isinstance(x.shape[_length_axis(x)], SymDim):
            return x
    cause = "no input has a free length; export the model with ids of the shape (batch, length) and a symbolic length"
    raise UnsupportedError(cause, function.op.location)


def limit_length(function: Function, context: int) -> list[str]:
    """Make a viewed function read one sequence of at most `context` tokens. Gives the inputs that this takes away."""
    if not all(isinstance(x.type, TensorType) for x in function.inputs):
        raise UnsupportedError("the model has a state already; export it without a cache", function.op.location)
    tokens = _tokens(function)
    old = tokens.shape[_length_axis(tokens)]
    low, high = bounds_of(old)
    if context < (least := max(low, 2)):
        raise UsageError(f"the context has to hold at least {least} tokens, so it cannot be {context}")
    if context > high:
        raise UsageError(f"the model takes at most {high} tokens, so its context cannot be {context}")
    if [old] != [dims.from_atom(variable) for variable in variables_of([old])]:
        raise UnsupportedError(f"the model takes only a length of {old}", function.op.location)
    length = symbolic("length", max(int(low), 1), context)
    sizes: dict[Variable, Dim] = {}
    for x, name in zip(function.inputs, function.input_names):
        if x is tokens or name in _IMPLIED:
            sizes |= dict.fromkeys(variables_of(x.shape[: _length_axis(x)]), 1)
            sizes |= dict.fromkeys(variables_of([x.shape[_length_axis(x)]]), length)
    change_sizes(function, lambda size: dims.substitute(size, sizes))
    unify_sizes(function)
    for op in [op for op in function.body if op.name == "measure"]:
        size = ops.size_of(op.operands[0], op.attrs["axis"])
        substitute(op, [size], [size.op])
    dropped = _drop_implied_inputs(function, length)
    for x, name in zip(function.inputs, function.input_names):
        if set(variables_of(x.shape)) - set(variables_of([length])):
            remedy = "fix that with --input-shape, or call a mask of padding attention_mask with --input-names"
            raise UnsupportedError(f"the input '{name}' has a free size of its own; {remedy}", function.op.location)
    return dropped


def _drop_implied_inputs(function: Function, length: Dim) -> list[str]:
    function.name_inputs(function.input_names)
    inputs = list(zip(function.inputs, function.input_attrs, function.input_names))
    dropped = {x: name for x, _, name in inputs if name in _IMPLIED and x.shape[-1:] == (length,)}
    for x, name in dropped.items():
        implied = ops.broadcast_to(_IMPLIED[name](length, x.dtype), x.shape)
        function.body.place([implied.op], before=function.body.first)
        x.replace_uses(implied)
    function.body.arguments = [x for x in function.inputs if x not in dropped]
    function.op.attrs["arg_attrs"] = [attrs for x, attrs, _ in inputs if x not in dropped]
    return list(dropped.values())


class Sequence:
    """A function whose length is limited, and what each of its values depends on."""

    def __init__(self, function: Function) -> None:
        self.function, self.tokens = function, _tokens(function)
        self.length = self.tokens.shape[_length_axis(self.tokens)]
        (self._variable,) = variables_of([self.length])
        self.shortest, self.context = self._variable.low, int(self._variable.high)
        self.data = set(function.inputs)
        """The values that depend on an input."""
        self.varying = {x for x in function.inputs if self.axes(x)}
        """The values that depend on the length."""
        for op in function.body:
            inputs = op.inputs()
            if not (op.traits.pure and self.data.isdisjoint(inputs)):
                self.data.update(op.results)
            if not self.varying.isdisjoint(inputs) or any(step.sizes() for step in op.walk()):
                self.varying.update(op.results)

    def axes(self, x: Value) -> list[int]:
        """The axes of `x` that grow with the length."""
        return [axis for axis, size in enumerate(sizes_in(x.type)) if isinstance(size, SymDim)]

    def at(self, size: Dim, length: int) -> int:
        """What `size` is for so many tokens."""
        found = dims.substitute(size, {self._variable: length})
        require(isinstance(found, int), "one of its sizes depends on more than the length")
        return int(found)

    def padding(self, size: Dim) -> int:
        """How many elements an axis of `size` has besides those of the tokens. It is negative if some are cut off."""
        return self.at(size, 0)

    def per_token(self, size: Dim) -> int:
        """How many elements each token has on an axis of `size`. An axis that has one each may also have padding."""
        count = self.at(size, 2) - self.at(size, 1)
        is_padded = count == 1 and isinstance(size - self.length, int)
        require(is_padded or (count > 0 and size == count * self.length), f"it has an axis of the size {size}")
        return count
