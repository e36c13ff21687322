"""One run of compression: choosing the bits, calibrating, and writing the result into the graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from irt.compression.budget import Budget, raised
from irt.compression.calibration import Calibration, Calibrator
from irt.compression.examples import Examples, examples_for
from irt.compression.layers import Layer, bundled
from irt.compression.recipe import Recipe, has_groups, require_support
from irt.compression.record import record_errors
from irt.compression.runs import Call, Model
from irt.compression.selection import expose_weights, left_alone, worth_compressing
from irt.compression.sensitivity import Probes
from irt.compression.summary import summary
from irt.compression.writing import write_bundle
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError, UsageError
from irt.inputs import require_known_weights
from irt.ir import ArrayWeight
from irt.rewrite.driver import Context
from irt.rewrite.report import Census

_MOST_SENSITIVE_SHARE = 0.25
_GROWTH_IF_SENSITIVE = 0.05
_QUICK_SECONDS = 0.05
"""Without samples, only a model that runs in this time is searched for sensitive layers."""
_PROBED_BITS = 4


def compress(context: Context, recipe: Recipe) -> None:
    """Compress the layers of the module as `recipe` says, and note what that cost."""
    require_support(recipe, context)
    if recipe.activations and not context.settings.samples:
        raise UsageError("int8 activations need samples to find their ranges; give --inputs")
    expose_weights(context)
    _Compressor(context, recipe if has_groups(context) else replace(recipe, group=0)).run()


class _Compressor:
    def __init__(self, context: Context, recipe: Recipe) -> None:
        self._context, self._module, self._recipe = context, context.module, recipe
        self._layers = list(worth_compressing(context, recipe))
        self._bundles = bundled(self._layers)
        self._model: Model | None = None
        self._examples, self._calls = Examples([]), list[Call]()

    def _note(self, message: str) -> None:
        self._context.note(self._module.main.op, message)

    def run(self) -> None:
        budget = Budget(self._context, self._recipe, self._layers) if self._recipe.size else None
        if not self._layers:
            hint = "--explain says why, and --weights makes constants of weights that are inputs"
            self._note(f"no weight of a product or an embedding can be compressed; {hint}")
            return
        bytes_before = Census.of(self._module).weight_bytes
        self._prepare_runs()
        calibration = self._within(budget) if budget else self._at_fixed_bits()
        for bundle in self._bundles:
            write_bundle(self._context, bundle, calibration)
        self._context.run("share-weights", computed=True)
        results = calibration.results.values()
        record_errors(self._module, {ArrayWeight(each.compressed.meanings): each.error for each in results})
        self._context.progress("measuring the result")
        for line in summary(self._module, bytes_before, calibration, self._examples):
            self._note(line)

    def _prepare_runs(self) -> None:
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

    def _go_on_without_runs(self, error: Error) -> None:
        """Only samples that were given must run. Without any, a model that cannot run is compressed by its weights."""
        if self._context.settings.samples:
            raise error
        self._note(f"only the weights were looked at: {error.cause.splitlines()[-1].strip()}")
        self._model, self._examples, self._calls = None, Examples([]), []

    def _calibrate(self, bits: Mapping[Layer, int]) -> Calibration:
        """The layers that have no `bits` are left alone."""
        encodings = {layer: self._recipe.encoding(layer, own) for layer, own in bits.items()}

        def run() -> Calibration:
            is_made_up = not self._examples.samples_used
            calibrator = Calibrator(self._model, self._calls, is_made_up, self._recipe, self._context.progress)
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
        asked = {layer: self._recipe.bits_of(layer) for layer in self._layers}
        calibration = self._calibrate(bits := dict(asked))
        for layer in self._layers:
            if layer not in calibration.results:
                self._context.remark(layer.op, left_alone(layer.weight, "it holds an infinity or NaN"))
        probes = self._probes(calibration)
        if not (probes and (self._examples.samples_used or probes.seconds < _QUICK_SECONDS)):
            return calibration
        room = _MOST_SENSITIVE_SHARE * sum(layer.weight.size for layer in self._layers)
        for layer in sorted(probes.sensitive(self._recipe.bits), key=lambda layer: layer.weight.size):
            if (room := room - layer.weight.size) >= 0:
                self._context.note(layer.op, left_alone(layer.weight, "the model amplifies its errors"))
                del bits[layer]
        if self._recipe.palettes and self._examples.samples_used and probes.are_quick:
            bits |= self._more_bits(probes, {layer: own for layer, own in bits.items() if layer in calibration.results})
        return calibration if bits == asked else self._calibrate(bits)

    def _more_bits(self, probes: Probes, bits: Mapping[Layer, int]) -> dict[Layer, int]:
        """For the most sensitive layers of a model in which no one layer is to blame for a large error."""
        if not probes.add_up(list(bits), self._recipe.bits):
            return {}
        if more := raised(bits, probes.damages(self._bundles), self._recipe, _GROWTH_IF_SENSITIVE):
            self._note(
                f"the layers' errors add up, so the {len(more)} most sensitive of {len(bits)} get more bits, "
                f"for up to {_GROWTH_IF_SENSITIVE:.0%} more bytes"
            )
        return more

    def _within(self, budget: Budget) -> Calibration:
        return self._calibrate(budget.spend(self._damages()))

    def _damages(self) -> dict[Layer, float]:
        trial = self._calibrate(dict.fromkeys(self._layers, _PROBED_BITS))
        if probes := self._probes(trial):
            return probes.damages(self._bundles)
        return {layer: result.error**2 for layer, result in trial.results.items()}
