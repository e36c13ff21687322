"""Calls between functions: inlining them, and dropping the functions that nothing refers to."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Callable, Iterator

from irt.errors import InputError
from irt.ir.attributes import Symbol, attribute_leaves
from irt.ir.graph import Op, Value
from irt.ir.module import Function, Module
from irt.rewrite.sizes import has_symbolic_sizes, insert_copy, replace_with_sizes, unify_sizes

CALL_OPS = ("func.call", "util.call")
MAX_INLINED_OPS = 5_000_000
_FEW_OPS = 100


def _callee(call: Op) -> str:
    return str(call.attrs["callee"].name)


def _references(op: Op) -> Iterator[str]:
    for nested in op.walk():
        for attribute in nested.attrs.values():
            if isinstance(attribute, Symbol):
                yield attribute.name
            elif isinstance(attribute, list | dict):
                yield from (leaf.name for leaf in attribute_leaves(attribute) if isinstance(leaf, Symbol))


def erase_unused_functions(module: Module) -> int:
    """Erase the private functions that cannot be reached from the rest, and return how many there were."""
    functions = module.functions
    if len(functions) < 2:
        return 0
    main = module.main
    unused = {function.name: function.op for function in functions if not function.is_public and function != main}
    private = set(unused.values())
    pending = [op for op in module.body if op not in private]
    while pending and unused:
        pending += [unused.pop(name) for name in _references(pending.pop()) if name in unused]
    for op in unused.values():
        op.erase()
    return len(unused)


def inline_calls(module: Module, allow: Callable[[Op, Function], bool]) -> list[Op]:
    """Inline each call that `allow` agrees to, callees first. Returns the ops whose operands changed."""
    functions = {function.name: function for function in module.functions}
    calls = {
        name: [op for op in function.body.walk() if op.name in CALL_OPS and _callee(op) in functions]
        for name, function in functions.items()
    }
    if not any(calls.values()):
        return []
    references = Counter(name for op in module.body for name in _references(op))
    sizes: dict[str, int] = {}
    for name in (order := _callees_first(calls)):
        own = sum(1 for _ in functions[name].body)
        sizes[name] = own + sum(sizes[_callee(call)] for call in calls[name])
        if sizes[name] > MAX_INLINED_OPS:
            raise InputError(f"inlining would give more than {MAX_INLINED_OPS:,} ops", functions[name].op.location)
    changed: list[Op] = []
    main = module.main
    called = {_callee(call) for sites in calls.values() for call in sites}
    symbolic = called if module.viewed and any(has_symbolic_sizes(each.body) for each in functions.values()) else set()
    consumed = {name for name in called - symbolic if references[name] == 1 and not functions[name].is_public}
    consumed.discard(main.name)
    # A large body moves before its own calls are inlined: up a long chain of calls, it would move once for each.
    deferred = {name for name in consumed if sizes[name] > _FEW_OPS}
    pending = [call for name in reversed(order) if name not in deferred for call in reversed(calls[name])]
    while pending:
        call = pending.pop()
        callee = functions[name := _callee(call)]
        if allow(call, callee):
            if name in symbolic:
                replace_with_sizes(call, insert_copy(callee.body, call.operands, before=call))
            else:
                changed += _inline(call, callee, name in consumed)
        if name in deferred:
            pending += reversed(calls[name])
    for function in module.functions if symbolic else ():
        unify_sizes(function)
    return changed


def _callees_first(calls: dict[str, list[Op]]) -> list[str]:
    """The order to inline in. A recursive call is taken out of `calls`, and so stays a call."""
    while True:
        graph = {name: [_callee(call) for call in sites] for name, sites in calls.items()}
        try:
            return list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError as error:
            callee, caller = error.args[1][:2]
            calls[caller] = [call for call in calls[caller] if _callee(call) != callee]


def _inline(call: Op, callee: Function, consume: bool) -> list[Op]:
    """With `consume`, this is the callee's only use, so its ops are moved rather than copied."""
    assert call.block is not None
    changed: list[Op] = []
    mapping: dict[Value, Value] = dict(zip(callee.inputs, call.operands))
    if consume:
        for argument, operand in mapping.items():
            changed += argument.users
            argument.replace_uses(operand)
    for op in callee.body:
        if op is callee.body.last:
            break
        if consume:
            call.block.take(op, before=call)
        else:
            changed.append(call.block.insert(op.clone(mapping), before=call))
    for result, value in zip(call.results, callee.outputs):
        changed += result.users
        result.replace_uses(mapping.get(value, value))
    call.erase()
    if consume:
        callee.op.erase()
    return changed
