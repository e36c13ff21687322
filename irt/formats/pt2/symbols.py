"""What an export says of its flexible sizes: their formulas, their ranges, and the guards on them."""

from __future__ import annotations

import re

from irt.dialects.aten import form
from irt.dialects.aten.guards import Guard, spelt, symbols_of
from irt.formats.pt2.archive import Json
from irt.ir import Function

_NO_LIMIT = (1 << 31) - 1
_GUARDS_SHOWN = 3
_SIZE_OF_INPUT = re.compile(r"L((?:\[[^\]]+\]|\.\w+)+?)\.size\(\)\[(\d+)\]")


def state_symbols(function: Function, program: Json, sizes: dict[str, list[Json]]) -> None:
    """Record them in the attributes of `function`. `sizes` has those of each input, by its name."""
    usual: dict[str, int] = {}
    for name, shape in sizes.items():
        formulas = [size.get("as_expr", {"expr_str": ""}) for size in shape]
        for formula in formulas:
            for symbol in re.findall(r"Symbol\('(\w+)'", formula["expr_str"]):
                usual.setdefault(symbol, -1)
                if formula["expr_str"].startswith("Symbol") and formula["hint"]:
                    usual[symbol] = formula["hint"]["as_int"]
        if any(texts := [formula["expr_str"] for formula in formulas]):
            position = function.input_index(name)
            function.set_input_attrs(position, function.input_attrs[position] | {form.SIZES: texts})
    if not usual:
        return
    guards = _guards(function, program.get("guards_code") or [])
    function.op.attrs[form.GUARDS] = [guard.text for guard in guards]
    function.op.attrs[form.SYMBOLS] = {
        symbol: _range(symbol, size, program["range_constraints"].get(symbol, {}), guards)
        for symbol, size in usual.items()
    }
    _note_what_no_range_states(function, guards)


def _guards(function: Function, codes: list[str]) -> list[Guard]:
    """With a symbol in the place of each size such as `L['batch']['ids'].size()[1]`."""
    symbols = dict(zip(function.input_names, map(symbols_of, function.input_attrs)))

    def symbol(match: re.Match[str]) -> str:
        keys = re.findall(r"\w+", match[1].lower())
        names = ("_".join(keys[first:]) for first in range(len(keys)))  # A keyword has no `kwargs` in its name.
        return next((symbols[name] for name in names if name in symbols), {}).get(int(match[2]), match[0])

    texts = dict.fromkeys(_SIZE_OF_INPUT.sub(symbol, code) for code in codes)
    return [Guard(text) for text in texts if not re.fullmatch(r"(.+) == \1", text)]


def _range(symbol: str, usual: int, stated: Json, guards: list[Guard]) -> list[int]:
    """An export takes every size to be at least 2, and then accepts 1 all the same."""
    low, high = max(stated.get("min_val") or 0, 2), stated.get("max_val") or _NO_LIMIT
    for guard in guards:
        if guard.is_binding:
            low, high = guard.narrowed(symbol, usual, low, high)
    # At an end of the range, a size is excluded merely since a slice would then take all of its tensor.
    excluded = [size for guard in guards if (size := guard.excluded_size(symbol)) and low < size < high]
    low = max([low, *(size + 1 for size in excluded if size < usual)])
    high = min([high, *(size - 1 for size in excluded if size > usual)])
    return [low if low > 2 else 1, high if high < _NO_LIMIT else -1, usual]


def _note_what_no_range_states(function: Function, guards: list[Guard]) -> None:
    texts = [spelt(guard.text, function) for guard in guards if guard.is_binding and guard.may_have_gaps]
    if texts:
        more = f", and {len(texts) - _GUARDS_SHOWN} more conditions" * (len(texts) > _GUARDS_SHOWN)
        function.module.notes.append(f"the export holds only where {' and '.join(texts[:_GUARDS_SHOWN])}{more}")
