"""Deciding, from all the evidence, which ops compute in fp16."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from irt.analysis import Ranges
from irt.fp16.edges import unproved_edges
from irt.fp16.graphs import is_layer, skipping_large_weights
from irt.fp16.masks import with_mask_ranges
from irt.fp16.needs import Need, needs
from irt.fp16.numbers import limit_of
from irt.fp16.repair import measure
from irt.fp16.runs import Runner, origin
from irt.fp16.survey import Survey
from irt.fp16.widths import width
from irt.ir import F16, Module, Op, is_float


@dataclass
class Plan:
    """Which ops are to be wide. Any other that has a `width` is to be in fp16."""

    module: Module
    ranges: Ranges
    wide: dict[Op, Need] = field(default_factory=dict)
    figures: dict[Op, str] = field(default_factory=dict)
    """What runs have shown of those ops."""
    error: float = 0
    """The greatest relative L2 error of an output that runs have shown."""
    obstacle: str | None = None
    """Why there were no runs, though the weights are known."""

    def read_graph(self, keep: Collection[str] = ()) -> None:
        """Add what the graph alone shows. An op that is in fp16 already is left to runs, unless they cannot tell."""
        graph = list(self.module.ops())
        self.wide |= {op: Need.KEPT for op in graph if op.name in keep and width(op) is not F16}
        if any(map(is_layer, graph)):  # A layer needs what any step of its expansion does.
            steps = list(Runner(self.module).copy.ops())
            for step, need in _wide_ops(steps, skipping_large_weights(steps, Ranges()), {}).items():
                if (op := origin(step)) and is_layer(op) and width(op) is not F16:
                    self.wide.setdefault(op, need)
        self.wide = _wide_ops(graph, self.ranges, self.wide)

    def read_growth(self, survey: Survey) -> None:
        """Add the ops that give or take a value that would overflow on long inputs."""
        for x, peak in survey.grown.items():
            if x.op and x.op.block and peak > limit_of(x.op):
                for op in (x.op, *x.users):
                    self.wide.setdefault(op, Need.GROWING)

    def read_steps(self, steps: Sequence[Op]) -> None:
        """For the steps of stable forms: only a long sum or a fine epsilon can still be too much for fp16."""
        for op, need in needs(steps, self.ranges).items():
            if need in (Need.LARGE, Need.SMALL) and width(op) is not F16:
                self.wide[op] = need

    def measure(self, survey: Survey) -> None:
        """Add the ops that runs show to need more than fp16."""
        graph = list(self.module.ops())
        narrow = [op for op in graph if op not in self.wide and width(op)]
        halves = (op for op in graph if any(is_float(x) and x.dtype is F16 for x in op.results))
        fixed = {op for op in halves if not width(op) and op.name not in ("cast", "constant")}
        self.obstacle = survey.obstacle
        if narrow and survey.trials:
            found = measure(self.module, survey.trials, narrow, fixed, self.ranges)
            self.error = found.error
            for op, (need, figure) in found.widened.items():
                self.wide[op], self.figures[op] = need, figure

    def reason(self, op: Op) -> str:
        """Why `op` is wide, in words for the user."""
        return self.figures.get(op) or self.wide[op].value


def _wide_ops(graph: Sequence[Op], ranges: Ranges, known: dict[Op, Need]) -> dict[Op, Need]:
    ranges = with_mask_ranges(graph, ranges)
    wide = {
        op: need
        for op, need in needs(graph, ranges).items()
        if width(op) is not F16 or need is Need.ABSOLUTE or (need is Need.RESOLUTION and op.traits.normalises)
    }
    wide = dict.fromkeys(unproved_edges(graph, ranges, wide | known), Need.EDGE) | wide | known
    for op in reversed(graph):
        # Before wide ops, the cast may as well come before a factor that could overflow.
        is_factor = op.name == "multiply" and abs(op.operands[1].scalar or 0) > 1 and width(op) not in (F16, None)
        if is_factor and all(user in wide or user.regions for user in op.result.users):
            wide.setdefault(op, Need.EDGE)
    return wide
