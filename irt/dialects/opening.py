"""Letting rules reach into an op that stays whole in its own dialect, such as MIL's `lstm`."""

from __future__ import annotations

from irt.dialects.viewing import expansion
from irt.ir import Op, Value, floating_ops
from irt.rewrite.driver import Context
from irt.rewrite.rules import Rule, rule


def opening_for(*rules: Rule) -> Rule:
    """A rule that expands an op of a dialect, if one of `rules` would then rewrite a part of it.

    Apply it along with them. They are tried on floating ops, so they must change nothing themselves.
    """

    @rule(on=lambda op: not op.traits.vocabulary)
    def open_whole_op(op: Op, context: Context) -> list[Value] | None:
        if op.traits.weight or not (values := expansion(op)):
            return None
        steps = floating_ops(x.op for x in values)
        is_rewritten = any(each.roots_on(step) and each.apply(step, context) for step in steps for each in rules)
        return values if is_rewritten else None

    return open_whole_op
