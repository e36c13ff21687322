"""Core ML's MIL. Each table is imported when it is first used, so that reading and writing MIL do not pay for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

from irt.dialects.dialect import Departure, Dialect, Table, Translation
from irt.dialects.mil import form
from irt.dialects.viewing import view
from irt.ir import Function, Module, Op, Traits, Weight
from irt.rewrite.target import Limits
from irt.settings import Settings
from irt.shapes import Shape


class Mil(Dialect):
    name = "mil"
    namespaces = ("mil",)
    backend = "coreml"
    keeps_compressed_weights = True
    legalizers = (
        *("mil-states", "mil-interface", "mil-classify"),
        "forward-loop-invariants",
        "lower-complex",
        "decompose-unsupported{kinds=quantize,dequantize,palette_lookup,grid_sample}",  # Their parts need legalising.
        *("narrow-types", "stabilise-ties", "bound-indices", "limit-rank", "mil-joint-ops"),
    )
    repeated_legalizers = ("bound-indices", "limit-rank")
    finishers = ("mil-workarounds",)
    shape_ranges = form.SHAPE_RANGES
    harmless_attributes = (form.OP_NAME,)

    @cached_property
    def views(self) -> Table:
        from irt.dialects.mil.views import VIEWS

        return VIEWS

    @cached_property
    def expansions(self) -> Table:
        from irt.dialects.mil.expansions import EXPANSIONS

        return EXPANSIONS

    def builder(self, function: Function) -> Translation:
        from irt.dialects.mil.build_writer import Writer
        from irt.dialects.mil.builders import build

        return partial(build, mil=Writer(form.opset(function)))

    def limits(self, function: Function) -> Limits:
        from irt.dialects.mil import schema

        return schema.limits(form.opset(function))

    def departures(self) -> Sequence[Departure]:
        from irt.dialects.mil.departures import DEPARTURES

        return DEPARTURES

    def input_sizes(self, function: Function) -> list[Shape]:
        from irt.dialects.mil.flexible_shapes import input_sizes

        return input_sizes(function)

    def constant(self, weight: Weight) -> Op:
        return Op("mil.const", (), [weight.type], {"val": weight})

    def traits(self, op: Op) -> Traits:
        from irt.dialects.mil.views import traits

        return traits(op)

    def is_scaffolding(self, op: Op) -> bool:
        return op.name in ("mil.const", "mil.shape", "mil.fill", "mil.range_1d")

    def marks(self, module: Module) -> bool:
        return any(form.OPSET in function.op.attrs for function in module.functions)

    def verify(self, module: Module) -> None:
        from irt.dialects.mil.verifier import verify

        verify(module)

    def configure(self, module: Module, settings: Settings) -> None:
        from irt.dialects.mil.sparse import respell_masks

        if settings.deployment_target:
            view(module)  # The old opset says what the ops mean.
            for function in module.functions:
                function.op.attrs[form.OPSET] = settings.deployment_target
                respell_masks(function)

    def leave(self, module: Module) -> None:
        from irt.dialects.mil.expansions import leave

        leave(module)

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        from irt.dialects.mil.builders import why_unsupported

        return why_unsupported(op, function)


DIALECT = Mil()
