"""Apple's Core AI, which irt writes but does not read. Its builders are imported when they are first used."""

from __future__ import annotations

from functools import cached_property, partial
from typing import NoReturn

from irt.dialects.dialect import Dialect, Table, Translation
from irt.errors import Decline
from irt.ir import BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64, Function, Op, Traits, Weight
from irt.rewrite.target import Limits

LIMITS = Limits(
    title="Core AI",
    element_types=frozenset([BOOL, I8, I16, I32, U8, U16, U32, F16, F32, F32.as_complex]),
    slow_types=frozenset([I64, U64]),
    index_bounds=frozenset(["assume", "wrap"]),
)
ELEMENT_TYPES = LIMITS.slow_types.union(LIMITS.element_types or ())

STORED = "coreai.stored"
"""The one op in a function that was read from an `.aimodel`. It stands for that function of the model at its `path`."""
OUTPUT_ONLY = "irt can run Core AI only on the backend coreai, and not change it; give the model that it was made from"


class CoreAI(Dialect):
    name = "coreai"
    namespaces = ("coreai",)
    backend = "coreai"
    keeps_compressed_weights = True
    legalizers = (
        *("states-to-outputs", "lower-complex"),
        "decompose-unsupported{kinds=quantize,dequantize,palette_lookup,grid_sample}",  # Their parts need legalising.
        *("narrow-types", "bound-indices", "coreai-composites"),
    )
    repeated_legalizers = ("bound-indices",)

    @cached_property
    def expansions(self) -> Table:
        def refuse(op: Op) -> NoReturn:
            raise Decline(OUTPUT_ONLY)

        return Table({STORED: refuse})

    def builder(self, function: Function) -> Translation:
        from irt.analysis import Ranges
        from irt.dialects.coreai.builders import build

        return partial(build, ranges=Ranges())

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        from irt.dialects.coreai.builders import why_unsupported

        return why_unsupported(op)

    def limits(self, function: Function) -> Limits:
        return LIMITS

    def constant(self, weight: Weight) -> Op:
        return Op("coreai.constant", (), [weight.type], {"value": weight}, traits=Traits(pure=True, weight=True))

    def traits(self, op: Op) -> Traits:
        return Traits(pure=op.name not in ("coreai.yield", "coreai.condition"))

    def is_scaffolding(self, op: Op) -> bool:
        return op.name in ("coreai.constant", "coreai.get_shape", "coreai.transpose")


DIALECT = CoreAI()
