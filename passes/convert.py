from typing import Literal

import irt.dialects
from irt import Context, Promise, define_pass
from irt.dialects.mil.form import OPSET

_Dialect = Literal["stablehlo", "mil", "linalg"]


@define_pass(Promise.REASSOCIATING, any_form=True)
def convert(context: Context, *, to: _Dialect, keep: tuple[_Dialect, ...] = ()) -> None:
    """Change the dialect that the module is written in, unless it is one of those that `keep` lists.

    Calls are inlined, and ops that only the old dialect has are expanded. MIL gets the deployment target's opset.
    """
    module, target = context.module, context.settings.deployment_target
    if module.dialect in keep:
        return
    irt.dialects.convert(module, to)
    if to == "mil" and target:
        # The old opset says what the ops mean, so they are viewed before it changes.
        irt.dialects.view(module)
        for function in module.functions:
            function.op.attrs[OPSET] = target
