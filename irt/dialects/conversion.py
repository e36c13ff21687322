"""Conversion: viewing with one dialect and building with another."""

from __future__ import annotations

from contextlib import suppress
from itertools import zip_longest

from irt.dialects.dialect import DIALECTS, owner
from irt.dialects.viewing import view
from irt.errors import Decline
from irt.ir import Module, substitute
from irt.rewrite.calls import erase_unused_functions, inline_calls


def expand(module: Module, target: str | None = None) -> None:
    """Leave only vocabulary ops and those that `target` accepts, as far as that can be done, with calls inlined."""
    DIALECTS[module.dialect].leave(module)
    keep = DIALECTS[target] if target else None
    inline_calls(module, lambda call, callee: True)
    view(module, keep, expand=True)
    # An expansion may be a call, as that of a composite is.
    while inline_calls(module, lambda call, callee: True):
        view(module, keep, expand=True)
    erase_unused_functions(module)
    for dialect in dict.fromkeys(owner(op) for op in module.body if not (keep and keep.accepts(op))):
        if dialect:
            dialect.lift_globals(module)
    if not (keep and keep.keeps_compressed_weights):
        _expand_weights(module)


def _expand_weights(module: Module) -> None:
    for op in [op for op in module.ops() if op.traits.vocabulary and op.traits.weight and op.operands]:
        from irt.toolkit import expand_weight  # Most modules have none, and start-up time counts.

        with suppress(Decline):  # A part that could not be expanded is reported as any such op is.
            dense = expand_weight(op.result)
            substitute(op, [dense], [dense.op])


def convert(module: Module, target: str) -> None:
    """Make `target` the dialect that `module` will be built in."""
    if module.dialect != target:
        expand(module, target)
        module.dialect, module.converted = target, True


def expanded(module: Module) -> Module:
    """A copy of `module` in the vocabulary, as far as it has a meaning there."""
    copy = module.copy()
    expand(copy)
    described = {function.name: function.input_attrs for function in module.functions}
    for function in copy.functions:  # Leaving a dialect drops what it says of the inputs, such as default shapes.
        pairs = zip_longest(described[function.name], function.input_attrs)
        function.op.attrs["arg_attrs"] = [(old or {}) | new for old, new in pairs]
    return copy
