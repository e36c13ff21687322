"""Saying what a run of compression cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from irt.compression.calibration import Calibration
from irt.compression.examples import Examples
from irt.compression.runs import Model, judged
from irt.compression.sensitivity import losses
from irt.errors import InputError
from irt.ir import Module
from irt.rewrite.report import Census
from irt.tables import quantity


def summary(module: Module, bytes_before: int, calibration: Calibration, examples: Examples) -> Iterator[str]:
    """Lines about `module`, which has been compressed."""
    counts = Counter(result.compressed.encoding.bits for result in calibration.results.values())
    layers = ", ".join(f"{count} at {bits} bits" for bits, count in sorted(counts.items())) or "none"
    before, after = (quantity(size, "B") for size in (bytes_before, Census.of(module).weight_bytes))
    yield f"weights went from {before} to {after} (layers: {layers}), {_how_calibrated(examples)}"
    if grids := [grid for bundle, grid in calibration.int8_grids.items() if bundle.layers[0].products]:
        in_floats = grids.count(None)
        others = f"; outliers keep the other {in_floats} in floats" if in_floats else ""
        yield f"inputs of layers in int8: {len(grids) - in_floats}{others}"
    if calibration.references:
        yield from _errors(Model(module), calibration, examples.held_out)


def _how_calibrated(examples: Examples) -> str:
    if not examples.samples_used:
        return "with no samples; --inputs would lower the error"
    others = f", as memory has no room for the other {examples.left_out}" if examples.left_out else ""
    return f"calibrated on {_samples(examples.samples_used)}{others}"


def _errors(model: Model, calibration: Calibration, held_out: Examples) -> Iterator[str]:
    given = [each.sample for each in held_out.chosen if not each.is_made_up]
    inputs = f"{_samples(len(given))} that calibration did not use" if given else "made-up inputs"
    found = losses(model, judged(held_out.calls(model)), calibration.references)
    if given and not any(loss.elements for loss in found.values()):
        raise InputError("the model gives no finite output for it, so it tells compression nothing", given[0].name)
    for name, loss in found.items():
        if loss.elements:
            yield f"on {inputs}, {name} has {loss}" + ("; that ruins it, so give it more bits" if loss.ruin else "")
        else:
            yield f"on {inputs}, {name} has no finite value to measure its error on"


def _samples(count: int) -> str:
    return f"{count} sample{'s' * (count != 1)}"
