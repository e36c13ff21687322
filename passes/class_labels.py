from collections import Counter
from pathlib import Path

from irt import Context, InputError, Promise, UsageError, define_pass, ops
from irt.dialects.mil import form
from irt.ir import F32, NAME, is_float, spell_type
from irt.shapes import may_equal
from irt.toolkit import Feature, find_features, fix_sizes, outputs_of, set_outputs

_LABELS_SHOWN = 3


def _read_labels(file: str) -> tuple[str, ...]:
    try:
        text = Path(file).read_text(encoding="utf-8-sig").rstrip("\n")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8; save the file as UTF-8", file) from None
    if not text:
        raise InputError("it holds no labels; write one on each line", file)
    return tuple(text.split("\n"))


def _has_scores(y: Feature, count: int) -> bool:
    """Whether the output is one row of `count` floats, once a flexible batch is 1."""
    if not is_float(y.value):
        return False
    others = [size for size in y.value.shape if size != count]
    return (len(others) == y.value.rank - 1 or count == 1) and all(may_equal(size, 1) for size in others)


def _classify(y: Feature, labels: tuple[str | int, ...], name: str) -> None:
    function, batch = y.function, [size for size in y.value.shape if size != len(labels)]
    fix_sizes(function, batch, [1] * len(batch))
    scores = ops.cast(y.value, F32)
    best = ops.reshape(ops.argmax(ops.reshape(y.value, [-1]), 0), ())
    others = [(each.value, each.attrs | {NAME: each.name}) for each in outputs_of(function) if each != y]
    label = best, {NAME: name, form.CLASS_LABELS: list(labels)}
    set_outputs(function, [label, (scores, {NAME: f"{name}_probs"}), *others])


@define_pass(Promise.EXACT, defines_interface=True)
def class_labels(
    context: Context,
    *,
    file: str | None = None,
    labels: tuple[str | int, ...] = (),
    output: str | None = None,
    name: str = "classLabel",
) -> None:
    """Make the model a classifier, which gives the best label as `name`, and each label's score as `name_probs`.

    The labels are listed, or are the lines of `file`. The scores are `output`, by default the one that has as many.
    Any other target than Core ML gives the position of the best label, and the tensor of scores.
    """
    labels = _read_labels(file) if file else labels
    if {type(label) for label in labels} not in ({str}, {int}):
        raise UsageError("a classifier needs labels, which are all strings or all integers")
    module = context.module
    context.run("inline")  # A call would hide that the batch of the scores is that of an input.
    if output is None:
        outputs = [y for function in module.entry_points for y in outputs_of(function)]
    else:
        outputs = find_features(module, output, outputs_of)
    if not (found := [y for y in outputs if _has_scores(y, len(labels))]):
        types = ", ".join(dict.fromkeys(f"'{y.name}' is a {spell_type(y.value.type)}" for y in outputs))
        raise UsageError(f"there are {len(labels)} labels, and no output is one row of as many scores: {types}")
    if len({y.function for y in found}) < len(found):
        names = ", ".join(dict.fromkeys(y.name for y in found))
        raise UsageError(f"the labels fit the outputs {names}; choose one with the pass class-labels{{output=...}}")
    for y in found:
        if context.record(y.function.op, "class-labels"):
            _classify(y, labels, name)
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        listed = ", ".join(map(repr, repeated[:_LABELS_SHOWN])) + ", ..." * (len(repeated) > _LABELS_SHOWN)
        context.note(module.main.op, f"{name}_probs has only one score for each label that repeats: {listed}")
