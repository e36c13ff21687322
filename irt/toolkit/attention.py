"""Finding attention that is spelt as two products with a softmax between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from irt import ops
from irt.errors import require
from irt.ir import Op, Value
from irt.toolkit.moves import is_move

_MAX_STEPS = 32


class Attention(NamedTuple):
    """The ops of one attention: the product of `scores`, the `steps` to the weights, and the final `product`."""

    scores: Op
    """The product of queries and keys."""
    steps: list[Op]
    """From the scores to the weights: moves, elementwise ops and one softmax, each of which reads the one before."""
    product: Op
    """Of the weights and the values, in either order."""

    @property
    def softmax(self) -> Op:
        return next(step for step in self.steps if step.name == "softmax")

    @property
    def weights(self) -> Value:
        return self.steps[-1].result

    @property
    def values(self) -> Value:
        return self.product.operands[0 if self.is_flipped else 1]

    @property
    def is_flipped(self) -> bool:
        """Whether the values come first in the product."""
        return self.product.operands[1] is self.weights

    @property
    def is_matmuls(self) -> bool:
        """Whether it is two matmuls, with the keys along the last axis all the way from the one to the other."""
        if not all(op.name == "matmul" for op in (self.scores, self.product)):
            return False
        last, side = self.weights.rank - 1, 1 if self.is_flipped else 0
        keeps_axes = all(step.traits.elementwise or step is self.softmax for step in self.steps)
        summed = ops.signature(self.product).axes(ops.AxisKind.REDUCED, operand=side)
        return keeps_axes and self.softmax.attrs["axis"] == last and summed == (last,)

    def require_unshared(self) -> None:
        """Decline if anything else reads the scores or the weights."""
        for op in (self.scores, *self.steps):
            require(op.result.only_user, f"the {op.name} inside the attention is also used elsewhere")

    def weights_from(self, scores: Value, adapt: Callable[[Value], Value]) -> Value:
        """For attention that `is_matmuls`: the steps on other scores, with `adapt` applied to masks and the like."""
        done = {self.scores.result: scores}
        for step in self.steps:
            operands = [done.get(x) or adapt(x) for x in step.operands]
            done[step.result] = ops.softmax(operands[0], -1) if step is self.softmax else ops.rebuild(step, *operands)
        return done[self.weights]


def attentions_ending_in(product: Op) -> Iterator[Attention]:
    """Each way to read a `matmul` or `einsum` as the end of attention. Scores that sum two products give two.

    After the last, it declines if a broadcast that depends on the sizes at run time hides another.
    """
    a, b = product.operands
    pending = [(x, list[Op]()) for x in (b, a) if a is not b]
    seen, is_hidden = set(), False
    while pending:
        x, later = pending.pop()
        if (op := x.op) is None or x in seen or len(later) > _MAX_STEPS:
            continue
        seen.add(x)
        has_softmax = any(step.name == "softmax" for step in later)
        if has_softmax and x.producer("matmul", "einsum"):
            yield Attention(op, later, product)
        elif op.traits.elementwise:
            pending += [(operand, [op, *later]) for operand in reversed(op.operands) if operand.shape == x.shape]
        elif is_move(op) or (op.name == "softmax" and not has_softmax):
            pending.append((op.operands[0], [op, *later]))
        elif op.name == "stretch":
            is_hidden |= has_softmax or bool(op.operands[0].producer("softmax"))
    require(not is_hidden, "its scores may broadcast, since two symbolic sizes are not known to be equal")


def attention_of_matmuls(product: Op) -> Attention | None:
    """The attention that ends in `product`, if it `is_matmuls`. Declines if its steps are shared."""
    if found := next((each for each in attentions_ending_in(product) if each.is_matmuls), None):
        found.require_unshared()
    return found
