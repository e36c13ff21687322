from irt.dialects.stablehlo.spelling import has_quantized_types
from irt.dialects.viewing import view
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass


@define_pass(Promise.EXACT, form="any")
def lower_quantized(context: Context) -> None:
    """Hold values of StableHLO's quantised types as integers, and dequantise them for each op that computes on them.

    A quantised weight stays a weight of integers. A quantised input or output is passed as its integers.
    """
    module = context.module
    if has_quantized_types(module) and context.record(module.main.op, "lower-quantized"):
        from irt.dialects.stablehlo.quantized import lower_quantized_types

        lower_quantized_types(module)
        module.viewed = False
        view(module)
