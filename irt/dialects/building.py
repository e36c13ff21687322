"""Writing a viewed module's vocabulary ops in its dialect, in one sweep from last to first."""

from __future__ import annotations

import functools
import math
from collections import defaultdict

from irt import ops
from irt.dialects.dialect import DIALECTS, Dialect, owner
from irt.dialects.materialising import Materialiser
from irt.dialects.viewing import why_not_expanded
from irt.errors import Decline, Error, InvalidOp, RuleError, UnsupportedError, describe, require
from irt.ir import (
    DYNAMIC,
    I32,
    Block,
    Function,
    Module,
    Op,
    Replacement,
    TensorType,
    Type,
    Value,
    equal_ops,
    erase_dead,
    replacement_parts,
    sizes_in,
    substitute,
)
from irt.rewrite.sizes import has_symbolic_sizes
from irt.shapes import Shape, SymDim, bounds_of, may_match

_LOCATIONS_SHOWN = 3
_LONGEST_SHAPE = 8
_MAX_RESPELLINGS = 6


def build(module: Module) -> dict[Op, str]:
    """Build every op that can be built, and give the others with the reasons. With none, it is in dialect form."""
    dialect, refused = DIALECTS[module.dialect], dict[Op, str]()
    builders = [_Builder(function, dialect) for function in module.functions]
    for builder in builders:
        refused |= reversed(builder.run().items())
    if not refused:
        for builder in builders:
            builder.finish()
        module.viewed = module.converted = False
    return refused


class _Builder:
    def __init__(self, function: Function, dialect: Dialect) -> None:
        self._function, self._dialect, self._translate = function, dialect, dialect.builder(function)
        self._refused: dict[Op, str] = {}
        self._origins: dict[Op, tuple[str, ...]] = {}
        """For an op that a builder or a decomposition gave, the names of those that it stands for."""
        self._sizes = None
        if has_symbolic_sizes(function.body):
            divides_down = not dialect.why_unsupported(_floor_division(), function)
            self._sizes = Materialiser(function, divides_down, self._refused)

    def run(self) -> dict[Op, str]:
        self._build(self._function.body)
        return self._refused

    def _build(self, block: Block) -> None:
        done = block.last
        while done is not None and (op := done.previous) is not None:
            if self._sizes and not op.traits.vocabulary and op.sizes() and (dialect := owner(op)):
                op.traits = dialect.traits(op)  # Whatever needs a size of its results reads it by now.
            if op.is_dead:
                erase_dead(op.results)
                continue
            if op.regions and op.has_open_regions:
                for region in op.regions:
                    self._build(region)
            if not (op.traits.vocabulary and self._replace(op)):
                # A stray op of another dialect stays where the file had it.
                if not op.traits.vocabulary and self._function.module.converted and not self._dialect.accepts(op):
                    self._refused[op] = why_not_expanded(op)
                done = op

    def _replace(self, op: Op) -> bool:
        if op.name == "constant" and not self._refused.keys().isdisjoint(op.result.users):
            return False  # What reads it may be built once it is legal, and has to see a constant then.
        try:
            origins = (*self._origins.pop(op, ()), op.name)
            require(origins.count(op.name) <= _MAX_RESPELLINGS, "it can be spelt only in terms of itself")
            values, roots = replacement_parts(self._replacement(op))
            self._require_types(op, values)
            placed = substitute(op, values, roots)
        except (Decline, InvalidOp) as declined:
            self._refused[op] = declined.cause
            return False
        except Error as error:
            error.location = error.location or op.location
            raise
        except MemoryError:
            raise
        except Exception as error:
            raise RuleError(
                f"{op.name} cannot be written in {self._dialect.name}: {describe(error)}", op.location
            ) from error
        self._origins.update((new, origins) for new in placed if new.traits.vocabulary)
        return True

    def _require_types(self, op: Op, values: list[Value]) -> None:
        def fits(new: Type, old: Type) -> bool:
            if not (isinstance(new, TensorType) and isinstance(old, TensorType)):
                return True
            is_open = DYNAMIC in new.shape + old.shape
            return new.dtype is old.dtype and (is_open or may_match(new.shape, old.shape))

        old, new = [x.type for x in op.results], [x.type for x in values]
        if old != new and not (len(old) == len(new) and all(map(fits, new, old))):
            given, wanted = (", ".join(map(str, types)) for types in (new, old))
            raise RuleError(f"the {self._dialect.name} builder of {op.name} gives {given}, and not {wanted}")

    def _replacement(self, op: Op) -> Replacement:
        if op.name == "bind_size":
            return []
        if op.name == "size_value" and self._sizes:
            return self._sizes.value(op.attrs["size"])
        try:
            return self._translate(op)
        except Decline as declined:
            try:
                return ops.decompose(op)
            except Decline:
                raise declined from None

    def finish(self) -> None:
        function = self._function
        if self._sizes:
            if function.module.converted:
                _state_ranges(function, self._dialect.shape_ranges)
            function.op.map_sizes(lambda size: DYNAMIC if isinstance(size, SymDim) else size)
        self._merge(function.body)

    def _merge(self, block: Block) -> None:
        for op in block:
            if op.block and (earlier := self._dialect.simplify(op)):
                substitute(op, earlier, ())
        for op, same in equal_ops(block, self._is_scaffolding):
            substitute(op, same.results, ())
        for op in block:
            for region in op.regions:
                self._merge(region)

    def _is_scaffolding(self, op: Op) -> bool:
        """Whether builders write this op afresh for each user, as they do constants and the arithmetic of sizes."""
        if self._dialect.is_scaffolding(op):
            return True
        type = op.result.type
        is_small = not isinstance(type, TensorType) or (type.dtype.is_integer and 0 < type.size <= _LONGEST_SHAPE)
        return self._sizes is not None and op.traits.pure and is_small


@functools.cache
def _floor_division() -> Op:
    op = ops.floor_divide(Value(TensorType((), I32)), 2).op
    assert op is not None
    return op


def stated_ranges(shape: Shape) -> list[list[int]]:
    """The bounds of each size, as `Dialect.shape_ranges` holds them."""
    return [[int(max(low, 1)), int(high) if math.isfinite(high) else -1] for low, high in map(bounds_of, shape)]


def _state_ranges(function: Function, attribute: str) -> None:
    """Write down the bounds of the inputs' sizes, where there is more to them than that they are not empty."""
    for position, x in enumerate(function.inputs):
        ranges = stated_ranges(sizes_in(x.type))
        if any(isinstance(size, SymDim) and pair != [1, -1] for size, pair in zip(sizes_in(x.type), ranges)):
            function.set_input_attrs(position, function.input_attrs[position] | {attribute: ranges})


def unsupported(verdict: str, refused: dict[Op, str]) -> UnsupportedError:
    """One error for all the `refused` ops, grouped by name and reason."""
    # The cast of a refused op's result is refused only for the type that this op gives.
    refused = {op: why for op, why in refused.items() if not (op.name == "cast" and op.operands[0].op in refused)}
    groups = defaultdict(list)
    for op, reason in refused.items():
        groups[op.name, reason].append(op)
    lines = [f"{len(refused)} op{'s' * (len(refused) > 1)} {verdict}:"]
    for (name, reason), members in groups.items():
        places = ", ".join(dict.fromkeys(str(op.location) for op in members[:_LOCATIONS_SHOWN]))
        more = f" and {len(members) - _LOCATIONS_SHOWN} more" if len(members) > _LOCATIONS_SHOWN else ""
        lines.append(f"  {name} at {places}{more}: {reason}")
    return UnsupportedError("\n".join(lines))
