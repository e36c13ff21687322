"""Reading a module's dialect ops as the vocabulary, in one sweep from first to last."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from irt import ops
from irt.dialects.dialect import DIALECTS, Dialect, Translation, owner
from irt.errors import Decline, Error, InvalidOp, RuleError, UnknownWeightError, describe, require
from irt.ir import (
    DYNAMIC,
    Block,
    Function,
    Module,
    Op,
    TensorType,
    Type,
    Value,
    erase_dead,
    floating_ops,
    map_sizes,
    replacement_parts,
    sizes_in,
    substitute,
    without_names,
)
from irt.ops.sizes import binding_sizes
from irt.rewrite.sizes import unify_sizes
from irt.shapes import Dim, Shape, SymDim, Variable, may_match, symbolic
from irt.shapes.dims import variables_of

_Choice: TypeAlias = Callable[[Op], bool]


def view(module: Module, keep: Dialect | None = None, expand: bool = False) -> None:
    """Put `module` in the viewed form. An op that has no view stays exactly as it is.

    With `expand`, each op that the dialect `keep` does not accept is expanded if it can be.
    """
    if expand:
        _view(module, lambda op: not (keep and keep.accepts(op)))
    elif not module.viewed:
        _view(module, None)


def expand_where(module: Module, expands: _Choice) -> None:
    """`view`, with the ops that `expands` picks expanded, although they would stay whole."""
    _view(module, expands)


def view_for_fixed_shapes(module: Module) -> None:
    """`view`, for a module whose inputs get fixed shapes. An op that could not follow them as it is gets expanded."""
    if DIALECTS[module.dialect].refines_sizes:
        view(module)
    else:
        _view(module, lambda op: any(DYNAMIC in sizes_in(without_names(x.type)) for x in op.results))


def _view(module: Module, expands: _Choice | None) -> None:
    dialect = DIALECTS[module.dialect]
    as_read = set() if module.viewed else {op.name for op in module.ops()}
    for function in module.functions:
        name_input_sizes(function)
        _Viewer(expands).view_block(function.body)
        # An op may have had no view only because two of its sizes were not yet known to be equal.
        while unify_sizes(function):
            _Viewer(expands).view_block(function.body)
    module.viewed = True
    if as_read:
        module.viewed_away = frozenset(as_read - {op.name for op in module.ops()})
    if expands:  # Ops that were borrowed from another dialect may have left their scalars behind.
        erase_dead([x for op in module.ops() if owner(op) not in (dialect, None) for x in op.results])
    dialect.tidy(module)


def name_input_sizes(function: Function) -> None:
    if any(DYNAMIC in sizes_in(x.type) for x in function.inputs):
        for x, shape in zip(function.inputs, DIALECTS[function.module.dialect].input_sizes(function)):
            x.type = _with_sizes(x.type, shape)


def _with_sizes(type: Type, shape: Shape) -> Type:
    sizes = iter(shape)
    return map_sizes(type, lambda _: next(sizes))


def _named(type: Type) -> Type:
    """`type` with a new variable for each `?`."""
    return map_sizes(type, lambda size: symbolic() if size == DYNAMIC else size) if DYNAMIC in sizes_in(type) else type


def view_block(block: Block, expand: bool = False) -> None:
    """For a view that needs to know the sizes that a region gives."""
    _Viewer(lambda op: expand).view_block(block)


class _Viewer:
    def __init__(self, expands: _Choice | None) -> None:
        self._expands = expands
        self._known: set[Variable] = set()
        """The variables that the sweep has met."""

    def view_block(self, block: Block) -> None:
        for argument in block.arguments:
            argument.type = _named(argument.type)
            self._known |= variables_of(sizes_in(argument.type))
        with binding_sizes() as bindings:
            op = block.first
            while op is not None and op is not block.last:
                following = op.next
                if op.traits.vocabulary:
                    self._pass_over(op)
                elif dialect := owner(op):
                    # A view may hand on regions or ops of its own dialect, which are viewed in turn.
                    for new in reversed(self._view(op, dialect, bindings)):
                        if new.block and not (new.traits.vocabulary and new.traits.pure):
                            following = new
                else:
                    self._name_results(op)
                op = following

    def _pass_over(self, op: Op) -> None:
        if not op.traits.pure:
            self._known |= variables_of(op.sizes())
            for region in op.regions:
                self.view_block(region)

    def _view(self, op: Op, dialect: Dialect, bindings: dict[Value, Op]) -> list[Op]:
        """Replace `op` if it has a view, and give the ops that take its place."""
        bound = len(bindings)
        try:
            values, roots = _translate(op, dialect, bool(self._expands and self._expands(op)))
        except Decline:
            op.traits = dialect.traits(op)
            self._known |= variables_of(size for x in op.operands for size in sizes_in(x.type))
            self._infer_sizes(op, dialect)
            self._name_results(op)
            while len(bindings) > bound:
                bindings.popitem()
            for region in op.regions if op.traits.isolated else ():
                self.view_block(region)
            return []
        if len(bindings) > bound:
            roots += list(bindings.values())[bound:]
        placed = substitute(op, values, roots)
        for new in placed:
            if new.name == "stretch" and not dialect.may_stretch(op):
                new.name = "assume_shape"
        if len(values) > 1:  # An unused result would leave a second user on the operands.
            erase_dead(values)
        return placed

    def _infer_sizes(self, op: Op, dialect: Dialect) -> None:
        """Give an op that stays whole the sizes that its expansion finds from its operands."""
        is_open = any(DYNAMIC in sizes_in(result.type) for result in op.results)
        if is_open and not op.regions and (expansion := dialect.expansions.get(op.name)):
            with suppress(Decline, InvalidOp, UnknownWeightError):
                for result, expanded in zip(op.results, _checked(op, expansion)[0]):
                    pairs = zip(sizes_in(result.type), sizes_in(expanded.type))
                    shape = [new if self._may_state(new, dialect) else old for old, new in pairs]
                    result.type = _with_sizes(result.type, tuple(shape))

    def _may_state(self, size: Dim, dialect: Dialect) -> bool:
        return size.variables <= self._known if isinstance(size, SymDim) else dialect.refines_sizes

    def _name_results(self, op: Op) -> None:
        """An op that brings in a size must stay while the module is viewed: others may use the size, not the result."""
        for result in op.results:
            result.type = _named(result.type)
        if new := variables_of(op.sizes()) - self._known:
            op.traits = replace(op.traits, pure=False)
            self._known |= new


def expansion(op: Op) -> list[Value] | None:
    """The results of an op of a dialect as floating ops of the vocabulary, if those alone can take its place."""
    if not (dialect := owner(op)) or op.regions or not op.traits.pure:
        return None
    try:
        with binding_sizes() as bindings:
            values, roots = _translate(op, dialect, expand=True)
    except Decline:
        return None
    is_plain = all(step.traits.vocabulary and step.traits.pure for step in floating_ops(roots))
    return values if is_plain and not bindings else None


def why_not_expanded(op: Op) -> str:
    """The reason that `op` is still there after `view(expand=True)`."""
    if not (dialect := owner(op)):
        return "irt does not know its dialect"
    try:
        with binding_sizes():
            _translate(op, dialect, expand=True)
    except Decline as declined:
        return declined.cause
    return "it is inside an op that could not be converted"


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
            except (Error, MemoryError):
                raise
            except Exception as error:
                raise RuleError(f"{op.name} cannot be read: {describe(error)}", op.location) from error
    raise Decline(cause)


def _checked(op: Op, translation: Translation) -> tuple[list[Value], list[Op | None]]:
    """A translation sees the result types as a file states them, even where an earlier view has named their sizes."""
    declared = [result.type for result in op.results]
    try:
        for result in op.results:
            result.type = without_names(result.type)
        values, roots = replacement_parts(translation(op))
    finally:
        for result, type in zip(op.results, declared):
            result.type = type
    require(len(values) == len(declared), "it does not have as many results as it should")
    for position, (value, type) in enumerate(zip(values, declared)):
        if value.type != type:
            values[position] = _with_declared_sizes(value, type)
            roots += [*_size_bindings(value, type), values[position].op]
    return values, roots


def _size_bindings(value: Value, declared: Type) -> list[Op]:
    """What the sizes are that an earlier view has named. Other ops may use those names, and not the value."""
    pairs = zip(sizes_in(value.type), sizes_in(declared))
    return [ops.bind_size(ops.size_value(own), size) for own, size in pairs if isinstance(size, SymDim) and size != own]


def _with_declared_sizes(value: Value, declared: Type) -> Value:
    """`value`, also knowing the sizes that only the op's declared type tells."""
    if isinstance(declared, TensorType) and (value.rank, value.dtype) == (len(declared.shape), declared.dtype):
        shape = tuple([own if size == DYNAMIC else size for own, size in zip(value.shape, declared.shape)])
        if DYNAMIC in value.shape:  # It comes from an op of the dialect, which is viewed next.
            value.type = TensorType(shape, value.dtype)
            return value
        if may_match(shape, value.shape):
            return ops.assume_shape(value, shape)
    raise Decline(f"its result is declared as {declared}, but its operands give {value.type}")
