"""Where the arithmetic of vocabulary ops is predicted to run, once they are in fp16 and in forms that fit the chip."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from irt import ops
from irt.analysis.chips import Chip
from irt.ane import FITTING, placement
from irt.dialects.listing import meanings
from irt.errors import Error
from irt.ir import Block, Function, Module, Op, TensorType, Traits, Value
from irt.manager import PassManager, written
from irt.settings import Settings
from irt.shapes import estimate
from irt.toolkit import source_of


class Work(NamedTuple):
    """Float operations, by device."""

    eligible: int
    cpu: int


def predict_work(graph: Iterable[Op], chip: Chip) -> Work:
    """The work of ops, which may be floating. Each is judged alone, and a symbolic size counts as its estimate."""
    eligible = cpu = 0
    for op in graph:
        if not op.regions and (amount := ops.flops(op)):
            if _can_fit(_Sketch.of(op), chip):
                eligible += amount
            else:
                cpu += amount
    return Work(eligible, cpu)


class _Sketch(NamedTuple):
    """All that the placement of an op depends on. The layers of a model have few distinct ones."""

    name: str
    traits: Traits
    operands: tuple[TensorType, ...]
    is_weight: tuple[bool, ...]
    results: tuple[TensorType, ...]
    attrs: tuple[tuple[str, Any], ...]

    @staticmethod
    def of(op: Op) -> _Sketch:
        is_weight = tuple(source_of(x, "slice", "flip")[0].is_weight for x in op.operands)
        operands, results = (tuple(x.tensor for x in values) for values in (op.operands, op.results))
        return _Sketch(op.name, op.traits, operands, is_weight, results, tuple(op.attrs.items()))

    def module(self) -> Module:
        """A Core ML model of the op alone, with fixed sizes and made-up weights."""

        def body(*inputs: Value) -> list[Value]:
            operands = [
                ops.full([*map(estimate, x.shape)], 2, x.dtype) if is_weight else x
                for x, is_weight in zip(inputs, self.is_weight)
            ]
            return Op(self.name, operands, self.results, dict(self.attrs), traits=self.traits).results

        module = Module("mil")
        module.viewed = module.converted = True
        module.add(Function.create("main", Block.trace(self.operands, body, "func.return"))).op.map_sizes(estimate)
        return module


@functools.lru_cache(maxsize=4096)
def _can_fit(sketch: _Sketch, chip: Chip) -> bool:
    try:
        if _is_eligible(sketch.module(), chip):
            return True
        return _is_eligible(PassManager(sketch.module(), Settings(chip=chip.name)).apply(",".join(FITTING)), chip)
    except Error:
        return False


def _is_eligible(module: Module, chip: Chip) -> bool:
    """Whether the CPU is left with no arithmetic. It may still have to cut up an input, or to convert one."""
    function = written(module).main
    obstacles = placement.predict(function, chip, ignored=placement.ABOUT_WIDTH)
    if not (blocked := [op for op, obstacle in obstacles.items() if obstacle and op.name != "mil.cast"]):
        return True
    steps = meanings(function)
    return not any(ops.flops(step) for op in blocked for step in steps[op])
