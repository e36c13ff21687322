"""The table of views, which the `view_*` files fill."""

from __future__ import annotations

from irt import ops
from irt.dialects.aten import (  # noqa: F401
    form,
    view_control,
    view_creation,
    view_elementwise,
    view_indexing,
    view_neural,
    view_products,
    view_quantization,
    view_reduction,
    view_shape,
    view_signals,
    view_slicing,
    view_windows,
    view_writes,
)
from irt.dialects.aten.binding import MEANINGS, Aliasing, Meaning, define_torch_op
from irt.dialects.dialect import Table, Translation
from irt.ir import Op, Value

__all__ = ["MEANINGS", "VIEWS", "define_torch_op"]

# Each op that gives a view has a twin that copies.
MEANINGS |= {
    f"{name}_copy": Meaning(meaning.function, Aliasing.NEVER)
    for name, meaning in MEANINGS.items()
    if meaning.aliasing is Aliasing.ALWAYS
}


class _Views(Table):
    """Every op has one: its own, or else PyTorch's decomposition."""

    def get(self, name: str, default: object = None) -> Translation:
        return super().get(name) or MEANINGS.get(name) or _decomposed


def _decomposed(op: Op) -> list[Value]:
    from irt.dialects.aten.decomposing import decomposed

    return decomposed(op)


VIEWS = _Views(
    {
        form.CONSTANT: lambda op: ops.constant(op.attrs["value"]),
        form.READ_STATE: lambda op: ops.read_state(*op.operands),
        form.WRITE_STATE: lambda op: ops.write_state(*op.operands),
        form.WRITE_THROUGH: view_writes.write_through,
    }
)
