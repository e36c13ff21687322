import shlex

import numpy as np
import pytest
from checked import failure, in_fp16, module

import irt
from irt import Promise, checking, ops
from irt.ir import F16, F32, I32
from irt.rewrite.passes import DEFINED
from irt.tools import opt

EXACT, REASSOCIATING, LOSSY = Promise.EXACT, Promise.REASSOCIATING, Promise.LOSSY


def one_off(x, amount):
    offsets = np.zeros(x.shape)
    offsets[2, 5] = amount
    return x + ops.constant(offsets, x.dtype)


def masked(x):
    return ops.where(ops.less(x, 0), -1e30, x)


def squared_norm(x):
    return x * 300 * ops.rsqrt(ops.reduce_mean((x * 300) ** 2, 1))


WRONG = {
    "last bits": (lambda x: x * 0.1 * 3, lambda x: x * 0.3, EXACT, F32),
    "hidden NaN": (lambda x: x * 0, lambda x: ops.full(x.shape, 0, F32), EXACT, F32),
    "spread NaN": (lambda x: x, lambda x: x + ops.reduce_sum(x, 1) * 0, REASSOCIATING, F32),
    "one element": (ops.tanh, lambda x: one_off(ops.tanh(x), 1e-3), REASSOCIATING, F32),
    "one element in fp16": (ops.tanh, lambda x: one_off(ops.tanh(x), 0.05), REASSOCIATING, F16),
    "beside a mask": (masked, lambda x: masked(x * 1.01), REASSOCIATING, F32),
    "rare branch": (lambda x: ops.clip(x, -6, 6), lambda x: x, REASSOCIATING, F32),
    "boundary": (lambda x: ops.less(x, 0), lambda x: ops.less_equal(x, 0), REASSOCIATING, F32),
    "other gelu": (ops.gelu, lambda x: ops.gelu(x, approximate=True), REASSOCIATING, F32),
    "epsilon": (
        lambda x: ops.rms_norm(x, axes=1, epsilon=1e-5),
        lambda x: ops.rms_norm(x, axes=1, epsilon=1e-6),
        REASSOCIATING,
        F32,
    ),
    "argmax": (lambda x: ops.argmax(x * 0.1, 1), lambda x: ops.argmax(ops.abs(x), 1), REASSOCIATING, F32),
    "new overflow": (lambda x: ops.rms_norm(x * 300, axes=1, epsilon=0), squared_norm, REASSOCIATING, F16),
    "behind an overflow": (squared_norm, lambda x: ops.rms_norm(x, axes=0, epsilon=0), REASSOCIATING, F16),
    "lossy behind an overflow": (squared_norm, lambda x: ops.rms_norm(x, axes=0, epsilon=0), LOSSY, F16),
    "lossy overflow": (squared_norm, in_fp16(squared_norm), LOSSY, F32),
    "three per cent": (ops.tanh, lambda x: ops.tanh(x) * 1.03, LOSSY, F32),
    "narrowed integers": (lambda x: x, lambda x: ops.cast(ops.cast(x, irt.ir.I16), I32), EXACT, I32),
}
RIGHT = {
    "order of a sum": (
        lambda x: ops.reduce_sum(x, 1),
        lambda x: ops.transpose(ops.reduce_sum(ops.transpose(x, (1, 0)), 0), (1, 0)),
        EXACT,
        F32,
    ),
    "reassociated": (lambda x: x * 0.1 * 3, lambda x: x * 0.3, REASSOCIATING, F32),
    "reassociated in fp16": (lambda x: (x + 100) * 0.1 - 10, lambda x: x * 0.1, REASSOCIATING, F16),
    "cancelled": (lambda x: x * 0.1 * 10 - x, lambda x: x - x, REASSOCIATING, F32),
    "repaired overflow": (squared_norm, lambda x: ops.rms_norm(x, axes=1, epsilon=0), REASSOCIATING, F16),
    "tied argmax": (
        lambda x: ops.argmax(ops.tanh(x * 4), 1),
        lambda x: ops.argmax(in_fp16(ops.tanh)(x * 4), 1),
        LOSSY,
        F32,
    ),
    "fp16": (lambda x: ops.softmax(x, 1), in_fp16(lambda x: ops.softmax(x, 1)), LOSSY, F32),
    "partly NaN": (lambda x: ops.log(x * 0.1 * 3), lambda x: ops.log(x * 0.3), REASSOCIATING, F32),
}


@pytest.mark.parametrize(("before", "after", "promise", "dtype"), WRONG.values(), ids=WRONG)
def test_a_wrong_result_fails(before, after, promise, dtype):
    assert "output 'output0' changed" in failure(before, after, promise, dtype=dtype)


@pytest.mark.parametrize(("before", "after", "promise", "dtype"), RIGHT.values(), ids=RIGHT)
def test_a_right_result_passes(before, after, promise, dtype):
    assert failure(before, after, promise, dtype=dtype) is None


def test_assumptions_and_given_inputs_hold():
    assert failure(*WRONG["spread NaN"][:3], irt.Settings(assume_finite=True)) is None
    assert failure(*WRONG["rare branch"][:3], irt.Settings(assume_range={"arg0": (-6, 6)})) is None
    assert failure(*WRONG["rare branch"][:3], irt.Settings(inputs={"arg0": np.ones((4, 16))})) is None


def test_all_nan_proves_nothing():
    def nan(x):
        return ops.sqrt(-ops.abs(x) - 1)

    assert "proved nothing" in failure(nan, nan, EXACT)


def test_every_public_function_is_checked():
    comparison = checking.check(module(ops.tanh, ops.exp), module(ops.tanh, ops.expm1), REASSOCIATING)
    assert comparison.function == "f1"
    assert [line.split()[::3] for line in str(comparison).splitlines()[1:3]] == [
        ["f0:output0", "identical"],
        ["f1:output0", "FAILED"],
    ]


def test_a_state_is_checked():
    text = """program(1.3) { func main<ios18>(tensor<fp16, [2]> x, state<tensor<fp16, [2]>> cache) {
      tensor<fp16, [2]> old = read_state(input = cache);
      tensor<fp16, [2]> y = add(x = old, y = x);
      write_state(input = cache, data = DATA);
    } -> (y); }"""
    before, after = (irt.loads(text.replace("DATA", name)) for name in "xy")
    assert "'cache_next' changed" in checking.check(before, after, LOSSY).failure


def test_what_numpy_lacks_is_checked_on_xla():
    text = """func.func @factor(%x: tensor<8x1x1xf32>) -> tensor<8x1x1xf32> {
      %0 = stablehlo.OP %x, %x : tensor<8x1x1xf32>
      %1 = stablehlo.cholesky %0, lower = true : tensor<8x1x1xf32>
      return %1 : tensor<8x1x1xf32>
    }"""
    least, greatest, doubled = (irt.loads(text.replace("OP", name)) for name in ("minimum", "maximum", "add"))
    assert checking.check(least, greatest, EXACT).passed
    assert not checking.check(least, doubled, EXACT).passed


PLUGIN = """
from irt import Promise, define_pass, ops, rule
from irt.ir import F16

@rule(on=ops.negative)
def harmless(op):
    return op.operands[0] * -1

@rule(on=ops.subtract)
def swapped(op):
    a, b = op.operands
    return b + -a

@define_pass(Promise.REASSOCIATING)
def faulty(context):
    context.apply(harmless, swapped)

@define_pass(Promise.LOSSY)
def narrow_squares(context):
    for op in list(context.module.ops()):
        if op.name == "multiply" and op.operands[0] is op.operands[1]:
            half = ops.cast(op.operands[0], F16)
            context.replace(op, ops.cast(half * half, op.result.dtype), "narrow-square")


"""


def chain(*steps):
    lines = [f"  %{i + 1} = stablehlo.{step.replace('_', f'%{i}')} : tensor<8xf32>" for i, step in enumerate(steps)]
    head = "func.func @main(%0: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {"
    return "\n".join([head, *lines, f"  return %{len(steps)} : tensor<8xf32>", "}"])


@pytest.fixture
def bisected(tmp_path, capsys):
    """Runs `--bisect`, sees that the RUN line of its reproducer fails too, and gives the message and the reproducer."""
    (plugin := tmp_path / "faulty.py").write_text(PLUGIN)

    def run(text, pipeline, *flags):
        (model := tmp_path / "model.mlir").write_text(text)
        output, reproducer = tmp_path / "out.mlir", tmp_path / "out.reproducer.mlir"
        assert opt.main([str(model), "--load", str(plugin), "-p", pipeline, "--bisect", "-o", str(output), *flags]) == 1
        assert not output.exists()
        message, command = capsys.readouterr().err, reproducer.read_text().partition("\n")[0]
        words = shlex.split(command.removeprefix("// RUN: irt-opt"))
        assert opt.main([word.replace("%s", str(reproducer)).replace("%S", str(tmp_path)) for word in words]) == 1
        assert "the check failed" in capsys.readouterr().err
        return message, reproducer.read_text()

    yield run
    del DEFINED["faulty"], DEFINED["narrow-squares"]


def test_bisect_names_a_wrong_rule_and_cuts_it_out(bisected):
    text = chain(*["negate _", "sine _"] * 10, "subtract _, %y", *["negate _", "sine _"] * 10)
    message, reproducer = bisected(text, "cse,faulty,dce")
    assert "rule 'swapped' of pass 'faulty', on the subtract at " in message and "model.mlir:22:" in message
    assert reproducer.count("stablehlo.") == 1


def test_bisect_names_the_first_overflow_and_keeps_the_inputs_that_cause_it(bisected, tmp_path):
    np.savez(inputs := tmp_path / "in.npz", arg0=np.full(8, 3.0), arg1=np.full(8, 200.0))
    text = chain("multiply _, _", "multiply _, %y", "multiply _, _", "sqrt _")
    message, reproducer = bisected(text, "narrow-squares", "--inputs", str(inputs))
    assert "the first op that overflows f16 is the multiply at " in message and message.count("model.mlir:4:") == 2
    assert "--inputs" in reproducer and reproducer.count("stablehlo.") == 1


def test_a_mask_that_only_overflows_on_vast_integers_passes():
    def masked(dtype):
        product = f"cast(mask, {dtype}) * cast(random(<64xf32>, seed=1), {dtype})"
        return irt.loads(f"main(mask: <64xi32>):\n  return cast({product}, f32)\n")

    comparison = irt.check(masked("f32"), masked("f16"), LOSSY)
    assert comparison.passed
    assert "overflow" in str(comparison)
