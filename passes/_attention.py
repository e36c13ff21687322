"""Attention that is spelt as two products and a softmax."""

from collections.abc import Callable
from typing import NamedTuple

from irt import Op, Value, ops, require

_MAX_STEPS = 8


class Attention(NamedTuple):
    scores: Op
    """The product of queries and keys."""
    steps: list[Op]
    """From the scores to the weights: a softmax along the last axis, and elementwise ops."""
    product: Op
    """Of the weights and the values, in either order."""

    @staticmethod
    def ending_in(product: Op) -> "Attention | None":
        for x, over_keys in zip(product.operands, (not product.attrs["transpose_a"], product.attrs["transpose_b"])):
            if (chain := _chain(x)) and product.operands.count(x) == 1:
                require(over_keys, "the product does not run over the keys")
                return Attention(chain[0], chain[1:], product)
        return None

    @property
    def weights(self) -> Value:
        return self.steps[-1].result

    @property
    def is_flipped(self) -> bool:
        """Whether the values come first, so that the queries run along the result's last axis."""
        return self.product.operands[1] is self.weights

    def weights_from(self, scores: Value, adapt: Callable[[Value], Value]) -> Value:
        """The steps again on other scores, with `adapt` applied to masks and other operands."""
        done = {self.scores.result: scores}
        for step in self.steps:
            operands = [done.get(x) or adapt(x) for x in step.operands]
            done[step.result] = ops.softmax(operands[0], -1) if step.name == "softmax" else ops.rebuild(step, *operands)
        return done[self.weights]


def _chain(x: Value) -> list[Op]:
    """The ops from a product to `x`, if a softmax is among them and nothing else reads what they give."""
    paths: list[tuple[Value, list[Op]]] = [(x, [])]
    for x, later in paths:
        if not (op := x.op) or not x.only_user or len(later) == _MAX_STEPS:
            continue
        if op.name == "matmul" and any(each.name == "softmax" for each in later):
            return [op, *later]
        if op.traits.elementwise or (op.name == "softmax" and op.attrs["axis"] == x.rank - 1):
            paths += [(each, [op, *later]) for each in op.operands if each.shape == x.shape]
    return []
