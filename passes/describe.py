from irt import Context, Promise, UsageError, define_pass
from irt.dialects.mil import form
from irt.toolkit import find_features, inputs_of, outputs_of

_FIELDS = {
    "author": "author",
    "license": "license",
    "version": "versionString",
    "description": "shortDescription",
    "short_description": "shortDescription",
}


@define_pass(Promise.EXACT, form="any")
def describe(context: Context, *, text: str, feature: str | None = None, field: str | None = None) -> None:
    """Put `text` in the description of a Core ML model: for the input, output or state `feature`, or as a `field`.

    The fields are `author`, `license`, `version` and `description`. Any other is user-defined metadata.
    """
    module = context.module
    if (feature is None) == (field is None):
        raise UsageError("describe needs either the option 'feature' or the option 'field'")
    if field is None:
        for found in find_features(module, feature, lambda function: [*inputs_of(function), *outputs_of(function)]):
            if context.record(found.function.op, "describe"):
                found.update({form.DESCRIPTION: text})
    elif context.record(module.main.op, "describe"):
        group = form.METADATA if field in _FIELDS else form.USER_METADATA
        module.attrs[group] = module.attrs.get(group, {}) | {_FIELDS.get(field, field): text}
