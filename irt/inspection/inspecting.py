"""Making the report on a model."""

from __future__ import annotations

from collections import Counter
from typing import Any

from irt.analysis.chips import DEFAULT_CHIP, Chip, chip_named
from irt.ane import placement
from irt.ane.hazards import hazards
from irt.compression import compressed_layers
from irt.dialects.listing import bare_name, listed_ops, meanings
from irt.dialects.mil import form
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.errors import Error
from irt.inspection.advice import Prediction, with_advice
from irt.inspection.cost import cost, weights_read
from irt.inspection.model import InspectedOp, Inspection, share, total_cost
from irt.ir import DYNAMIC, Function, Module, StateType, TensorType, Type, Value
from irt.manager import written
from irt.rewrite.calls import erase_unused_functions, inline_calls
from irt.rewrite.report import Census
from irt.settings import Settings

_MOST_DATA_INPUTS = 12
"""A function with more inputs is taken to have weights among them."""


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
    settings = settings or Settings()
    predicted = {} if unplaced else placement.predict(placed, limits)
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
        cost=total_cost(own_ops),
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
    takes_weights = function.module.dialect != "mil" and len(function.inputs) > _MOST_DATA_INPUTS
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
    return share(sum(weights[x] for x in on_cpu), sum(weights.values()))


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
