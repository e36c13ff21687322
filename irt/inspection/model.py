"""What a model holds, where its ops are predicted to run, and what fp16 would do to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from irt.ane import placement
from irt.ane.hazards import Hazard
from irt.ane.placement import Obstacle
from irt.compression import CompressedLayer
from irt.inspection.cost import Cost
from irt.inspection.page import Device, Page, Panel, Presentable, Row, Table
from irt.tables import quantity

_SHOWN = 12


@dataclass(frozen=True, slots=True)
class InspectedOp:
    name: str
    """That of its first result, by which Core ML's tools know it."""
    type: str
    result: str
    cost: Cost
    device: Device | None
    """`ane` if it is predicted eligible, `cpu` if not, and None if there is no prediction."""
    obstacle: Obstacle | None
    hazard: Hazard | None

    @property
    def remark(self) -> str:
        found = {"": self.obstacle, "in fp16, ": self.hazard}
        parts = (f"{lead}{it.reason}{f' ({it.fix})' if it.fix else ''}" for lead, it in found.items() if it)
        return "; ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Inspection(Presentable):
    """The interface, counts and costs are of the model in its own dialect. `sequence` is of its MIL form."""

    name: str
    dialect: str
    function: str
    chip: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    ops: Counter[str]
    """By type, with calls inlined and constants left out. MIL's ops go by their bare names."""
    weight_bytes: int
    cost: Cost
    is_static: bool
    """Whether every shape is fixed. If not, the cost is only a lower bound."""
    sequence: list[InspectedOp]
    """In execution order. If the model has no MIL form, these are its own ops, with no device."""
    unplaced: str | None
    """Why there is no prediction."""
    cpu_weight_share: float
    """The part of the weights' bytes that ops on the CPU read, from 0 to 1."""
    compressed_layers: list[CompressedLayer]
    notes: list[str]
    """What a reader must know to trust the figures."""

    @property
    def cpu_arithmetic_share(self) -> float:
        """The part of the float operations that is predicted on the CPU, from 0 to 1."""
        return share(_flops(self.cpu_ops), _flops(self.sequence))

    @property
    def cpu_ops(self) -> list[InspectedOp]:
        return [op for op in self.sequence if op.device == "cpu"]

    @property
    def hand_overs(self) -> int:
        """How often the predicted device changes from one op to the next."""
        return placement.hand_overs(op.device for op in self.sequence)

    @property
    def hazards(self) -> list[InspectedOp]:
        return [op for op in self.sequence if op.hazard]

    def to_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("name", "dialect", "function", "chip", "inputs", "outputs")},
            "op_count": self.ops.total(),
            "ops": dict(self.ops.most_common()),
            "weight_bytes": self.weight_bytes,
            **self.cost._asdict(),
            "cpu_ops": None if self.unplaced else [_finding(op, op.obstacle) for op in self.sequence if op.obstacle],
            "cpu_arithmetic_share": None if self.unplaced else self.cpu_arithmetic_share,
            "cpu_weight_share": None if self.unplaced else self.cpu_weight_share,
            "hand_overs": None if self.unplaced else self.hand_overs,
            "hazards": [_finding(op, op.hazard) for op in self.sequence if op.hazard],
            "compressed_layers": [layer._asdict() for layer in self.compressed_layers],
            "unplaced": self.unplaced,
            "notes": self.notes,
            "sequence": [
                {"name": op.name, "type": op.type, "result": op.result, "device": op.device, **op.cost._asdict()}
                for op in self.sequence
            ],
        }

    def page(self) -> Page:
        return Page({"": self.panel()}, [Table("Ops by type", ("type", "ops"), self.ops.most_common())])

    def panel(self) -> Panel:
        shares = {"Arithmetic on the CPU": self.cpu_arithmetic_share, "Weight bytes on the CPU": self.cpu_weight_share}
        figures = {} if self.unplaced else {label: _percent(part) for label, part in shares.items()}
        figures["Ops"] = f"{self.ops.total():,}"
        if not self.unplaced:
            figures |= {"Ops in MIL": f"{len(self.sequence):,}"} if self.dialect != "mil" else {}
            figures["Ops eligible for the Neural Engine"] = f"{len(self.sequence) - len(self.cpu_ops):,}"
            figures |= {"Ops on the CPU": f"{len(self.cpu_ops):,}", "Hand-overs": f"{self.hand_overs:,}"}
        bound = "" if self.is_static else "at least "
        figures |= {
            "fp16 hazards": f"{len(self.hazards):,}",
            "Weights": quantity(self.weight_bytes, "B"),
            "Arithmetic": bound + quantity(self.cost.flops, "FLOP"),
            "Bytes moved": bound + quantity(self.cost.bytes_moved, "B"),
            "By transposes, tiles and concats": bound + quantity(self.cost.bytes_shuffled, "B"),
        }
        interface = [*_first_few("input", self.inputs), *_first_few("output", self.outputs)]
        return Panel(
            name=self.name,
            caption=f"{self.dialect}; {'no prediction' if self.unplaced else f'predicted for the {self.chip.upper()}'}",
            figures=figures,
            tables=[
                _grouped("Predicted on the CPU", [(op, op.obstacle) for op in self.sequence]),
                _grouped("fp16 hazards", [(op, op.hazard) for op in self.sequence]),
                _by_layer(self.compressed_layers),
                Table("Interface", ("", "", ""), interface, (0, 1, 2)),
            ],
            rows=[
                Row(op.name, op.type, op.result, op.device, op.remark, dict(zip(("FLOPs", "bytes moved"), op.cost)))
                for op in self.sequence
            ],
            notes=[*self.notes, *([f"Placement is not predicted: {self.unplaced}"] if self.unplaced else [])],
        )


def _first_few(kind: str, types: dict[str, str]) -> list[tuple[str, str, str]]:
    rows = [(kind, name, type) for name, type in types.items()]
    return rows if len(rows) <= _SHOWN else [*rows[: _SHOWN - 1], (kind, f"and {len(rows) - _SHOWN + 1:,} more", "")]


def _by_layer(layers: list[CompressedLayer]) -> Table:
    rows = [
        (name, "x".join(map(str, shape)), form, f"{bits:.2f}", "" if error is None else f"{error:.1%}")
        for name, shape, form, bits, error in layers
    ]
    return Table("Compressed weights", ("layer", "shape", "stored as", "bits", "error"), rows, (0, 1, 2))


def _flops(ops: Iterable[InspectedOp]) -> int:
    return sum(op.cost.flops for op in ops)


def share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _percent(part: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<0.1%" if 0 < part < 0.001 else ">99.9%" if 0.999 < part < 1 else f"{part:.1%}"


def _grouped(title: str, findings: list[tuple[InspectedOp, Obstacle | Hazard | None]]) -> Table:
    """One row for each reason: first those with the most arithmetic, and then those that move the most bytes."""
    groups = defaultdict(list)
    for op, found in findings:
        if found:
            groups[found].append(op)
    costs = {found: total_cost(ops) for found, ops in groups.items()}
    whole, rows = _flops(op for op, _ in findings), []
    for found in sorted(groups, key=costs.__getitem__, reverse=True):
        work = _percent(share(costs[found].flops, whole)), quantity(costs[found].bytes_moved, "B")
        first = groups[found][0]
        rows.append((*work, len(groups[found]), found.reason, found.fix or "", f"{first.name} ({first.type})"))
    return Table(title, ("arithmetic", "moved", "ops", "reason", "irt-opt flag", "first op"), rows, (3, 4, 5))


def total_cost(ops: Iterable[InspectedOp]) -> Cost:
    return Cost(*map(sum, zip(*(op.cost for op in ops))))


def _finding(op: InspectedOp, found: Obstacle | Hazard) -> dict[str, Any]:
    return {"name": op.name, "type": op.type, **found._asdict()}
