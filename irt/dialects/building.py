"""Writing a viewed module's vocabulary ops in its dialect, in one sweep from last to first."""

from __future__ import annotations

from collections import defaultdict

from irt import ops
from irt.dialects.dialect import DIALECTS, Dialect
from irt.dialects.viewing import why_not_expanded
from irt.errors import Decline, Error, InvalidOp, UnsupportedError
from irt.ir import Block, Module, Op, Replacement, equal_ops, erase_dead, replacement_parts, substitute

_LOCATIONS_SHOWN = 3


def build(module: Module) -> None:
    """Put `module` in the dialect form, or raise one error that lists every op that the dialect cannot express."""
    if not module.viewed:
        return
    dialect = DIALECTS[module.dialect]
    refused = dict(reversed((dialect.prepare(module) or {}).items()))
    for function in module.functions:
        build_block(function.body, dialect, refused)
    if not module.converted:  # A stray op of another dialect stays where the file had it.
        refused = {op: why for op, why in refused.items() if op.traits.vocabulary or dialect.accepts(op)}
    if refused:
        raise unsupported(f"cannot be expressed in {dialect.name}", dict(reversed(refused.items())))
    dialect.finish(module)
    for function in module.functions:
        _merge_scaffolding(function.body, dialect)
    module.viewed = False


def _merge_scaffolding(block: Block, dialect: Dialect) -> None:
    for op, earlier in equal_ops(block, dialect.is_scaffolding):
        substitute(op, earlier.results, ())
    for op in block:
        for region in op.regions:
            _merge_scaffolding(region, dialect)


def build_block(block: Block, dialect: Dialect, refused: dict[Op, str]) -> None:
    done = block.last
    while done is not None and (op := done.previous) is not None:
        if op.is_dead:
            erase_dead(op.results)
            continue
        if op.regions and op.has_open_regions:
            for region in op.regions:
                build_block(region, dialect, refused)
        if op.traits.vocabulary:
            try:
                substitute(op, *replacement_parts(_translate(op, dialect)))
                continue
            except (Decline, InvalidOp) as declined:
                refused[op] = declined.cause
            except Error as error:
                error.location = error.location or op.location
                raise
        elif not dialect.accepts(op):
            refused[op] = why_not_expanded(op)
        done = op


def _translate(op: Op, dialect: Dialect) -> Replacement:
    declined = None
    try:
        if builder := dialect.builders.get(op.name):
            return builder(op)
    except Decline as reason:
        declined = reason
    try:
        return ops.decompose(op)
    except Decline:
        raise declined or Decline(f"{dialect.name} has no such op") from None


def unsupported(verdict: str, refused: dict[Op, str]) -> UnsupportedError:
    """One error for all the `refused` ops, grouped by name and reason."""
    groups = defaultdict(list)
    for op, reason in refused.items():
        groups[op.name, reason].append(op)
    lines = [f"{len(refused)} op{'s' * (len(refused) > 1)} {verdict}:"]
    for (name, reason), members in groups.items():
        places = ", ".join(dict.fromkeys(str(op.location) for op in members[:_LOCATIONS_SHOWN]))
        more = f" and {len(members) - _LOCATIONS_SHOWN} more" if len(members) > _LOCATIONS_SHOWN else ""
        lines.append(f"  {name} at {places}{more}: {reason}")
    return UnsupportedError("\n".join(lines))
