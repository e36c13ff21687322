"""Listings: what a hand-written one means, that a printed one reads back, and what a bad one says."""

import numpy as np
import pytest

import irt
from irt import formats, ops
from irt.dialects import view
from irt.listing.printing import listing
from irt.tools import opt

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def run(text, **inputs):
    return list(irt.run(irt.loads(text), inputs, "numpy").values())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x * 2 + 1 / 4", -X * 2 + 0.25),
        ("where((x > 0) & ~(x >= 3), x ** 3, -inf)", np.where((X > 0) & (X < 3), X**3, -np.inf)),
        ("x % 2 + [1, 2, 3]", X % 2 + [1, 2, 3]),
        ("x @ [[1], [0],\n [2]]  // A comment.", X @ [[1], [0], [2]]),
        ("gather(x, [2, 0], axis=1)", X[:, [2, 0]]),
        ("dynamic_slice(x, 1, 1, sizes=(1, 2))", X[1:, 1:]),
        ("reshape(x, (3 * n,)) / n", X.reshape(-1) / 2),
        ("squeeze(reduce_sum(cast(x, i32), axes=1), 1) * constant([1, 10], i32)", [-3, 60]),
    ],
)
def test_expressions(expression, expected):
    (result,) = run(f"main(x: <[n]x3xf32>):\n  y = {expression}\n  return y", x=X)
    np.testing.assert_array_equal(result, expected)


PROGRAM = """
main(x: <[rows]x3xf32>, flag: <i1>) where 2 <= rows <= 8 ~ 4:
  steps, grown: <[all]x3xf32> = while_loop(0, x)
    condition(i, y: <[so_far]x3xf32>):
      return i < 2
    body(i, y: <[before]x3xf32>):
      return i + 1, concat(y, x, axis=0)
  chosen = case(flag)
    then():
      return @twice(x)
    otherwise():
      return x
  best, positions = top_k(chosen, k=1)
  return grown, best, steps, constant(0.1, f16)

private twice(y: <[n]x3xf32>):
  return y * 2
"""


def test_regions_and_calls():
    grown, best, steps, tenth = run(PROGRAM, x=X, flag=np.True_)
    np.testing.assert_array_equal(grown, np.tile(X, (3, 1)))
    assert (best.tolist(), steps, tenth) == ([[0], [6]], 2, np.float16(0.1))


CONSTANTS = """
main(z: <2xcomplex<f32>>, cache: state<2xf16>, x: <1x4x4x2xbf16>):
  write_state(cache, read_state(cache) + [nan, -0.0])
  y = conv(x, random(<3x3x2x2xbf16>), layout=Layout((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2)))
  return z * [1 + 2j, 3], y, cast(x, complex<f32>), full((40, 40), 7, ui8), unknown(<3xi8>), constant(2, i64), True
"""


@pytest.mark.parametrize("text", [PROGRAM, CONSTANTS])
def test_what_is_written_reads_back(text):
    first = irt.loads(text)
    second = irt.loads(formats.dumps(first, "irt"))
    assert listing(second, complete=True) == listing(first, complete=True)
    assert [x.dtype for x in second.main.outputs] == [x.dtype for x in first.main.outputs]


def test_the_bounds_of_sizes_are_printed_and_reach_core_ml():
    module = irt.loads("main(x: <[n]x[m]xf32>) where 2 <= n <= 8 ~ 4:\n  return tanh(x)")
    assert listing(module).startswith("main(v0: <[n]x[m]xf32>) where 2 <= n <= 8 ~ 4:")
    view(package := irt.loads(formats.dumps(module, "mil")))
    assert package.main.inputs[0].shape[0].bounds == (2, 8)


def test_random_weights_differ_from_each_other_and_not_between_runs():
    text = "main():\n  return random(<99xf32>), random(<99xf32>), random(<99xi8>, 3, 5, seed=1)"
    a, b, integers = run(text)
    assert (a != b).all() and (a == run(text)[0]).all() and set(integers) == {3, 4, 5}


def test_a_weight_that_is_not_printed_is_unknown():
    module = irt.loads(listing(irt.loads("main(x: <9xf32>):\n  return x * random(<9xf32>)")))
    with pytest.raises(irt.UnknownWeightError, match="does not give the values"):
        irt.run(module, {"v0": np.ones(9)}, "numpy")
    assert irt.run(irt.optimize(module, random_weights=0), {"v0": np.ones(9)}, "numpy")["output0"].any()


def test_only_ops_that_nothing_names_stay_dead():
    module = irt.loads("main(x: <2x3xf32>):\n  t = transpose(x, (1, 0))\n  unused = exp(x)\n  return x @ t")
    assert [(op.name, op.location.line) for op in module.ops()] == [("exp", 3), ("matmul", 4), ("func.return", 4)]


def test_a_fused_op_from_a_plugin(tmp_path, capfd, monkeypatch):
    monkeypatch.setitem(ops.DEFINITIONS, "cubed", None)  # So that it is forgotten afterwards.
    source = "from irt import ops\n@ops.fused()\ndef cubed(x, by: float):\n    return x * x * x * by"
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "in.irt").write_text("main(x: <2xf32>):\n  return cubed(x, 2.0)")
    assert opt.main([str(tmp_path / "in.irt"), "--load", str(tmp_path / "mine.py")]) == 0
    assert "v1: <2xf32> = cubed(v0, by=2.0)" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("y = sofmax(x)", 2, "unknown op 'sofmax'; did you mean 'softmax'"),
        ("y = tanh(z)", 2, "unknown name 'z'"),
        ("y: <3xf32> = tanh(x)", 2, "'y' is a tensor<2xf32>, not a tensor<3xf32>"),
        ("y = random(<2xf33>)", 2, "unknown element type 'f33'"),
        ("y = x + cast(x, f16)", 2, "one element type"),
        ("y = constant(0.5, i32)", 2, "i32 cannot hold 0.5"),
        ("y = softmax(x)", 2, "missing a required argument: 'axis'"),
        ("y = x +", 2, "invalid syntax"),
        ("y = tanh(x", 2, "never closed"),
        ("a, b = tanh(x)", 2, "2 names for 1 values"),
        ("y = x.shape", 2, "cannot hold `x.shape`"),
        ("y = open('file')", 2, "unknown op 'open'"),
        ("y = mil.lstm(x)", 2, "mil.lstm is no op of the vocabulary"),
        ("y = constant(dense<1, 2>)", 2, "needs a stated type"),
        ("y = @main(x)", 2, "calls itself"),
        ("y = @other(x)", 2, "unknown function 'other'"),
        ("return x", 2, "must be the last line"),
        ("y = tanh(x)\n    z = exp(x)", 3, "indented more"),
        ("y = case(True)\n    a():\n      return x\n    b():\n      return 1", 5, r"must return \(tensor<2xf32>\)"),
        ("y = case(True)\n    a():\n      z = exp(x)", 4, "must end with `return`"),
    ],
)
def test_errors(body, line, cause):
    with pytest.raises(irt.InputError, match=rf"^bad.irt:{line}:\d+: .*{cause}"):
        irt.loads(f"main(x: <2xf32>):\n  {body}\n  return x", "bad.irt")


@pytest.mark.parametrize(
    ("header", "cause"),
    [("main(x)", "expected a header"), ("main(x):", "needs a type"), ("main() where 3 <= n <= 2:", "no size lies")],
)
def test_bad_headers(header, cause):
    with pytest.raises(irt.InputError, match=rf"^bad.irt:2:1: .*{cause}"):
        irt.loads(f"// A comment.\n{header}\n  return 1", "bad.irt")


def test_an_op_with_no_meaning_in_the_vocabulary_is_not_written():
    module = irt.loads(
        "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
        "%y = stablehlo.custom_call @mine(%x) : (tensor<f32>) -> tensor<f32>\nreturn %y : tensor<f32> }"
    )
    with pytest.raises(irt.UnsupportedError, match="cannot be expressed in a listing"):
        formats.dumps(module, "irt")
