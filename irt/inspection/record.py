"""Where Core ML really put each op: its compute plan, as a Mac gives it or as CoreMLInspect prints it."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from irt.ane.placement import hand_overs
from irt.errors import InputError, unknown_name
from irt.inspection.page import DEVICE_NAMES, Device, Page, Panel, Presentable, Row, Table
from irt.ir import Module
from irt.ir.mapped import Bytes, map_file

_SIGN = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:Analyzing model for compute unit \[|Key: C=CPU|func \w+\([\w, ]*\) \{)")
_UNITS = re.compile(r"Analyzing model for compute unit \[(\w+)\]")
_FUNCTION = re.compile(r"func ([^\s(]+)\(.*\) \{")
# The cost is cut to five characters, so from 10% up it has lost its sign.
_OP = re.compile(r"(?:(\d+\.\d+)%?\s++)?(?:([CGN?])\|([CGN?]*)\s++)?([^=]*+)= (?:\w+\.)?(\w+)\(.*\)")
_DEVICES: dict[str, Device] = {"C": "cpu", "G": "gpu", "N": "ane"}
_SHOWN = 20


@dataclass(frozen=True, slots=True)
class RecordedOp:
    name: str
    type: str
    device: Device | None
    """The one that Core ML preferred."""
    supported: tuple[Device, ...]
    cost: float
    """Core ML's estimate, as a percentage of the whole model."""

    @property
    def reason(self) -> str:
        """Why it is not on the Neural Engine, as far as a dump tells."""
        if self.device in ("ane", None):
            return ""
        chosen = "ane" in self.supported
        return "it is eligible, but Core ML chose otherwise" if chosen else "Core ML does not list it as eligible"


@dataclass(frozen=True)
class Record(Presentable):
    name: str
    compute_units: str | None
    sequence: list[RecordedOp]
    """In execution order, with constants left out."""
    recorder: str = "CoreMLInspect"

    @property
    def ops(self) -> Counter[str]:
        return Counter(op.type for op in self.sequence)

    @property
    def cpu_ops(self) -> list[RecordedOp]:
        """The costliest first."""
        return sorted((op for op in self.sequence if op.device == "cpu"), key=lambda op: -op.cost)

    @property
    def hand_overs(self) -> int:
        return hand_overs(op.device for op in self.sequence if op.device)

    @property
    def cost_by_device(self) -> dict[str, float]:
        return self._cost_by("device")

    @property
    def cost_by_type(self) -> dict[str, float]:
        return self._cost_by("type")

    def _cost_by(self, field: str) -> dict[str, float]:
        costs = defaultdict[str, float](float)
        for op in self.sequence:
            costs[getattr(op, field) or "unknown"] += op.cost
        return {key: round(costs[key], 2) for key in sorted(costs, key=lambda key: -costs[key])}

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "compute_units": self.compute_units,
            "op_count": len(self.sequence),
            "ops": dict(self.ops.most_common()),
            "cpu_ops": [
                {"name": op.name, "type": op.type, "reason": op.reason, "cost": op.cost} for op in self.cpu_ops
            ],
            "hand_overs": self.hand_overs,
            "cost_by_device": self.cost_by_device,
            "cost_by_type": self.cost_by_type,
            "sequence": list(map(asdict, self.sequence)),
        }

    def page(self) -> Page:
        return Page({"": self.panel()}, [])

    def panel(self) -> Panel:
        devices, costs, counts = Counter(op.device for op in self.sequence), self.cost_by_device, self.ops
        used = {device: name for device, name in DEVICE_NAMES.items() if devices[device] or device != "gpu"}
        cpu_ops = [(f"{op.cost:.2f}%", op.type, op.name, op.reason) for op in self.cpu_ops[:_SHOWN]]
        by_type = [(type, counts[type], f"{cost:.2f}%") for type, cost in self.cost_by_type.items()]
        return Panel(
            name=self.name,
            caption=f"recorded by {self.recorder}{f' for {self.compute_units}' if self.compute_units else ''}",
            figures={
                "Ops": f"{len(self.sequence):,}",
                **{f"Ops on the {name}": f"{devices[device]:,}" for device, name in used.items()},
                "Hand-overs": f"{self.hand_overs:,}",
                **{f"Cost on the {name}": f"{costs.get(device, 0):.1f}%" for device, name in used.items()},
            },
            tables=[
                Table("The costliest ops on the CPU", ("cost", "type", "name", "reason"), cpu_ops, (1, 2, 3)),
                Table("Cost by op type", ("type", "ops", "cost"), by_type),
            ],
            rows=[Row(op.name, op.type, "", op.device, op.reason, {"estimated cost": op.cost}) for op in self.sequence],
        )


def record_plan(module: Module, name: str = "the model") -> Record:
    """The plan that Core ML makes for the entry point of `module` on this Mac, with every compute unit allowed."""
    from irt.targets.coreml import Loaded

    sequence = [
        RecordedOp(op.name or f"{op.type}_{position}", op.type, op.device, op.supported, round(100 * op.weight, 2))
        for position, op in enumerate(Loaded(module).plan())
    ]
    return Record(name, None, sequence, recorder="Core ML on this Mac")


def is_record(data: Bytes) -> bool:
    """Whether `data` starts as CoreMLInspect's output does, perhaps after the log of its build."""
    return bool(_SIGN.search(data[: 1 << 16]))


def read_record(path: str | os.PathLike[str], function: str | None = None) -> Record:
    """The plan of `function`, or else of the entry point, in a file of CoreMLInspect's output."""
    return parse_record(map_file(Path(path)), str(path), function)


def parse_record(data: Bytes, name: str, function: str | None = None) -> Record:
    text = data[:].decode("utf-8-sig", errors="replace")
    functions = _functions(text, name)
    if function is not None and function not in functions:
        raise unknown_name("function", function, functions)
    units = _UNITS.search(text)
    return Record(name, units and units[1], functions[function or ("main" if "main" in functions else min(functions))])


def _functions(text: str, name: str) -> dict[str, list[RecordedOp]]:
    functions: dict[str, list[RecordedOp]] = {}
    current: list[RecordedOp] | None = None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if current is None:
            if header := _FUNCTION.fullmatch(line):
                current = functions[header[1]] = []
        elif line == "}":
            current = None
        elif match := _OP.fullmatch(line):
            cost, preferred, others, results, type = match.groups("")
            if not type.startswith("const"):
                supported = tuple(_DEVICES[letter] for letter in preferred + others if letter in _DEVICES)
                first = results.partition(",")[0].strip() or f"{type}_{len(current)}"
                current.append(RecordedOp(first, type, _DEVICES.get(preferred), supported, float(cost or 0)))
        elif line and not line.startswith("->"):
            raise InputError("this is not an op as CoreMLInspect prints one", f"{name}:{number}")
    if current is not None:
        raise InputError("the dump is cut short: its last function does not end", name)
    if not functions:
        raise InputError("the dump holds no plan; CoreMLInspect prints one only for an ML program", name)
    return functions
