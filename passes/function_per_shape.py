from irt import Context, Function, Promise, UsageError, define_pass
from irt.dialects.mil import form
from irt.inputs import state_flexibility
from irt.ir import ENTRY, sizes_in
from irt.toolkit import fix_sizes


def _copy_for(function: Function, shapes: dict[int, tuple[int, ...]]) -> Function:
    """A copy of `function` whose inputs at these positions have these shapes. It is named after the first."""
    module = function.module
    name = f"{function.name}_{'x'.join(map(str, next(iter(shapes.values()))))}"
    while module.symbol(name):
        name += "_"
    copy = Function(function.op.clone({}))
    copy.op.attrs["sym_name"] = name
    module.body.insert(copy.op, before=function.op)
    for position, shape in shapes.items():
        fix_sizes(copy, sizes_in(copy.inputs[position].type), shape)
        state_flexibility(copy, position, {})
    return copy


@define_pass(Promise.EXACT, defines_interface=True)
def function_per_shape(context: Context) -> None:
    """Replace a function whose inputs have enumerated shapes by one of fixed shapes for each, over the same weights.

    They are named after the shape of the first such input, as in `main_1x64`. That of the default shape is the default.
    """
    module = context.module
    for function in module.entry_points:
        listed = {place: attrs[form.SHAPES] for place, attrs in enumerate(function.input_attrs) if form.SHAPES in attrs}
        if len({len(shapes) for shapes in listed.values()}) > 1:
            raise UsageError("enumerated shapes go together by position, so each input needs as many")
        if not (listed and context.record(function.op, "function-per-shape")):
            continue
        choices = list(dict.fromkeys(zip(*(map(tuple, shapes) for shapes in listed.values()))))
        default = tuple(function.input_attrs[min(listed)].get(form.DEFAULT_SHAPE, ()))
        choices.sort(key=lambda shapes: shapes[0] != default)
        is_main = function == module.main
        names = [_copy_for(function, dict(zip(listed, shapes))).name for shapes in choices]
        if is_main:
            module.entry, module.entry_copies = names[0], tuple(names[1:])
        if module.attrs.get(ENTRY, function.name if is_main else None) == function.name:
            module.attrs[ENTRY] = names[0]
        function.op.erase()
