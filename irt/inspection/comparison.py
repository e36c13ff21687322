"""Two reports side by side: before and after, or a prediction and the record of what happened."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from irt.errors import InputError
from irt.inspection.model import InspectedOp, Inspection
from irt.inspection.page import DEVICE_NAMES, Page, Presentable, Table
from irt.inspection.record import Record, RecordedOp

_SHOWN = 40


@dataclass(frozen=True)
class Comparison(Presentable):
    before: Inspection | Record
    after: Inspection | Record

    def to_json(self) -> dict[str, Any]:
        return {"before": self.before.to_json(), "after": self.after.to_json()}

    def page(self) -> Page:
        old, new = self.before.ops, self.after.ops
        types = sorted(old | new, key=lambda type: (-new[type], -old[type], type))
        rows = [(t, old[t], new[t], f"{new[t] - old[t]:+,}" if new[t] != old[t] else "") for t in types]
        counts = Table("Ops by type", ("type", "before", "after", "change"), rows)
        return Page({"Before": self.before.panel(), "After": self.after.panel()}, [counts])


class Pair(NamedTuple):
    predicted: InspectedOp
    recorded: RecordedOp

    @property
    def outcome(self) -> str:
        eligible = "ane" in self.recorded.supported
        if eligible != (self.predicted.device == "ane"):
            return "predicted on the CPU, but eligible" if eligible else "predicted eligible, but not so"
        return _PASSED_OVER if eligible and self.recorded.device != "ane" else _AS_PREDICTED


_AS_PREDICTED, _PASSED_OVER = "as predicted", "eligible as predicted, but run elsewhere"


@dataclass(frozen=True)
class Agreement(Presentable):
    """How a prediction fares against a record. It is judged on eligibility, not on the device that Core ML chose."""

    prediction: Inspection
    record: Record
    pairs: list[Pair]

    @staticmethod
    def of(prediction: Inspection, record: Record) -> Agreement:
        """Ops are paired by name; or by position, where the names differ but the types run alike."""
        if prediction.unplaced:
            raise InputError(f"there is no prediction to compare: {prediction.unplaced}", prediction.name)
        if record.compute_units in ("cpuOnly", "cpuAndGPU"):
            raise InputError(f"it was made for {record.compute_units}, without the Neural Engine", record.name)
        ours, theirs = prediction.sequence, record.sequence
        named = {(op.name, op.type): op for op in ours}
        pairs = [Pair(named[op.name, op.type], op) for op in theirs if (op.name, op.type) in named]
        if len(pairs) < len(theirs) and [op.type for op in ours] == [op.type for op in theirs]:
            pairs = list(map(Pair, ours, theirs))
        if 2 * len(pairs) < len(theirs):
            cause = f"it is not a dump of {prediction.name}, which has {len(pairs):,} of its {len(theirs):,} ops"
            raise InputError(cause, record.name)
        return Agreement(prediction, record, [pair for pair in pairs if pair.recorded.device])

    @property
    def differences(self) -> list[Pair]:
        """The ops whose eligibility was predicted wrongly, the costliest first."""
        wrong = (pair for pair in self.pairs if pair.outcome not in (_AS_PREDICTED, _PASSED_OVER))
        return sorted(wrong, key=lambda pair: -pair.recorded.cost)

    @property
    def outcomes(self) -> dict[str, int]:
        """How many ops had each outcome."""
        unpaired = {
            "only in the model, or given no device": len(self.prediction.sequence) - len(self.pairs),
            "only in the dump": sum(bool(op.device) for op in self.record.sequence) - len(self.pairs),
        }
        return dict(Counter(pair.outcome for pair in self.pairs) + Counter(unpaired))

    def to_json(self) -> dict[str, Any]:
        differences = [
            {"name": op.name, "type": op.type, "predicted": op.device, "recorded": record.device, "cost": record.cost}
            for op, record in self.differences
        ]
        reports = {"prediction": self.prediction.to_json(), "record": self.record.to_json()}
        return {"outcomes": self.outcomes, "differences": differences, **reports}

    def page(self) -> Page:
        rows = [
            (
                f"{record.cost:.2f}%",
                op.type,
                op.name,
                DEVICE_NAMES[record.device or "cpu"],
                f"CPU: {op.obstacle.reason}" if op.obstacle else "eligible",
            )
            for op, record in self.differences[:_SHOWN]
        ]
        outcomes = [("predicted wrongly", len(self.differences)), *self.outcomes.items()]
        tables = [
            Table("Prediction against record", ("outcome", "ops"), outcomes),
            Table("The costliest differences", ("cost", "type", "name", "recorded", "predicted"), rows, range(1, 5)),
        ]
        return Page({"Prediction": self.prediction.panel(), "Record": self.record.panel()}, [], tables)


def compare(first: Inspection | Record, second: Inspection | Record) -> Comparison | Agreement:
    """Two of a kind as before and after; a model and a dump, in either order, as prediction and record."""
    match first, second:
        case (Inspection() as prediction, Record() as record) | (Record() as record, Inspection() as prediction):
            return Agreement.of(prediction, record)
    return Comparison(first, second)
