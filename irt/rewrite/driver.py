"""The driver: it applies rules until none fires, and owns the safety of each rewrite."""

from __future__ import annotations

import functools
import inspect
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from irt.analysis import Range, Ranges
from irt.errors import Decline, RuleError, UnknownWeightError, UsageError, describe, nearest_name, unknown_name
from irt.ir import (
    Function,
    Module,
    Op,
    Replacement,
    Value,
    erase_dead,
    substitute,
)
from irt.rewrite.matcher import reweighted
from irt.rewrite.passes import Guard, Pass
from irt.rewrite.registry import available, find
from irt.rewrite.report import Applied, Remark, Report
from irt.rewrite.rules import Rule
from irt.rewrite.sizes import folded_again
from irt.rewrite.target import Limits, Target, Unlimited
from irt.rewrite.verification import Order, verified
from irt.settings import Settings

T = TypeVar("T")

_FEW_REWRITES = 1000
_REWRITES_PER_OP = 50
"""A pass that needs more than this for each op of the module is taken not to converge."""


class Context:
    """What a pass works with: the module, facts about it, and the only ways to change its ops."""

    def __init__(
        self,
        module: Module,
        pass_name: str,
        settings: Settings,
        report: Report,
        limit: int | None = None,
        target: Target | None = None,
        guards: Sequence[Guard] = (),
    ) -> None:
        self.module, self.pass_name, self.settings, self.report = module, pass_name, settings, report
        self.explains = report.explains(pass_name)
        self._target, self._guards = target or Unlimited(), guards
        self._limit, self._start = limit, len(report.rewrites)
        self.refused: dict[Op, str] = {}
        self._analyses: dict[object, Any] = {}
        self._stale: set[Op] = set()
        """Ops whose operands have changed, so that their folds may apply now."""
        self._reweighted: dict[Op, tuple[Rule, ...]] = {}
        """The rules that gave each op its weights. They would match again for ever, as one that quantises does."""

    @functools.cached_property
    def ranges(self) -> Ranges:
        """The range of any value, given what the settings assume of the inputs."""
        assumed = {}
        for name, (low, high) in self.settings.assume_range.items():
            for function in self.module.main_and_copies:
                assumed[function.inputs[function.input_index(name)]] = Range(low, high)
        return Ranges(assumed)

    def analysis(self, compute: Callable[[Context], T]) -> T:
        """`compute(self)`, worked out once for this pass and those that it runs."""
        if compute not in self._analyses:
            self._analyses[compute] = compute(self)
        found: T = self._analyses[compute]
        return found

    def limits(self, at: Op) -> Limits:
        """What the module's dialect cannot express in the function of the placed op `at`."""
        return self._target.limits(Function.around(at))

    def why_unsupported(self, value: Value, at: Op) -> str | None:
        """Why the module's dialect would have no direct form for the op that gives `value`, in the place of `at`."""
        assert value.op is not None
        return self._target.why_unsupported(value.op, Function.around(at))

    def remark(self, op: Op, message: str) -> None:
        """Say why `op` is left alone, for `--explain`."""
        if self.explains:
            self.report.remarks.append(Remark(self.pass_name, op.location, message))

    def note(self, op: Op, message: str) -> None:
        """Tell the user something about `op` that they should know without asking."""
        self.report.notes.append(Remark(self.pass_name, op.location, message))

    def progress(self, activity: str) -> None:
        """Say how far a long pass has come, for the line that irt-opt shows on a terminal."""
        self.report.activity = activity

    def refuse(self, op: Op, reason: str) -> None:
        """For a legalising pass: `op` cannot be brought within the limits. The run fails, and lists all such ops."""
        self.refused[op] = reason

    def record(self, op: Op, rule: str) -> bool:
        """Count a rewrite of `op` that is about to be made. If this is false, bisection wants it left out."""
        if self._limit is not None and len(self.report.rewrites) - self._start >= self._limit:
            return False
        self.report.rewrites.append(Applied(self.pass_name, rule, op.name, op.location))
        if (made := len(self.report.rewrites) - self._start) > _FEW_REWRITES and made > self._budget:
            raise self._divergence()
        return True

    @functools.cached_property
    def _budget(self) -> int:
        return _FEW_REWRITES + _REWRITES_PER_OP * sum(1 for _ in self.module.ops())

    @functools.cached_property
    def _order(self) -> Order:
        return Order(self.module)

    def replace(self, op: Op, replacement: Replacement, rule: str | None = None) -> list[Op] | None:
        """Replace the results of `op`, for a pass that sweeps the graph itself. Gives the new ops, if it was done."""
        rule = rule or self.pass_name
        values, roots = verified(op, replacement, rule, self._order)
        if values == op.results or not self._is_allowed(op, values, rule) or not self.record(op, rule):
            return None
        return self._substitute(op, values, roots)

    def _is_allowed(self, op: Op, values: list[Value], rule: str) -> bool:
        try:
            for guard in self._guards:
                guard.function(self, op, values)
        except Decline as declined:
            self.remark(op, f"{rule}: {declined.cause}")
            return False
        return True

    def retype(self, op: Op, values: Sequence[Value]) -> None:
        """`replace` by values of other types, for a pass that retypes a whole function and has `record`ed that."""
        self._order.inherit(substitute(op, values, [value.op for value in values]), op)

    def run(self, name: str, **options: Any) -> None:
        """Run the pass called `name` as a part of this one, to which its rewrites count."""
        if not isinstance(other := find(name), Pass):
            raise unknown_name("pass", name, available())
        other(self, **options)

    def trial(self, rewrite: Callable[[Context], object]) -> Module:
        """What `rewrite` would make of the module, for a pass that can judge only the outcome. Nothing is changed."""
        scratch = Context(self.module.copy(), self.pass_name, self.settings, Report(), None, self._target, self._guards)
        rewrite(scratch)
        return scratch.module

    def touch(self, changed: Iterable[Op]) -> None:
        """Have ops folded again whose operands a pass changed by other means than `replace`."""
        self._stale.update(changed)

    def apply(self, *rules: Rule) -> bool:
        """Apply `rules`, earlier ones first, until none fires. Erases dead ops. Tells whether any rule fired."""
        if not all(isinstance(rule, Rule) for rule in rules):
            raise TypeError("context.apply takes functions marked with @rule, each as an argument of its own")
        start, remarks = len(self.report.rewrites), len(self.report.remarks)
        index = _Index(rules)
        self._reweighted.clear()
        while True:
            # What was declined before the last sweep may have been rewritten since.
            del self.report.remarks[remarks:]
            before = len(self.report.rewrites)
            self._sweep(list(self.module.ops())[::-1], index)
            if len(self.report.rewrites) == before:
                break
        for rule, name in index.unmet():
            self._note_unmet(rule, name, met=index)
        return before > start

    def _note_unmet(self, rule: Rule, name: str, met: Iterable[str]) -> None:
        """Say so if a rule waits for a dialect's op that has been viewed, or whose name looks misspelt."""
        if name in self.module.viewed_away:
            cause = "rules see that as ops of the vocabulary, which --print-vocabulary shows"
        elif nearest := nearest_name(name, [*met, *self.module.viewed_away], cutoff=0.9):
            cause = f"the model has none; did you mean '{nearest}'?"
        else:
            return
        note = Remark(self.pass_name, self.module.location, f"rule '{rule.name}' is for {name}, but {cause}")
        if note not in self.report.notes:
            self.report.notes.append(note)

    def settle(self) -> None:
        """Fold what the pass's rewrites have left foldable."""
        if self.module.viewed:
            self._sweep(sorted(self._stale, key=lambda op: -op.serial), _Index())
        self._stale.clear()

    def _sweep(self, stack: list[Op], index: _Index) -> None:
        queued = set(stack)
        while stack:
            op = stack.pop()
            queued.discard(op)
            if op.block is None or not op.block.live:
                continue
            if op.is_dead:
                erase_dead(op.results)
                continue
            candidates = index[op.name]
            if not candidates and op not in self._stale:
                continue
            if (changed := self._visit(op, candidates)) is None:
                continue
            for again in reversed(changed):
                if again not in queued:
                    queued.add(again)
                    stack.append(again)

    def _visit(self, op: Op, rules: Sequence[Rule]) -> list[Op] | None:
        """Rewrite `op` if its folds or a rule can, and give the ops to look at again."""
        if op in self._stale:
            self._stale.remove(op)
            if folded := folded_again(op):
                users = _users(op)
                return self._substitute(op, folded, [value.op for value in folded]) + users
        done = self._reweighted.get(op, ())
        for rule in rules:
            if rule in done:
                continue
            try:
                replacement = rule.apply(op, self)
            except (Decline, UnknownWeightError) as declined:
                self.remark(op, f"{rule.name}: {declined.cause}")
                continue
            except UsageError:
                raise
            except Exception as error:
                cause = f"{describe(error)} ({blamed_line(error, rule.function)})"
                raise RuleError(f"rule '{rule.name}' failed on {op.name}: {cause}", op.location) from error
            if replacement is not None:
                users = _users(op)
                if (placed := self.replace(op, replacement, rule.name)) is not None:
                    self._reweighted.update(dict.fromkeys(reweighted(op, placed), (*done, rule)))
                    return placed + users
        return None

    def _substitute(self, op: Op, values: list[Value], roots: list[Op | None]) -> list[Op]:
        self.touch(_users(op))
        placed = substitute(op, values, roots)
        self._order.inherit(placed, op)
        return placed

    def _divergence(self) -> RuleError:
        recent = self.report.rewrites[-100:]
        names = " and ".join(f"'{name}'" for name, _ in Counter(each.rule for each in recent).most_common(4))
        cause = f"pass '{self.pass_name}' does not converge: {names} keep undoing or repeating what was done"
        return RuleError(cause, recent[-1].location)


def blamed_line(error: Exception, function: Callable[..., object]) -> str:
    """The last line that `error` came through in the file of `function`, or else the line that defines it."""
    code = inspect.unwrap(function).__code__
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == code.co_filename
    ]
    return f"{code.co_filename}:{lines[-1] if lines else code.co_firstlineno}"


class _Index(dict[str, list[Rule]]):
    """The rules to try on the ops of each name that has been met."""

    def __init__(self, rules: Sequence[Rule] = ()) -> None:
        self._roots = [(rule, _roots_of(rule)) for rule in rules]

    def __missing__(self, name: str) -> list[Rule]:
        self[name] = [rule for rule, roots in self._roots if roots is None or name in roots]
        return self[name]

    def unmet(self) -> list[tuple[Rule, str]]:
        """Each rule that is for a dialect's op which has not been met, with the name of that op."""
        named = ((rule, name) for rule, roots in self._roots for name in roots or ())
        return [(rule, name) for rule, name in named if "." in name and name not in self]


def _roots_of(rule: Rule) -> set[str] | None:
    try:
        return rule.roots
    except Exception as error:
        cause = f"the pattern of rule '{rule.name}' is not valid: {describe(error)}"
        raise RuleError(cause, blamed_line(error, rule.function)) from error


def _users(op: Op) -> list[Op]:
    return [user for result in op.results for user in result.users]
