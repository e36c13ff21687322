"""MIL read as the vocabulary, and what holds of the ops that stay as they are."""

from __future__ import annotations

from irt.dialects.mil import (  # noqa: F401 (each fills the tables)
    form,
    schema,
    view_control,
    view_elementwise,
    view_indexing,
    view_neural,
    view_recurrent,
    view_reduction,
    view_resizing,
    view_shape,
    view_slicing,
    view_weights,
    view_windows,
)
from irt.dialects.mil.view_binding import VIEWS
from irt.ir import F16, F32, Function, Op, TensorType, Traits, Weight

__all__ = ["VIEWS", "traits"]

_EFFECTS = ("random_", "list_", "make_list", "read_state", "write_state", "coreml_update_state")
_NAME_A_FLOAT_TYPE = ("cast", "constexpr_cast")


def traits(op: Op) -> Traits:
    """What holds of a placed MIL op. Nothing is assumed of one that the schema does not know."""
    name = op.name.removeprefix("mil.")
    if name == "const":
        return Traits(pure=True, weight=True)
    if op.regions or name.startswith(_EFFECTS) or schema.first_opset(name) is None:
        return Traits()
    return Traits(pure=True, weight=form.is_compressed(op), any_float=_takes_any_float(op, name))


def _takes_any_float(op: Op, name: str) -> bool:
    opset = form.opset(Function.around(op))
    floats = [
        param
        for param, argument in form.arguments(op).items()
        for item in ([argument] if isinstance(argument, Weight) else argument)
        if isinstance(item.type, TensorType) and item.type.dtype.is_float
    ]
    # Rounding a scale factor could change the size of the result.
    if not floats or name in _NAME_A_FLOAT_TYPE or any(param.startswith("scale_factor") for param in floats):
        return False
    return all(schema.accepts(name, param, dtype, opset) for param in floats for dtype in (F16, F32))
