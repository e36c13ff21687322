"""Checking a runtime: whether a backend computes what the model means, on each of its compute units."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from irt import targets
from irt.analysis.closeness import LOSSY_TOLERANCE, OutputError, as_wide, distance, is_all_nan, is_inexact, relative_l2
from irt.checking.standards import ROUNDING_SLACK
from irt.dialects.mil.form import IMAGE
from irt.errors import Error, UnsupportedError, UsageError
from irt.inputs import Arrays, match_inputs, with_tensor_interface
from irt.ir import Array, Module
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import sample_inputs


def check_backend(module: Module, backend: str, inputs: Arrays | None = None) -> Comparison:
    """Run the entry point on `backend` and on NumPy. A backend that has units is run on each, unless it names one.

    A GPU or a Neural Engine may compute in fp16 whatever the graph says, so the tolerance is that of a lossy pass.
    """
    module = with_tensor_interface(module)
    arrays = match_inputs(module.main, sample_inputs(module) if inputs is None else inputs)
    for name, attrs in zip(module.main.input_names, module.main.input_attrs):
        if attrs.get(IMAGE) in ("RGB", "BGR", "GRAYSCALE"):
            arrays[name] = np.rint(arrays[name]).clip(0, 255)
    exact, rounded = (targets.run(module, arrays, "numpy", wide=wide) for wide in (True, False))
    units = targets.BACKENDS[backend].units if ":" not in backend else ()
    rows: list[OutputError] = []
    by_label = {f"{unit}:": f"{backend}:{unit}" for unit in units} or {"": backend}
    for label, chosen in by_label.items():
        try:
            results = targets.run(module, arrays, chosen, wide=False).values()
        except (UsageError, UnsupportedError):
            raise
        except Error as error:  # A crash on one unit says nothing of the others.
            rows.append(OutputError(f"{label}*", np.nan, np.nan, error.cause))
        else:
            rows += [_judged(label + name, result, exact[name], rounded[name]) for name, result in zip(exact, results)]
    failure = "; ".join(f"{row.name}: {row.problem}" for row in rows if row.problem)
    if rows and not failure and all(row.all_nan for row in rows):
        failure = "the model's own output is all NaN, so the check proved nothing"
    return Comparison(Promise.LOSSY, rows, failure or None, inputs=arrays if failure else None)


def _judged(name: str, result: Array, exact: Array, rounded: Array) -> OutputError:
    result, exact, rounded = map(as_wide, (result, exact, rounded))
    references = [each for each in (exact, rounded) if each.shape == result.shape]
    if not references:
        return OutputError(name, np.inf, np.inf, f"its shape is {result.shape}, and should be {exact.shape}")
    with np.errstate(all="ignore"):
        nearest = min(references, key=lambda each: relative_l2(result, each))
        gaps, error = distance(result, nearest), relative_l2(result, nearest)
        own = relative_l2(rounded, exact) if len(references) == 2 else 0
    row = OutputError(name, error, float(gaps.max(initial=0)), all_nan=is_all_nan(exact))
    if not is_inexact(exact):
        return replace(row, problem=f"{np.count_nonzero(gaps)} of {gaps.size} elements differ") if gaps.any() else row
    allowed = max(LOSSY_TOLERANCE, ROUNDING_SLACK * own if np.isfinite(own) else 0)
    problem = f"its relative L2 error is {error:.2g}, where {allowed:.2g} is allowed"
    return replace(row, problem=problem) if error > allowed else row
