from __future__ import annotations

from irt import ops
from irt.dialects.mil import form
from irt.ir import F32, I64, STRING, Op, OpaqueType, TensorType
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.toolkit.features import Feature, outputs_of, set_outputs


def _classify(label: Feature) -> None:
    function, labels = label.function, label.attrs[form.CLASS_LABELS]
    scores = label._replace(position=label.position + 1)
    dtype, spelt = (STRING, "string") if isinstance(labels[0], str) else (I64, "int64")
    probabilities = ops.cast(scores.value, F32)
    classes = Op(form.COMPOSITE, (), [OpaqueType(f"!mil.list<{spelt}, {len(labels)}>")], {"val": labels})
    types = TensorType((), dtype), OpaqueType(f"!mil.dict<{spelt}, fp64>")
    classify = form.create("classify", {"probabilities": probabilities, "classes": classes.result}, types)
    classify.location = classes.location = function.op.location
    outputs = [(y.value, y.attrs) for y in outputs_of(function)]
    for y, result in zip((label, scores), classify.results):
        outputs[y.position] = result, {key: item for key, item in y.attrs.items() if key != form.CLASS_LABELS}
    set_outputs(function, outputs)
    function.op.attrs |= {form.PREDICTED_LABEL: label.name, form.PREDICTED_PROBABILITIES: scores.name}


@define_pass(Promise.EXACT, dialect="mil")
def mil_classify(context: Context) -> None:
    """Write the two outputs that `class-labels` made as Core ML's `classify`, which gives a label and a dictionary."""
    for function in context.module.entry_points:
        for y in outputs_of(function)[:-1]:
            if y.attrs.get(form.CLASS_LABELS) and context.record(function.op, "mil-classify"):
                _classify(y)
