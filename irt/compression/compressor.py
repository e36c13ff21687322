"""One run of compression, from choosing the layers to saying what it cost."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from irt.compression.allocation import DISTORTION, allocate
from irt.compression.calibration import Calibration, Calibrator, judged
from irt.compression.examples import Examples, examples_for
from irt.compression.layers import SMALLEST, Layer, bundled, find_layers
from irt.compression.matrices import Encoding
from irt.compression.recipe import Recipe, has_groups, require_support
from irt.compression.record import record_errors
from irt.compression.runs import Call, Model
from irt.compression.sensitivity import Probes, losses
from irt.compression.writing import write_bundle
from irt.dialects.viewing import expand_where
from irt.errors import InputError, UnknownWeightError, UnsupportedError, UsageError
from irt.inputs import require_known_weights
from irt.ir import ArrayWeight, Op, Value
from irt.rewrite.driver import Context
from irt.rewrite.report import Census
from irt.rewrite.rules import rule
from irt.shapes import estimate
from irt.tables import quantity
from irt.toolkit import fold_moves, is_move

_SMALL_SHARE = 0.005
"""The smallest layers that together hold this share of the weights are left alone."""
_LEAST_SAVING = 0.25
_MOST_SENSITIVE_SHARE = 0.25
_QUICK_SECONDS = 0.05
"""Without samples, only a model that runs in this time is searched for sensitive layers."""
_PROBED_BITS = 4
_BYTES_FOR_EACH_OP = 600
"""What an op and its parameters take in a file, generously."""


def _is_whole_layer(op: Op) -> bool:
    """Whether `op` is a convolution that other passes leave in its dialect's form."""
    return op.name == "mil.conv_transpose"


@rule(on=lambda op: is_move(op) or op.name == "flip")
def move_of_a_weight(op: Op) -> Value | None:
    """A shared weight that is transposed stays one weight."""
    (x,) = op.operands
    if not (x.weight and x.weight.size >= SMALLEST and (x.only_user or op.name != "transpose")):
        return None
    return fold_moves(op.result)


def compress(context: Context, recipe: Recipe) -> None:
    """Compress the layers of the module as `recipe` says, and note what that cost."""
    require_support(recipe, context)
    if recipe.activations and not context.settings.samples:
        raise UsageError("int8 activations need samples to find their ranges; give --inputs")
    for name in ("inline", "forward-loop-invariants", "share-weights"):
        context.run(name)
    if any(map(_is_whole_layer, context.module.ops())):
        expand_where(context.module, _is_whole_layer)
    context.apply(move_of_a_weight)
    _Compressor(context, recipe if has_groups(context) else replace(recipe, group=0)).run()


class _Compressor:
    def __init__(self, context: Context, recipe: Recipe) -> None:
        self._context, self._module, self._recipe = context, context.module, recipe
        self._bytes_before = Census.of(self._module).weight_bytes
        self._layers = list(self._worth_compressing(find_layers(self._module)))
        self._bundles = bundled(self._layers)
        self._model: Model | None = None
        self._examples, self._calls = Examples([]), list[Call]()

    def _note(self, message: str) -> None:
        self._context.note(self._module.main.op, message)

    def _leave(self, layer: Layer, reason: str) -> None:
        self._context.remark(layer.op, f"a weight of {layer.weight.size:,} elements is left alone: {reason}")

    def _worth_compressing(self, layers: list[Layer]) -> Iterator[Layer]:
        sizes = sorted(layer.weight.size for layer in layers)
        totals = zip(sizes, itertools.accumulate(sizes))
        least = next((size for size, total in totals if total > _SMALL_SHARE * sum(sizes)), 0)
        for layer in layers:
            bits = self._recipe.bits_of(layer)
            if not layer.weight.known:
                self._leave(layer, "its values are missing")
            elif bits not in DISTORTION:
                self._leave(layer, f"embedding-bits is {bits}")
            elif _is_grouped_and_transposed(layer.op):
                self._leave(layer, "a transposed convolution with groups stores no output channel in one piece")
            elif layer.weight.size < least:
                self._leave(layer, "it is small beside the others")
            elif self._bytes(layer, bits) > (1 - _LEAST_SAVING) * layer.weight.type.nbytes:
                self._leave(layer, "with its tables and scales it would be hardly smaller")
            else:
                yield layer

    def _bytes(self, layer: Layer, bits: int | None) -> int:
        if bits is None:
            return layer.weight.type.nbytes
        float_bytes = layer.weight.type.dtype.bits // 8
        return self._recipe.encoding(layer, bits).bytes_for(layer.rows, layer.columns, float_bytes)

    def run(self) -> None:
        if not self._layers:
            hint = "--explain says why, and --weights makes constants of weights that are inputs"
            self._note(f"no weight of a product or an embedding can be compressed; {hint}")
            return
        if self._recipe.size:
            self._budget()  # A size that is too small is refused before the work.
        self._prepare_runs()
        calibration = self._within_size() if self._recipe.size else self._at_fixed_bits()
        for bundle in self._bundles:
            write_bundle(self._context, bundle, calibration)
        self._context.run("cse")
        results = calibration.results.values()
        record_errors(self._module, {ArrayWeight(each.compressed.meanings): each.error for each in results})
        self._report(calibration)

    def _prepare_runs(self) -> None:
        """Only samples that were given must run. Without any, a model that cannot run is compressed by its weights."""
        settings = self._context.settings
        try:
            if settings.samples or settings.measure:
                require_known_weights(self._module)
                self._model = Model(self._module)
                self._examples = examples_for(self._model, settings)
                self._context.progress("reading the samples")
                self._calls = self._examples.calls(self._model)
        except (InputError, UnknownWeightError, UnsupportedError) as error:
            self._go_on_without_runs(error)

    def _go_on_without_runs(self, error: InputError | UnknownWeightError | UnsupportedError) -> None:
        if self._context.settings.samples:
            raise error
        self._note(f"only the weights were looked at: {error.cause.splitlines()[-1].strip()}")
        self._model, self._examples, self._calls = None, Examples([]), []

    def _calibrate(self, bits: Iterable[int | None]) -> Calibration:
        recipe = self._recipe
        chosen = {layer: own for layer, own in zip(self._layers, bits) if own}
        encodings: dict[Layer, Encoding] = {layer: recipe.encoding(layer, own) for layer, own in chosen.items()}

        def run() -> Calibration:
            is_made_up, progress = not self._examples.samples_used, self._context.progress
            calibrator = Calibrator(
                self._model, self._calls, is_made_up, recipe.scales_inputs, recipe.activations, progress
            )
            return calibrator.run(self._bundles, encodings)

        try:
            return run()
        except (InputError, UnsupportedError) as error:
            self._go_on_without_runs(error)
            return run()

    def _probes(self, calibration: Calibration) -> Probes | None:
        if not (self._model and calibration.references):
            return None
        return Probes(self._model, self._calls, calibration, self._context.progress)

    def _at_fixed_bits(self) -> Calibration:
        bits: dict[Layer, int | None] = {layer: self._recipe.bits_of(layer) for layer in self._layers}
        calibration = self._calibrate(bits.values())
        for layer in self._layers:
            if layer not in calibration.results:
                self._leave(layer, "it holds an infinity or NaN")
        probes = self._probes(calibration)
        if not (probes and (self._examples.samples_used or probes.seconds < _QUICK_SECONDS)):
            return calibration
        spare, spared = _MOST_SENSITIVE_SHARE * sum(layer.weight.size for layer in self._layers), False
        for layer in sorted(probes.sensitive(self._recipe.bits), key=lambda layer: layer.weight.size):
            if (spare := spare - layer.weight.size) >= 0:
                what = f"a weight of {layer.weight.size:,} elements is left alone"
                self._context.note(layer.op, f"{what}: the model amplifies its errors")
                bits[layer], spared = None, True
        return self._calibrate(bits.values()) if spared else calibration

    def _sizes(self, layer: Layer) -> dict[int | None, int]:
        """The bytes for each choice of bits that is smaller than all with more, the fewest bits first."""
        choices: list[int | None] = [bits for bits in DISTORTION if bits != 3 or has_groups(self._context)]
        sizes = {bits: self._bytes(layer, bits) for bits in [*choices, None]}
        return {bits: size for at, (bits, size) in enumerate(sizes.items()) if size <= min([*sizes.values()][at:])}

    def _budget(self) -> int:
        """The bytes that are left for the layers."""
        assert self._recipe.size is not None
        count = sum(op.name != "constant" for op in self._module.ops()) + 4 * sum(len(x.uses) for x in self._layers)
        others = self._bytes_before - sum(self._bytes(layer, None) for layer in self._layers)
        others += _BYTES_FOR_EACH_OP * count + sum(4 * estimate(layer.columns) for layer in self._layers)
        least = others + sum(min(self._sizes(layer).values()) for layer in self._layers)
        if least > self._recipe.size:
            wanted = quantity(self._recipe.size, "B")
            raise UsageError(f"size is {wanted}, but at 2 bits the model still takes {quantity(least, 'B')}")
        return self._recipe.size - others

    def _within_size(self) -> Calibration:
        trial = self._calibrate([_PROBED_BITS] * len(self._layers))
        if probes := self._probes(trial):
            damages = probes.damages(self._bundles)
        else:
            damages = {layer: result.error**2 for layer, result in trial.results.items()}
        del trial, probes
        sizes: list[dict[int | None, int]] = [
            self._sizes(layer) if layer in damages else {None: self._bytes(layer, None)} for layer in self._layers
        ]
        return self._calibrate(allocate([damages.get(layer, 0) for layer in self._layers], sizes, self._budget()))

    def _report(self, calibration: Calibration) -> None:
        counts = Counter(result.compressed.encoding.bits for result in calibration.results.values())
        layers = ", ".join(f"{count} at {bits} bits" for bits, count in sorted(counts.items())) or "none"
        before, after = (quantity(size, "B") for size in (self._bytes_before, Census.of(self._module).weight_bytes))
        used, left_out = self._examples.samples_used, self._examples.left_out
        how = f"calibrated on {_samples(used)}" if used else "with no samples; --inputs would lower the error"
        how += f", as memory has no room for the other {left_out}" * bool(left_out)
        self._note(f"weights went from {before} to {after} (layers: {layers}), {how}")
        if grids := [grid for bundle, grid in calibration.int8_grids.items() if bundle.layers[0].products]:
            wide = f"; outliers keep the other {grids.count(None)} in floats" * (None in grids)
            self._note(f"{len(grids) - grids.count(None)} inputs of layers are in int8{wide}")
        if calibration.references:
            self._measure(calibration)

    def _measure(self, calibration: Calibration) -> None:
        self._context.progress("measuring the result")
        held_out, model = self._examples.held_out, Model(self._module)
        is_made_up = all(each.is_made_up for each in held_out.chosen)
        inputs = "made-up inputs" if is_made_up else f"{_samples(len(held_out.chosen))} that calibration did not use"
        for name, loss in losses(model, judged(held_out.calls(model)), calibration.references).items():
            advice = "; that ruins it, so give it more bits" * bool(loss.ruin)
            self._note(f"on {inputs}, {name} has {loss}{advice}")


def _is_grouped_and_transposed(op: Op) -> bool:
    return op.name == "conv" and op.attrs["groups"] > 1 and max(op.attrs["input_dilation"], default=1) > 1


def _samples(count: int) -> str:
    return f"{count} sample{'s' * (count != 1)}"
