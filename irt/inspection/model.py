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
from irt.compression import CompressedLayer, compressed_layers
from irt.dialects.listing import bare_name, listed_ops, meanings
from irt.dialects.mil import form
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.errors import Error
from irt.inspection.advice import Prediction, with_advice
from irt.inspection.cost import Cost, cost, weights_read
from irt.inspection.page import Device, Page, Panel, Presentable, Row, Table
from irt.ir import DYNAMIC, Function, Module, StateType, TensorType, Type, Value
from irt.manager import written
from irt.rewrite.calls import erase_unused_functions, inline_calls
from irt.rewrite.report import Census
from irt.settings import Settings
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
        return _share(_flops(self.cpu_ops), _flops(self.sequence))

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
        figures = {} if self.unplaced else {label: _percent(share) for label, share in shares.items()}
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


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def _grouped(title: str, findings: list[tuple[InspectedOp, Obstacle | Hazard | None]]) -> Table:
    """One row for each reason: first those with the most arithmetic, and then those that move the most bytes."""
    groups = defaultdict(list)
    for op, found in findings:
        if found:
            groups[found].append(op)
    costs = {found: _total(ops) for found, ops in groups.items()}
    whole, rows = _flops(op for op, _ in findings), []
    for found in sorted(groups, key=costs.__getitem__, reverse=True):
        work = _percent(_share(costs[found].flops, whole)), quantity(costs[found].bytes_moved, "B")
        first = groups[found][0]
        rows.append((*work, len(groups[found]), found.reason, found.fix or "", f"{first.name} ({first.type})"))
    return Table(title, ("arithmetic", "moved", "ops", "reason", "irt-opt flag", "first op"), rows, (3, 4, 5))


def _total(ops: Iterable[InspectedOp]) -> Cost:
    return Cost(*map(sum, zip(*(op.cost for op in ops))))


def _finding(op: InspectedOp, found: Obstacle | Hazard) -> dict[str, Any]:
    return {"name": op.name, "type": op.type, **found._asdict()}


def inspect(
    module: Module,
    chip: str = DEFAULT_CHIP,
    *,
    name: str = "model",
    function: str | None = None,
    settings: Settings | None = None,
    advise: bool = True,
) -> Inspection:
    """Inspect `function`, or else the entry point, of a module in either form. The module is not changed.

    Hazards are looked for by running it, on the samples of `settings` and on made-up inputs. With `advise`, the
    flags that may remove an obstacle are tried on copies.
    """
    limits, own = chip_named(chip), _entry(written(module), function)
    notes, unplaced, placed = _notes(own), None, own

    def in_mil(module: Module) -> Function:
        return _entry(written(module, "mil"), None if own == own.module.main else own.name)

    if module.dialect != "mil":
        try:
            placed = in_mil(own.module)
        except Error as error:
            unplaced = str(error)
        else:
            notes.append("Placement is that of the model converted to MIL as it stands, with no pass run.")
    settings, predicted = settings or Settings(), {} if unplaced else placement.predict(placed, limits)
    if advise:
        predicted = with_advice(predicted, own, in_mil, limits, settings)
    sequence = _sequence(placed, predicted, limits, settings)
    own_ops = sequence if placed is own else _sequence(own, {}, limits)
    return Inspection(
        name=name,
        dialect=module.dialect,
        function=own.name,
        chip=limits.name,
        inputs=dict(zip(own.input_names, map(_described, own.inputs, own.input_attrs))),
        outputs=dict(zip(own.output_names, map(_described, own.outputs, own.output_attrs))),
        ops=Counter(op.type for op in own_ops),
        weight_bytes=Census.of(own.module).weight_bytes,
        cost=_total(own_ops),
        is_static=_is_static(own),
        sequence=sequence,
        unplaced=unplaced,
        cpu_weight_share=_cpu_weight_share(predicted),
        compressed_layers=compressed_layers(own.module, own.name),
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


def _cpu_weight_share(predicted: Prediction) -> float:
    """A weight that both devices read, as a tied embedding may be, counts for the CPU."""
    weights = {x: size for op in predicted for x, size in weights_read(op).items()}
    on_cpu = {x for op, obstacle in predicted.items() if obstacle for x in weights_read(op)}
    return _share(sum(weights[x] for x in on_cpu), sum(weights.values()))


def _sequence(
    function: Function, obstacles: Prediction, chip: Chip, settings: Settings | None = None
) -> list[InspectedOp]:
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


def _described(x: Value, attrs: dict[str, Any]) -> str:
    """The type of an input or output, with what else an app has to know to pass it."""
    words = [f"{attrs[form.IMAGE]} image {_spelt(x.type)}" if form.IMAGE in attrs else _spelt(x.type)]
    if shapes := attrs.get(form.SHAPES):
        words.append("of the shapes " + ",".join("x".join(map(str, shape)) for shape in shapes))
    elif (ranges := attrs.get(form.SHAPE_RANGES)) and all(high >= 0 for _, high in ranges):
        words.append(f"within {form.spell_ranges(ranges)}")
    return " ".join(words)


def _spelt(type: Type) -> str:
    if isinstance(type, StateType):
        return f"state {_spelt(type.tensor)}"
    if not isinstance(type, TensorType):
        return str(type)
    sizes = ", ".join("?" if size == DYNAMIC else str(size) for size in type.shape)
    return f"{DTYPE_NAMES.get(type.dtype, type.dtype.name)}[{sizes}]"
