import irt.dialects
from irt import Context, Promise, UsageError, define_pass
from irt.dialects import DIALECTS


@define_pass(Promise.REASSOCIATING, form="any")
def convert(context: Context, *, to: str, keep: tuple[str, ...] = ()) -> None:
    """Change the dialect that the module is written in, unless it is one of those that `keep` lists.

    The dialects are `stablehlo`, `linalg`, `mil` and those of plug-ins. Calls are inlined, and ops that only the old
    dialect has are expanded. MIL gets the deployment target's opset.
    """
    module, target = context.module, DIALECTS[to]
    if target.written_as:
        raise UsageError(f"irt reads {to} but does not write it")
    if DIALECTS[module.dialect] not in [DIALECTS[name] for name in keep]:
        irt.dialects.convert(module, to)
        target.configure(module, context.settings)
