"""Passes and pipelines by name: options, pipeline text, native passes, plug-ins and inlining."""

import sys
from typing import Literal

import numpy as np
import pytest
from traced import outputs, reread, traced

import irt
from irt import Promise, UsageError, ops, plugins
from irt.rewrite import calls, registry

PLUGIN = """
from irt import Promise, define_pass

@define_pass(Promise.EXACT)
def from_outside(context):
    context.note(next(context.module.ops()), "here")
"""


@pytest.fixture(autouse=True)
def tuned(own_passes):
    @irt.define_pass(Promise.LOSSY)
    def tuned(
        context,
        *,
        on: bool = False,
        max_size: int = 1,
        scale: float | None = None,
        mode: Literal["fast", "safe"] = "safe",
        sizes: tuple[int, ...] = (),
        label: str = "",
    ):
        raise ValueError(label)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("", {}),
        ("on", {"on": True}),
        ("on=false max-size=-3", {"on": False, "max_size": -3}),
        ("max_size=2,scale=1e-3", {"max_size": 2, "scale": 1e-3}),
        ("sizes=1,2,3,mode=fast", {"sizes": (1, 2, 3), "mode": "fast"}),
        ("label='a b'", {"label": "a b"}),
    ],
)
def test_options_are_typed(text, options):
    (step,) = irt.parse_pipeline(f"tuned{{{text}}}")
    assert step.options == options


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fuse-softmx", "did you mean 'fuse-softmax'"),
        ("tuned{max-sise=1}", "did you mean 'max-size'"),
        ("tuned{mode=fats}", "did you mean 'fast'"),
        ("tuned{on=perhaps}", "choose from"),
        ("tuned{max-size=1.5}", "takes int values, not '1.5'"),
        ("tuned{label='a}", "cannot read the options"),
        ("tuned{on", "cannot read the pipeline at '{on'"),
        ("cse)", "cannot read the pipeline"),
        ("func.func(cse", "does not close"),
        ("convert", "needs the option 'to'"),
        ("convert{to=mil keep=linalgg}", "did you mean 'linalg'"),
        ("decompose{kinds=sofmax}", "did you mean 'softmax'"),
    ],
)
def test_a_mistake_in_a_pipeline_is_explained(text, cause):
    with pytest.raises(UsageError, match=cause):
        irt.optimize(reread(traced(ops.exp, "2xf32")), text)


def test_pipelines_nest_and_take_options_and_settings():
    @irt.define_pipeline
    def inner(settings, *, twice: bool = False):
        return ["dce"] * (1 + twice) + [f"tuned{{label={settings.chip}}}"]

    steps = irt.parse_pipeline("builtin.module( cse, inner{twice}, func.func(mlir.cse) )", irt.Settings(chip="m4"))
    assert list(map(str, steps)) == ["cse", "dce", "dce", "tuned{label=m4}", "func.func(mlir.cse)"]


def test_faulty_definitions_are_named():
    @irt.define_pipeline
    def endless(settings):
        return ["endless"]

    with pytest.raises(UsageError, match="includes itself"):
        irt.parse_pipeline("endless")
    with pytest.raises(irt.RuleError, match="pass 'tuned' failed: ValueError: oops"):
        irt.optimize(reread(traced(ops.exp, "2xf32")), "tuned{label=oops}")
    with pytest.raises(UsageError, match="must declare what it promises"):
        irt.define_pass(lambda context: None)


def test_native_passes_mix_with_python_ones():
    module = reread(traced(lambda x: ops.exp(x) / ops.reduce_sum(ops.exp(x), 0) + ops.sin(x) * ops.sin(x), "2xf32"))
    result = str(irt.optimize(module, "fuse-softmax,func.func(mlir.cse),symbol-dce,dce", check=True))
    assert (str(module).count("sine"), result.count("sine"), result.count('composite "irt.softmax"')) == (2, 1, 1)


def notes_of(pipeline):
    irt.optimize(reread(traced(ops.exp, "2xf32")), pipeline, report=(report := irt.Report()))
    return [note.message for note in report.notes]


def test_a_file_is_a_plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    irt.load_plugin(tmp_path / "mine.py")
    assert notes_of("from-outside") == ["here"]


@pytest.mark.parametrize(("source", "cause"), [("\ndef (", "SyntaxError"), ("\n1 / 0", "ZeroDivisionError")])
def test_a_broken_plugin_is_reported_at_its_line(tmp_path, source, cause):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(irt.InputError, match=f"mine.py:2: {cause}"):
        irt.load_plugin(tmp_path / "mine.py")


@pytest.mark.parametrize("entry", ["their_passes", "their_passes.from_outside"])
def test_an_entry_point_is_a_plugin(tmp_path, monkeypatch, request, entry):
    files = {
        "their_passes/__init__.py": "",
        "their_passes/from_outside.py": PLUGIN,
        "their_passes/never_needed.py": "raise SystemExit",
        "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1\n",
        "theirs-1.dist-info/entry_points.txt": f"[irt.plugins]\nfrom-outside = {entry}\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    for cache in (registry._modules, plugins._installed):
        cache.cache_clear()
        request.addfinalizer(cache.cache_clear)
    assert notes_of("from-outside") == ["here"]
    del sys.modules["their_passes"], sys.modules["their_passes.from_outside"]


def calling(depth):
    """Each function calls the next twice, and the last gives `x - y` and `x`."""
    text = ""
    for level in range(depth + 1):
        call = f"func.call @f{level + 1}"
        body = f"""%a:2 = {call}(%y, %x) : (!t, !t) -> (!t, !t)
            %b:2 = {call}(%a#0, %y) : (!t, !t) -> (!t, !t)
            return %b#0, %a#1 : !t, !t"""
        last = "%a = stablehlo.subtract %x, %y : !t\nreturn %a, %x : !t, !t"
        text += f"func.func {'private' * bool(level)} @f{level}(%x: !t, %y: !t) -> (!t, !t) {{\n"
        text += f"{body if level < depth else last}\n}}\n"
    return irt.loads("!t = tensor<i32>\n" + text)


def test_inlining_keeps_the_order_of_operands_and_results():
    result = irt.optimize(calling(2), "inline")
    assert [function.name for function in result.functions] == ["f0"]
    assert outputs(result, np.int32(5), np.int32(3)) == [3, 5]
    assert outputs(irt.optimize(calling(1), "inline"), np.int32(5), np.int32(3)) == [-5, 3]


def test_inlining_that_would_explode_is_refused():
    with pytest.raises(irt.InputError, match="inlining would give more than"):
        irt.optimize(calling(40), "inline")


def test_a_recursive_call_stays():
    module = irt.loads("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
        return %0 : tensor<f32>
    }""")
    assert calls.inline_calls(module, lambda call, callee: True) == []
    assert [op.name for op in module.ops()] == ["func.call", "func.return"]
