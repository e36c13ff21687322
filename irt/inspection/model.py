"""What a model holds, where its ops are predicted to run, and what fp16 would do to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from irt.analysis.chips import DEFAULT_CHIP, Chip, chip_named
from irt.ane import placement
from irt.ane.hazards import Hazard, hazards
from irt.ane.placement import Obstacle
from irt.dialects.listing import bare_name, listed_ops, meanings
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.errors import Error
from irt.inspection.cost import Cost, cost
from irt.inspection.page import Device, Page, Panel, Presentable, Row, Table, quantity
from irt.ir import DYNAMIC, Function, Module, StateType, TensorType, Type
from irt.manager import written
from irt.rewrite.calls import erase_unused_functions, inline_calls
from irt.rewrite.report import Census
from irt.settings import Settings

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
    notes: list[str]
    """What a reader must know to trust the figures."""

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
            "hand_overs": None if self.unplaced else self.hand_overs,
            "hazards": [_finding(op, op.hazard) for op in self.sequence if op.hazard],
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
        figures = {"Ops": f"{self.ops.total():,}"}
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
                _grouped("Predicted on the CPU", ((op, op.obstacle) for op in self.sequence)),
                _grouped("fp16 hazards", ((op, op.hazard) for op in self.sequence)),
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


def _grouped(title: str, findings: Iterable[tuple[InspectedOp, Obstacle | Hazard | None]]) -> Table:
    """One row for each reason, those whose ops move the most bytes first."""
    groups = defaultdict(list)
    for op, found in findings:
        if found:
            groups[found].append(op)
    ranked = sorted(groups.items(), key=lambda group: -sum(op.cost.bytes_moved for op in group[1]))
    rows = [(len(ops), found.reason, found.fix or "", f"{ops[0].name} ({ops[0].type})") for found, ops in ranked]
    return Table(title, ("ops", "reason", "irt-opt flag", "first op"), rows, (1, 2, 3))


def _finding(op: InspectedOp, found: Obstacle | Hazard) -> dict[str, Any]:
    return {"name": op.name, "type": op.type, **found._asdict()}


def inspect(
    module: Module,
    chip: str = DEFAULT_CHIP,
    *,
    name: str = "model",
    function: str | None = None,
    settings: Settings | None = None,
) -> Inspection:
    """Inspect `function`, or else the entry point, of a module in either form. The module is not changed.

    Hazards are looked for by running it, on the samples of `settings` and on made-up inputs.
    """
    limits, own = chip_named(chip), _entry(written(module), function)
    notes, unplaced, placed = _notes(own), None, own
    if module.dialect != "mil":
        try:
            converted = written(own.module, "mil")
        except Error as error:
            unplaced = str(error)
        else:
            notes.append("Placement is that of the model converted to MIL as it stands, with no pass run.")
            placed = _entry(converted, None if own == own.module.main else own.name)
    sequence = _sequence(placed, limits, settings or Settings())
    own_ops = sequence if placed is own else _sequence(own, limits)
    return Inspection(
        name=name,
        dialect=module.dialect,
        function=own.name,
        chip=limits.name,
        inputs={name: _spelt(x.type) for name, x in zip(own.input_names, own.inputs)},
        outputs={name: _spelt(x.type) for name, x in zip(own.output_names, own.outputs)},
        ops=Counter(op.type for op in own_ops),
        weight_bytes=Census.of(own.module).weight_bytes,
        cost=Cost(*map(sum, zip(*(op.cost for op in own_ops)))),
        is_static=_is_static(own),
        sequence=sequence,
        unplaced=unplaced,
        notes=notes,
    )


def _entry(module: Module, name: str | None) -> Function:
    """The function to inspect, with its calls inlined."""
    if len(module.functions) > 1:
        module = module.copy()
        inline_calls(module, lambda call, callee: True)
        erase_unused_functions(module)
    return module.main if name is None else module.function(name)


def _is_static(function: Function) -> bool:
    return all(x.type.is_static for op in function.body.walk() for x in op.results if isinstance(x.type, TensorType))


def _notes(function: Function) -> list[str]:
    others = ", ".join(each.name for each in function.module.functions if each.is_public and each != function)
    takes_weights = function.module.dialect != "mil" and len(function.inputs) > _SHOWN
    loops = any(op.block is not function.body for op in listed_ops(function.body))
    notes = {
        f"This is the function {function.name}; --function chooses among the others: {others}.": others,
        "Work on tensors of no fixed shape is not counted; --input-shape fixes an input.": not _is_static(function),
        "Weights that are arguments count as inputs; --weights makes constants of them.": takes_weights,
        "The ops of a loop, and of each branch, count once.": loops,
    }
    return [note for note, applies in notes.items() if applies]


def _sequence(function: Function, chip: Chip, settings: Settings | None = None) -> list[InspectedOp]:
    obstacles = placement.predict(function, chip) if function.module.dialect == "mil" else {}
    ops = meanings(function)
    # What could go wrong inside an op that the Neural Engine never runs is of no interest.
    with_form = {op: ops[op] for op in ops if bare_name(op) not in placement.WITHOUT_FORM}
    found = hazards(with_form, chip, settings) if settings else {}
    return [
        InspectedOp(
            name=(op.results and op.result.name) or f"{bare_name(op)}_{position}",
            type=op.name.removeprefix("mil."),
            result=", ".join(_spelt(x.type) for x in op.results),
            cost=cost(op, meaning),
            device=None if op not in obstacles else "cpu" if obstacles[op] else "ane",
            obstacle=obstacles.get(op),
            hazard=found.get(op),
        )
        for position, (op, meaning) in enumerate(ops.items())
    ]


def _spelt(type: Type) -> str:
    if isinstance(type, StateType):
        return f"state {_spelt(type.tensor)}"
    if not isinstance(type, TensorType):
        return str(type)
    sizes = ", ".join("?" if size == DYNAMIC else str(size) for size in type.shape)
    return f"{DTYPE_NAMES.get(type.dtype, type.dtype.name)}[{sizes}]"
