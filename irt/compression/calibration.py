"""Compressing layers one bundle at a time, each on the inputs that the original model gives it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irt.compression.feedback import Feedback
from irt.compression.layers import Bundle, Layer, Use
from irt.compression.matrices import Compressed, Encoding, compress_matrix, error_and_shortfall, exactly
from irt.compression.recipe import Recipe
from irt.compression.runs import Call, Lockstep, Model, judged
from irt.compression.scales import column_scales
from irt.compression.statistics import Magnitudes, Moments, capped
from irt.ir import Array, Op
from irt.ir.halves import convert

_MOST_ROWS = 16384
"""Of the inputs of one product, over all samples. An image has far more windows than a Hessian needs."""
_ROWS_HELD_OUT = 64
_WIDEST_SPAN = 6144
"""Errors are fed forward among at most so many columns, whose Hessian takes 150 MB."""
_WIDEST_IF_MADE_UP, _FEW_WEIGHTS = 1536, 1 << 25
"""A larger model is run on so few made-up inputs that they show only which channels are large."""
_DAMPING, _DAMPING_IF_MADE_UP = 0.05, 0.1
_ROWS_FOR_SCALES = 1024


class Result(NamedTuple):
    """What has become of a layer."""

    compressed: Compressed
    error: float
    """The relative L2 error of its products on held-out inputs, or without any, that of its elements."""
    shortfall: Array
    """What each output lacks on average, for its bias to make up."""


@dataclass
class Calibration:
    results: dict[Layer, Result] = field(default_factory=dict)
    """A layer that holds an infinity or NaN is missing."""
    int8_grids: dict[Bundle, tuple[float, int] | None] = field(default_factory=dict)
    """The scale and zero point for the inputs of a bundle, if they were asked for and int8 can hold those."""
    references: list[list[Array]] = field(default_factory=list)
    """The original's outputs for the calls that are held out and judged."""


class _Inputs:
    """What the runs have shown of the inputs of one bundle."""

    def __init__(self, bundle: Bundle, widest_span: int) -> None:
        """Errors will be fed forward among the columns of a span, which are at least the taps of one channel."""
        layer = bundle.layers[0]
        taps, most = layer.first.taps, min(layer.columns, widest_span * bool(layer.products))
        width = max((size for size in range(taps, most + 1, taps) if layer.columns % size == 0), default=taps)
        self.moments, self.magnitudes = Moments(layer.columns, width), Magnitudes()
        self.held_out = [np.zeros((0, layer.columns), np.float32)]


@dataclass
class Calibrator:
    model: Model | None
    calls: Sequence[Call]
    is_made_up: bool
    """Whether the calls that are not held out have only made-up inputs."""
    recipe: Recipe
    progress: Callable[[str], None]

    def run(self, bundles: Sequence[Bundle], encodings: Mapping[Layer, Encoding]) -> Calibration:
        """Compress the layers that have `encodings`."""
        calibration = Calibration()
        for bundle, inputs in self._observed(bundles, calibration):
            self.progress(f"layer {len(calibration.results) + 1} of {len(encodings)}")
            calibration.results |= self._compress(bundle, inputs, encodings)
            if self.recipe.activations:
                calibration.int8_grids[bundle] = inputs.magnitudes.int8_grid()
        return calibration

    def _observed(self, bundles: Sequence[Bundle], calibration: Calibration) -> Iterator[tuple[Bundle, _Inputs]]:
        """Each bundle, as soon as every run has passed its last product."""
        watched: dict[Op, tuple[Bundle, Use]] = {use.op: (each, use) for each in bundles for use, *_ in each.sites}
        seen: dict[Bundle, _Inputs] = {}
        counts, random = Counter(call.is_held_out for call in self.calls), np.random.default_rng(0)
        weights = sum(layer.weight.size for bundle in bundles for layer in bundle.layers if layer.products)
        widest_span = _WIDEST_SPAN if not self.is_made_up else _WIDEST_IF_MADE_UP * (weights <= _FEW_WEIGHTS)

        def observe(call: Call, op: Op, operands: Sequence[Array]) -> None:
            if op not in watched:
                return
            bundle, use = watched[op]
            inputs = seen.get(bundle) or seen.setdefault(bundle, _Inputs(bundle, widest_span))
            array = operands[1 - use.position]
            if call.is_held_out:
                inputs.held_out.append(use.input_rows(array, _ROWS_HELD_OUT // counts[True] + 1, random))
                return
            inputs.moments.add(use.input_rows(array, _MOST_ROWS // counts[False] + 1, random))
            if self.recipe.activations:
                inputs.magnitudes.add(array)

        if self.model is None:
            yield from ((bundle, _Inputs(bundle, 0)) for bundle in bundles)
            return
        with Lockstep(self.model, self.calls, observe) as runs:
            for bundle in bundles:
                runs.pass_over(use.op for use, *_ in bundle.sites)
                yield bundle, seen.pop(bundle) if bundle in seen else _Inputs(bundle, 0)
            calibration.references = list(runs.finish(judged(self.calls)))

    def _compress(self, bundle: Bundle, inputs: _Inputs, encodings: Mapping[Layer, Encoding]) -> dict[Layer, Result]:
        layers = [layer for layer in bundle.layers if layer in encodings]
        matrices = {layer: matrix for layer in layers if _is_finite(matrix := layer.matrix())}
        exact = {layer: exactly(matrix, encodings[layer]) for layer, matrix in matrices.items()}
        hessian, scales = inputs.moments.hessian(_DAMPING_IF_MADE_UP if self.is_made_up else _DAMPING), None
        if len(matrices) == len(bundle.layers) and not any(exact.values()) and self.recipe.scales_inputs(bundle):
            scales = _input_scales(matrices)
            spans = scales.reshape(hessian.shape[:2])
            hessian = hessian * spans[:, None] * spans[..., None]
        feedback, held_out, results = Feedback(hessian), capped(np.concatenate(inputs.held_out)), {}
        for layer, matrix in matrices.items():
            compressed = exact[layer] or compress_matrix(matrix, encodings[layer], feedback, scales)
            results[layer] = Result(compressed, *error_and_shortfall(matrix, compressed, held_out, inputs.moments.mean))
        return results


def _is_finite(matrix: Array) -> bool:
    if matrix.dtype == np.float16:  # NumPy's own test is slow for these.
        return bool((matrix.view(np.uint16) & 0x7FFF).max() < 0x7C00)
    return bool(np.isfinite(matrix).all())


def _input_scales(matrices: Mapping[Layer, Array]) -> Array:
    """One for each column, as exact as the weights' type holds it."""
    layer, step = next(iter(matrices)), sum(map(len, matrices.values())) // _ROWS_FOR_SCALES + 1
    rows = convert(np.concatenate([matrix[::step] for matrix in matrices.values()]), np.dtype(np.float32))
    scales = column_scales(rows.T, layer.first.taps)
    return scales.astype(layer.weight.type.dtype.numpy).astype(np.float32).repeat(layer.first.taps)
