"""Reading a module's dialect ops as the vocabulary, in one sweep from first to last."""

from __future__ import annotations

from contextlib import suppress

from irt import ops
from irt.dialects.dialect import DIALECTS, Dialect, Translation, owner
from irt.errors import Decline, InvalidOp, UnknownWeightError, require
from irt.ir import (
    DYNAMIC,
    Block,
    Module,
    Op,
    TensorType,
    Type,
    Value,
    erase_dead,
    refines,
    replacement_parts,
    substitute,
)


def view(module: Module, keep: Dialect | None = None, expand: bool = False) -> None:
    """Put `module` in the viewed form. An op that has no view stays exactly as it is.

    With `expand`, each op that the dialect `keep` does not accept is expanded if it can be.
    """
    if expand or not module.viewed:
        for function in module.functions:
            view_block(function.body, keep, expand)
        module.viewed = True
        dialect = DIALECTS[module.dialect]
        if expand:  # Ops that were borrowed from another dialect may have left their scalars behind.
            erase_dead([x for op in module.ops() if owner(op) not in (dialect, None) for x in op.results])
        dialect.tidy(module)


def view_block(block: Block, keep: Dialect | None = None, expand: bool = False) -> None:
    op = block.first
    while op is not None and op is not block.last:
        following = op.next
        if op.traits.vocabulary:
            for region in op.regions:
                view_block(region, keep, expand)
            if expand and op.traits.pure and _is_dynamic(op):
                _infer_again(op)
        elif dialect := owner(op):
            try:
                placed = _view(op, dialect, expand and not (keep and keep.accepts(op)))
            except Decline:
                op.traits = dialect.traits(op)
                _refine(op, dialect)
                for region in op.regions if op.traits.isolated else ():
                    view_block(region, keep, expand)
            else:
                # A view may hand on regions or ops of its own dialect, which are viewed in turn.
                for new in reversed(placed):
                    if new.block and (new.regions or not new.traits.vocabulary):
                        following = new
        op = following


def why_not_expanded(op: Op) -> str:
    """The reason that `op` is still there after `view(expand=True)`."""
    try:
        require(dialect := owner(op), "irt does not know its dialect")
        assert dialect is not None
        _translate(op, dialect, expand=True)
    except Decline as declined:
        return declined.cause
    return "it is inside an op that could not be converted"


def _is_dynamic(op: Op) -> bool:
    """Whether `op` looks at a size that was not known when it was made."""
    sized = op.name == "size_of"
    return sized or any(isinstance(result.type, TensorType) and not result.type.is_static for result in op.results)


def _infer_again(op: Op) -> None:
    """Pass on the sizes that an expansion before the vocabulary op has brought to light."""
    with suppress(Decline, InvalidOp):
        values, roots = _checked(op, lambda op: ops.DEFINITIONS[op.name](*op.operands, **op.attrs))
        if any(new.weight or new.type != old.type for new, old in zip(values, op.results)):
            substitute(op, values, roots)


def _refine(op: Op, dialect: Dialect) -> None:
    """Give an op that stays whole the sizes that its expansion finds from its operands."""
    if _is_dynamic(op) and not op.regions and (expansion := dialect.expansions.get(op.name)):
        with suppress(Decline, InvalidOp, UnknownWeightError):
            for result, expanded in zip(op.results, _checked(op, expansion)[0]):
                result.type = expanded.type if refines(expanded.type, result.type) else result.type


def _view(op: Op, dialect: Dialect, expand: bool) -> list[Op]:
    values, roots = _translate(op, dialect, expand)
    placed = substitute(op, values, roots)
    if len(values) > 1:  # An unused result would leave a second user on the operands.
        erase_dead(values)
    return placed


def _translate(op: Op, dialect: Dialect, expand: bool) -> tuple[list[Value], list[Op | None]]:
    if not expand and op.attrs and dialect.is_annotated(op):
        raise Decline("the vocabulary would lose an annotation of it, such as a sharding")
    cause = "it is not supported"
    for table in (dialect.views, dialect.expansions) if expand else (dialect.views,):
        if translation := table.get(op.name):
            try:
                return _checked(op, translation)
            except (Decline, InvalidOp, UnknownWeightError) as error:
                cause = error.cause
    raise Decline(cause)


def _checked(op: Op, translation: Translation) -> tuple[list[Value], list[Op | None]]:
    values, roots = replacement_parts(translation(op))
    require(len(values) == len(op.results), "it does not have as many results as it should")
    for position, (new, old) in enumerate(zip(values, op.results)):
        if new.type != old.type:
            values[position] = _with_declared_sizes(new, old.type)
            roots.append(values[position].op)
    return values, roots


def _with_declared_sizes(value: Value, declared: Type) -> Value:
    """`value`, also knowing the sizes that only the op's declared type tells."""
    if isinstance(declared, TensorType) and value.rank == len(declared.shape):
        shape = tuple([max(sizes) for sizes in zip(value.shape, declared.shape)])
        merged = TensorType(shape, value.dtype)
        if refines(merged, declared) and refines(merged, value.type):
            return ops.reshape(value, shape) if shape.count(DYNAMIC) <= 1 else value
    raise Decline(f"its result is declared as {declared}, but its operands give {value.type}")
