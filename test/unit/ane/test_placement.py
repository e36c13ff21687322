"""The rules for Neural Engine eligibility, costs and fp16 hazards, each on a small MIL program."""

import json
import re

import pytest
from coreml_support import program

import irt
from irt.analysis.chips import CHIPS, chip_named
from irt.inspection import inspect


def typed(text):
    """MIL text from a shorthand: `fp16[2, 3]` is a type, and `W(fp16[2, 3])` a constant whose file is missing."""
    blob = r'const()[val = \1(BLOBFILE(path = string("@model_path/absent.bin"), offset = uint64(64)))]'
    return re.sub(r"\b(fp\d+|u?int\d+|bool)\[([^]]*)\]", r"tensor<\1, [\2]>", re.sub(r"W\((.*?)\)", blob, text))


def loaded(signature, *statements, results="y", attributes=""):
    body = "".join(f"{typed(statement)};\n" for statement in statements)
    return irt.loads(program(typed(signature), body, results, attributes=attributes))


def inspected(*source, chip="m1", **options):
    return inspect(loaded(*source, **options), chip)


def linear(outputs, batch="1"):
    weight = f"fp16[{outputs}, 8] w = W(fp16[{outputs}, 8])"
    return f"fp16[{batch}, 8] x", weight, f"fp16[{batch}, {outputs}] y = linear(x = x, weight = w)"


def conv(*kernel, outputs=2):
    sizes, ones = ", ".join(map(str, kernel)), ", ".join("1" * len(kernel))
    weight = f"fp16[{outputs}, 1, {sizes}] w = W(fp16[{outputs}, 1, {sizes}])"
    return f"fp16[1, 1, {sizes}] x", weight, f"fp16[1, {outputs}, {ones}] y = conv(x = x, weight = w)"


def gather(dtype):
    table = "fp16[32000, 8] w = W(fp16[32000, 8])"
    return f"{dtype}[4] i", table, "fp16[4, 8] y = gather(x = w, indices = i, axis = int32(0))"


def scaled(blocks):
    return (
        "fp16[1, 64] x",
        "int8[4, 64] q = W(int8[4, 64])",
        f"fp16[4, {blocks}] s = W(fp16[4, {blocks}])",
        "fp16[4, 64] w = constexpr_blockwise_shift_scale(data = q, scale = s)",
        "fp16[1, 4] y = linear(x = x, weight = w)",
    )


def pad(amounts, shape, mode="constant"):
    return "fp16[2, 4, 4] x", f'fp16[{shape}] y = pad(x = x, pad = int32[6]([{amounts}]), mode = string("{mode}"))'


def pool(window):
    settings = f'kernel_sizes = int32[1]([{window}]), strides = int32[1]([1]), pad_type = string("valid")'
    return f"fp16[1, 1, {window}] x", f"fp16[1, 1, 1] y = max_pool(x = x, {settings})"


def unary(op, type="fp16[4]"):
    return f"{type} x", f"{type} y = {op}(x = x)"


def tile(dtype):
    return f"{dtype}[2] x", f"{dtype}[4] y = tile(x = x, reps = int32[1]([2]))"


def top_k(dtype):
    return "fp16[8] x", f'fp16[2] y, {dtype}[2] i = topk(x = x, k = int32(2), output_indices_dtype = string("{dtype}"))'


UPDATE = "slice_update(x = {}, update = u, begin = int32[1]([0]), end = int32[1]([1]))"

# The program; the rule and the fix for its last op on an M1; and the first chip on which it is eligible.
CASES = [
    (unary("relu"), None, None, "m1"),
    (unary("relu", "fp32[4]"), "wide-float", None, None),
    (unary("abs", "int32[4]"), "integer", None, None),
    (unary("relu", "fp16[?]"), "dynamic-shape", "--input-shape", None),
    (unary("tan"), "no-form", None, None),
    (unary("sin"), "trigonometry", None, "m3"),
    (unary("relu", "fp16[65536, 1, 1]"), None, None, "m1"),
    (unary("relu", "fp16[65537, 1, 1]"), "axis-size", None, None),
    (linear(16384), None, None, "m1"),
    (linear(16385), "axis-size", "--split-oversized", "m4"),
    (linear(4, "1, 1, 1"), None, None, "m1"),
    (linear(4, "1, 1, 1, 1"), "rank", "--split-oversized", None),
    (conv(1, outputs=32000), None, None, "m1"),
    (conv(29, 13), None, None, "m1"),
    (conv(13, 14), "convolution", "--fit-windows", "m2"),
    (conv(17), "convolution", "--fit-windows", None),
    (conv(1, 1, 1), "convolution", "--fit-windows", None),
    (("fp16[2, 1, 3] x, fp16[1, 1, 3] w", "fp16[2, 1, 1] y = conv(x = x, weight = w)"), "convolution", None, None),
    (gather("uint16"), None, None, "m1"),
    (("fp16[2, 1, 8, 3] x, uint16[4] i", "fp16[2, 1, 4, 3] y = gather(x = x, indices = i, axis = int32(2))"),
     "batched-gather", None, "m2"),
    (top_k("uint16"), "sorting", None, "m2"),
    (top_k("int32"), "sorting", None, None),
    (unary("cumsum"), "special-path", None, None),
    (gather("int16"), "gather-indices", "--int16-gather", None),
    (gather("int32"), "gather-indices", "--int16-gather", None),
    (scaled(1), None, None, "m1"),
    (scaled(2), "block-scales", None, None),
    (pad("0, 0, 1, 1, 1, 1", "2, 6, 6"), None, None, "m1"),
    (pad("0, 0, 1, 1, 1, 1", "2, 6, 6", "reflect"), "padding", None, "m2"),
    (pad("1, 0, 0, 0, 0, 0", "3, 4, 4"), "padding", None, None),
    (pool(29), None, None, "m1"),
    (pool(30), "pooling", "--fit-windows", "m2"),
    (tile("fp16"), None, None, "m1"),
    (tile("bool"), "boolean", "--float-masks", None),
    (("fp16[4] x", "bool[4] y = less(x = x, y = x)"), None, None, "m1"),
    (("fp16[4] x", 'uint16[4] y = cast(x = x, dtype = string("uint16"))'), None, None, "m1"),
    (("fp16[4] x", 'fp32[4] y = cast(x = x, dtype = string("fp32"))'), "wide-float", "--fp16-interface", None),
    (("fp32[4] x", "bool[4] b = less(x = x, y = x)", "bool[4] y = logical_not(x = b)"),
     "fp32-program", None, None),
    (("fp16[4] x", "int32[1] y = shape(x = x)"), "size-arithmetic", "--fold-constants", None),
    (("fp16[4] x, fp16[1] u", f"fp16[4] y = {UPDATE.format('x')}"), "slice-update", None, None),
]  # fmt: skip


@pytest.mark.parametrize(("source", "rule", "fix", "first_chip"), CASES)
def test_rule(source, rule, fix, first_chip):
    obstacle = inspected(*source).sequence[-1].obstacle
    assert ((obstacle.rule, obstacle.fix) if obstacle else (None, None)) == (rule, fix)
    eligible = [chip for chip in CHIPS if inspected(*source, chip=chip).sequence[-1].device == "ane"]
    assert eligible == [chip for chip in CHIPS if first_chip and chip >= first_chip]


ARGMAX = (
    "fp16[1, 4] x",
    "int32[1, 1] i = reduce_argmax(x = x, axis = int32(1), keep_dims = bool(true))",
    "fp16[1, 1] y = gather_along_axis(x = x, indices = i, axis = int32(1))",
)
MASK = (
    "fp16[4] x, fp16[4] z",
    *(f"bool[4] {name} = less(x = {x}, y = fp16(0.5))" for name, x in ("ax", "bz")),
    "bool[4] both = logical_and(x = a, y = b)",
    'fp16[4] y = cast(x = both, dtype = string("fp16"))',
)


@pytest.mark.parametrize(
    ("source", "type"),
    [
        ([line.replace("fp16", "fp32") for line in linear(4)], "linear"),
        (linear(16385), "linear"),
        (linear(4, "1, 1, 1, 1"), "linear"),
        (gather("int16"), "gather"),
        (ARGMAX, "gather_along_axis"),
        (MASK, "logical_and"),
        (("fp16[4] x", 'fp32[4] y = cast(x = x, dtype = string("fp32"))'), "cast"),
    ],
)
def test_the_named_flag_removes_the_obstacle(source, type):
    (op,) = [op for op in inspected(*source).cpu_ops if op.type == type]
    fixed = inspect(irt.optimize(loaded(*source), op.obstacle.fix.removeprefix("--")))
    assert type not in [op.type for op in fixed.cpu_ops]


def test_an_update_of_a_state_is_eligible():
    found = inspected(
        "state<fp16[4]> s, fp16[1] u",
        "fp16[4] old = read_state(input = s)",
        f"fp16[4] y = {UPDATE.format('old')}",
        "write_state(input = s, data = y)",
    )
    assert (len(found.sequence), found.cpu_ops) == (3, [])


def test_enumerated_shapes_are_eligible():
    shapes = "dict<string, tensor<int32, [?]>>"
    attributes = (
        f"[FlexibleShapeInformation = tuple<tuple<string, {shapes}>, tuple<string, dict<string, {shapes}>>>"
        '((("DefaultShapes", {{"x", [4]}}), ("EnumeratedShapes", {{"a", {{"x", [2]}}}, {"b", {{"x", [4]}}}})))]'
    )
    assert inspected(*unary("relu", "fp16[?]"), attributes=attributes).cpu_ops == []


def test_hand_overs_are_changes_of_device():
    names = ["relu", "tan", "tan", "relu", "tan"]
    chain = (f"fp16[4] v{i + 1} = {name}(x = v{i})" for i, name in enumerate(names))
    assert inspected("fp16[4] v0", *chain, results="v5").hand_overs == 3


def test_a_misspelt_chip_gets_a_suggestion():
    assert chip_named("M4") is CHIPS["m4"]
    with pytest.raises(irt.UsageError, match="did you mean 'm4'"):
        chip_named("m4p")


@pytest.mark.parametrize(("name", "reason"), [("a14", "sin needs an A17 or later"), ("A17 Pro", None)])
def test_the_chips_of_phones(name, reason):
    obstacle = inspected(*unary("sin"), chip=name).sequence[-1].obstacle
    assert (obstacle and obstacle.reason) == reason


def test_no_flag_is_named_that_would_not_help():
    table = "fp16[70000, 8] w = W(fp16[70000, 8])"
    lookup = inspected("int32[4] i", table, "fp16[4, 8] y = gather(x = w, indices = i, axis = int32(0))")
    assert [op.obstacle.fix for op in lookup.cpu_ops] == ["--int16-gather --assume-range"]
    product = inspected("fp16[1, 8] x, fp16[8, 20000] z", "fp16[1, 20000] y = matmul(x = x, y = z)")
    assert "--split-oversized" not in [op.obstacle.fix for op in product.cpu_ops]
    optimised = inspect(irt.optimize(loaded(*gather("int32")), "ane-friendly"))
    assert [(op.type, op.obstacle.fix) for op in optimised.cpu_ops] == [("cast", None)]


def test_a_flag_is_named_for_an_fp32_model_that_needs_fp16_too():
    found = inspected(*(line.replace("fp16", "fp32") for line in gather("int32")))
    assert [op.obstacle.fix for op in found.cpu_ops] == ["--int16-gather"]


def test_the_shares_on_the_cpu_lead_the_report():
    narrow = "fp16[4096, 8] v = W(fp16[4096, 8])", "fp16[1, 4096] z = linear(x = x, weight = v)"
    found = inspected(
        *linear(7 * 4096), *narrow, "fp16[1, 8] a = tan(x = x)", "fp16[1, 8] b = tan(x = a)", results="y, z, b"
    )
    assert (found.cpu_arithmetic_share, found.cpu_weight_share) == (pytest.approx(7 / 8, abs=1e-4), 7 / 8)
    assert re.search(r"Summary\n +Arithmetic on the CPU +87.5%\n +Weight bytes on the CPU +87.5%\n", str(found))
    assert str(found).index("over the limit") < str(found).index("has no tan")


def test_costs():
    assert inspected(*linear(16, "3")).cost == (2 * 3 * 8 * 16, 2 * (3 * 8 + 16 * 8 + 3 * 16), 0)
    assert inspected(*conv(3, 5)).cost.flops == 2 * 15 * 2
    assert inspected(*tile("fp16")).cost == (0, 12, 12)
    assert inspected(*gather("uint16")).cost == (0, 2 * 64, 0)
    assert inspected(*scaled(1)).cost.bytes_moved == 128 + (256 + 8) + 8


def test_a_recurrent_op_costs_each_of_its_steps():
    def flops(steps):
        state = "initial_h = h, weight_ih = w, weight_hh = w, output_sequence = bool({})"
        return [
            inspected(
                f"fp16[{steps}, 1, 4] x, fp16[1, 4] h",
                "fp16[4, 4] w = W(fp16[4, 4])",
                f"fp16[{length}, 1, 4] y, fp16[1, 4] z = rnn(x = x, {state.format(whole)})",
            ).cost.flops
            for length, whole in ((steps, "true"), (1, "false"))
        ]

    assert flops(200) == [100 * each for each in flops(2)]


def summed_squares(x):
    return f"fp16[4] s = mul(x = {x}, y = {x})", "fp16[1] y = reduce_sum(x = s, keep_dims = bool(true))"


def added(constant, dtype="fp16"):
    return f"{dtype}[4] x", f"{dtype}[4] y = add(x = x, y = {dtype}({constant}))"


@pytest.mark.parametrize(
    ("source", "rules"),
    [
        (("fp16[4] x", *summed_squares("x")), ["square"]),
        (("bool[4] b", 'fp16[4] x = cast(x = b, dtype = string("fp16"))', *summed_squares("x")), []),
        (unary("softplus"), ["softplus"]),
        (("fp16[4] x", "fp16[] y = reduce_log_sum_exp(x = x)"), ["logsumexp"]),
        (unary("exp"), ["error"]),
        (("fp16[4] x", "fp16[] m = reduce_max(x = x)", "fp16[4] d = sub(x = x, y = m)", "fp16[4] y = exp(x = d)"), []),
        (("fp16[4] x", "fp16[4] p = softmax(x = x)", "fp16[4] y = log(x = p)"), ["error", "error"]),
        (added("-inf"), ["infinite-mask"]),
        (added(-40000), ["mask"]),
        (added(-10000), []),
        (added(1e-12, "fp32"), ["small"]),
        (added(1e-5, "fp32"), []),
        (added(1e5, "fp32"), ["large"]),
        (("int32[4] i", 'fp16[4] x = cast(x = i, dtype = string("fp16"))', "fp16[4] y = floor(x = x)"),
         ["absolute"]),
        (("fp16[4] x", "fp16[2] y = slice_by_size(x = x, begin = int32[1]([2]), size = int32[1]([2]))"), ["slice"]),
        (("fp16[4] x", "fp16[2] y = slice_by_size(x = x, begin = int32[1]([0]), size = int32[1]([2]))"), []),
        (("fp16[4] x", 'fp32[4] w = cast(x = x, dtype = string("fp32"))', "fp32[4] e = exp(x = w)",
          'fp16[4] y = cast(x = e, dtype = string("fp16"))'), []),
    ],
)  # fmt: skip
def test_hazard(source, rules):
    assert [op.hazard.rule for op in inspected(*source).hazards] == rules


@pytest.mark.parametrize("form", ["doubled", "scaled"])
def test_safe_fp16_removes_the_hazard_of_an_rms_norm(form):
    source = (
        "fp16[2, 4] x",
        "fp16[2, 4] s = square(x = x)",
        "fp16[2, 1] m = reduce_mean(x = s, axes = int32[1]([1]), keep_dims = bool(true))",
        "fp16[2, 1] r = rsqrt(x = m, epsilon = fp16(0.0001))",
        "fp16[2, 4] y = mul(x = x, y = r)",
    )
    (op,) = inspected(*source).hazards
    passes = ",".join(flag.removeprefix("--") for flag in op.hazard.fix.split())
    assert inspect(irt.optimize(loaded(*source), f"{passes}{{rms-norm={form}}}")).hazards == []


def test_parakeet_encoder_is_near_its_reported_share(corpus):
    """97% of a model with this many ops ran on an M5's Neural Engine."""
    found = inspect(irt.load(corpus / "mil/parakeet_eou_encoder_160ms.mil"), "m5")
    assert (len(found.sequence), len(found.cpu_ops)) == (1174, 25)


FELL_BACK = {
    "cast": 'fp16[4] y = cast(x = i, dtype = string("fp16"))',
    "slice_by_index": "int32[2] y = slice_by_index(x = i, begin = int32[1]([0]), end = int32[1]([2]))",
    "add": "int32[4] y = add(x = i, y = int32(8))",
    "select": "int32[4] y = select(cond = b, a = i, b = i)",
    "reshape": "int32[2, 2] y = reshape(x = i, shape = int32[2]([2, 2]))",
    "not_equal": "bool[4] y = not_equal(x = i, y = int32(0))",
    "greater_equal": "bool[4] y = greater_equal(x = i, y = int32(0))",
    "gather": "fp16[4] y = gather(x = x, indices = i, axis = int32(0))",
}


def test_each_kind_of_op_that_fell_back_on_an_m5_is_predicted_to(corpus):
    """The models behind these plans are not public, so each op stands alone, on the int32 data that they name."""
    plans = [json.loads(path.read_text()) for path in (corpus / "plans").glob("*fallback.json")]
    reasons = [reason for plan in plans for reason in plan["models"][0]["fallback"]["reasons"]]
    assert {type.rpartition(".")[2] for reason in reasons for type in reason["op_types"]} == FELL_BACK.keys()
    for statement in FELL_BACK.values():
        assert inspected("int32[4] i, bool[4] b, fp16[8] x", statement, chip="m5").cpu_ops
