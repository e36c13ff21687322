"""The record of a run: each rewrite, each near miss, and the time of each pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from irt.analysis.closeness import OutputError
from irt.ir import Array, Location, Module, Weight
from irt.rewrite.passes import Promise
from irt.tables import table


class Applied(NamedTuple):
    """One rewrite: `rule` of the pass `pass_name` replaced the op `op`."""

    pass_name: str
    rule: str
    op: str
    location: Location


class Remark(NamedTuple):
    """Why a rule left an op alone, or something else that a pass has to tell."""

    pass_name: str
    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: remark: [{self.pass_name}] {self.message}"


class PassRun(NamedTuple):
    name: str
    rewrites: int
    seconds: float


@dataclass(frozen=True)
class Census:
    """What a module holds."""

    ops: Counter[str] = field(default_factory=Counter)
    """How often each op occurs, leaving out constants, terminators and the insides of ops such as reductions."""
    weight_bytes: int = 0

    @staticmethod
    def of(module: Module) -> Census:
        counts: Counter[str] = Counter()
        weights: dict[object, int] = {}
        for function in module.functions:
            for op in function.body.walk():
                assert op.block is not None
                for attribute in op.attrs.values():
                    if isinstance(attribute, Weight) and not attribute.is_small:
                        weights[attribute.unshaped.key] = attribute.type.nbytes if attribute.splat is None else 0
                    elif isinstance(attribute, Weight) and not op.operands:
                        weights[attribute.key] = attribute.type.nbytes
                if op is not op.block.last and not op.name.endswith(("constant", ".const")):
                    counts[op.name] += 1
        return Census(counts, sum(weights.values()))

    def beside(self, after: Census) -> str:
        names = sorted(self.ops | after.ops, key=lambda name: (-after.ops[name], -self.ops[name], name))
        rows = [(name, self.ops[name], after.ops[name]) for name in names]
        rows += [
            ("all ops", self.ops.total(), after.ops.total()),
            ("weight bytes", self.weight_bytes, after.weight_bytes),
        ]
        changes = [(name, old, new, f"{new - old:+,}" if new != old else "") for name, old, new in rows]
        return table([("op", "before", "after", "change"), *changes])


@dataclass
class Comparison:
    """The outcome of a check. As a string, it is the table of each output's error."""

    promise: Promise
    outputs: list[OutputError] = field(default_factory=list)
    failure: str | None = None
    """Why the check did not pass."""
    function: str | None = None
    """The function that failed, if one did."""
    inputs: dict[str, Array] | None = None
    """The inputs on which it did."""
    notes: list[str] = field(default_factory=list)
    """Which other backends were run, and which could not be."""

    @property
    def passed(self) -> bool:
        return self.failure is None

    def __str__(self) -> str:
        rows = [(row.name, f"{row.relative_l2:.2e}", f"{row.max_absolute:.2e}", row.verdict) for row in self.outputs]
        errors = table([("output", "relative L2", "max absolute", self.promise.name.lower()), *rows])
        return "\n".join([errors, *self.notes])


@dataclass
class Report:
    """Pass one to a run to have it filled in."""

    explain: bool | Collection[str] = False
    """Whether to keep the reasons for which near matches were declined; or the passes to keep them for."""
    count: bool = True
    """Whether to take the censuses `before` and `after`."""
    before: Census = field(default_factory=Census)
    after: Census = field(default_factory=Census)
    rewrites: list[Applied] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    """The declined near matches that `explain` asks for."""
    notes: list[Remark] = field(default_factory=list)
    """What users should see without asking, such as ops that had to stay in fp32."""
    passes: list[PassRun] = field(default_factory=list)
    legalisation: Report | None = None
    """The passes that the dialect needed before the module could be written, and their rewrites."""
    comparison: Comparison | None = None
    """The error of each output, if the run was checked."""
    activity: str = ""
    """How far the pass that is running has come, if it says."""

    def explains(self, pass_name: str) -> bool:
        return self.explain if isinstance(self.explain, bool) else pass_name in self.explain

    def for_legalisation(self) -> Report:
        """The report that legalising passes fill in. Their remarks and notes go to this one."""
        self.legalisation = self.legalisation or Report(self.explain, False, remarks=self.remarks, notes=self.notes)
        return self.legalisation

    @property
    def all_passes(self) -> list[PassRun]:
        return self.passes + (self.legalisation.passes if self.legalisation else [])

    def statistics(self) -> str:
        """A summary, ops and weight bytes before and after, and the rewrites of each pass that made any, as text."""
        rewrites = Counter[str]()
        for run in self.all_passes:
            rewrites[run.name] += run.rewrites
        rewrites = +rewrites
        summary = [f"Rewrites: {rewrites.total():,}, by {len(rewrites)} of the passes"]
        tables = [table([("pass", "rewrites"), *rewrites.items()])] if rewrites else []
        if self.count:
            summary.insert(0, f"Ops: {self.before.ops.total():,} before, {self.after.ops.total():,} after")
            summary.insert(1, f"Weights: {self.before.weight_bytes:,} bytes before, {self.after.weight_bytes:,} after")
            tables.insert(0, self.before.beside(self.after))
        return "\n\n".join(["\n".join(summary), *tables])
