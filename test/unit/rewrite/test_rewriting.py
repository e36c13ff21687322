"""The rule language, and what the driver guarantees."""

import numpy as np
import pytest
from traced import outputs, reread, traced

import irt
from irt import ANY, Axis, Const, Rewrite, RuleError, Scalar, Value, bind, either, maybe_cast, near, ops, quotient, rule
from irt.dialects import view
from irt.ir import F16, F32, I8, I32

STATEFUL = """program(1.3) { func main<ios18>(state<tensor<fp16, [2]>> cache, tensor<fp16, [2]> x) {
    tensor<fp16, [2]> old = read_state(input = cache);
    write_state(data = x, input = cache);
    tensor<fp16, [2]> new = read_state(input = cache);
    tensor<fp16, [2]> y = add(x = old, y = new);
} -> (y); }"""


def applied(module, *rules):
    """The context in which `rules` have been applied to `module`."""
    view(module)
    context = irt.Context(module, "test", irt.Settings(), irt.Report(explain=True))
    context.apply(*rules)
    return context


def names(context):
    return [op.name for op in context.module.ops() if op.name not in ("constant", "func.return")]


def remarks(context):
    return [remark.message for remark in context.report.remarks]


def matches(pattern, body):
    """Whether `pattern`, a function of captures, matches all of `body`, a function of two matrices."""

    def root_only(root):
        found.append(any(user.name == "func.return" for user in root.users))

    @rule
    def probe(x: Value, y: Value, w: Const, c: Scalar, axis: Axis) -> Rewrite:
        return Rewrite(pattern(x=x, y=y, w=w, c=c, axis=axis), to=root_only)

    found = []
    applied(reread(traced(body, "3x3xf32", "3x3xf32")), probe)
    return any(found)


def row():
    return ops.constant([1, 2, 3], F32)


PATTERNS = {
    "either order": (lambda x, y, **_: ops.exp(x) + y, lambda a, b: b + ops.exp(a), lambda a, b: b + ops.sin(a)),
    "fixed order": (lambda x, y, **_: ops.exp(x) - y, lambda a, b: ops.exp(a) - b, lambda a, b: b - ops.exp(a)),
    "repeated capture": (lambda x, **_: x * ops.exp(x), lambda a, b: a * ops.exp(a), lambda a, b: a * ops.exp(b)),
    "computed twice": (
        lambda x, **_: x * ops.exp(x),
        lambda a, b: ops.sin(a) * ops.exp(ops.sin(a)),
        lambda a, b: ops.sin(a) * ops.exp(ops.sin(b)),
    ),
    "weight": (lambda x, w, **_: x - w, lambda a, b: a - row(), lambda a, b: a - b),
    "scalar": (lambda x, c, **_: x - c, lambda a, b: a - 2, lambda a, b: a - row()),
    "repeated scalar": (lambda x, c, **_: (x - c) / c, lambda a, b: (a - 2) / 2, lambda a, b: (a - 2) / 3),
    "number": (lambda x, **_: x * 0.1, lambda a, b: a * 0.1, lambda a, b: a * 0.100001),
    "tiny number": (lambda x, **_: x * 1e-40, lambda a, b: a * 1e-40, lambda a, b: a * 0),
    "near": (lambda x, **_: x * near(0.1), lambda a, b: a * 0.1000005, lambda a, b: a * 0.1001),
    "square": (lambda x, **_: x**2, lambda a, b: a * a, lambda a, b: a * b),
    "either": (lambda x, **_: either(ops.exp(x), ops.sin(x)), lambda a, b: ops.sin(a), lambda a, b: ops.cos(a)),
    "quotient": (lambda x, y, **_: quotient(x, y), lambda a, b: (1 / b) * a, lambda a, b: (2 / b) * a),
    "cast": (
        lambda x, **_: ops.exp(maybe_cast(ops.sin(x))),
        lambda a, b: ops.exp(ops.cast(ops.cast(ops.sin(a), F16), F32)),
        lambda a, b: ops.exp(ops.cast(ops.cast(ops.sin(a), I32), F32)),
    ),
    "bind": (
        lambda x, y, **_: bind(y, ops.exp(x)) - ops.sin(y),
        lambda a, b: ops.exp(a) - ops.sin(ops.exp(a)),
        lambda a, b: ops.exp(a) - ops.sin(a),
    ),
    "any": (lambda x, **_: ops.softmax(x, ANY) - ANY, lambda a, b: ops.softmax(a, 0) - b, lambda a, b: a - b),
    "repeated axis": (
        lambda x, axis, **_: ops.softmax(x, axis) - ops.reduce_max(x, axis),
        lambda a, b: ops.softmax(a, 0) - ops.reduce_max(a, 0),
        lambda a, b: ops.softmax(a, 0) - ops.reduce_max(a, 1),
    ),
    "negative axis": (
        lambda x, **_: ops.softmax(x, -1),
        lambda a, b: ops.softmax(a, 1),
        lambda a, b: ops.softmax(a, 0),
    ),
    "default attribute": (lambda x, **_: ops.gelu(x), lambda a, b: ops.gelu(a), lambda a, b: ops.gelu(a, True)),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_tells_a_match_from_a_near_miss(name):
    pattern, match, miss = PATTERNS[name]
    assert (matches(pattern, match), matches(pattern, miss)) == (True, False)


def silu_rule(shared=False, dynamic=False):
    @rule(dynamic=dynamic)
    def silu(x: Value) -> Rewrite:
        return Rewrite(x * ops.sigmoid(x), to=ops.silu(x), shared=shared)

    return silu


def test_a_shared_intermediate_declines_the_match_or_survives_it():
    def body(x):
        return x * (gate := ops.sigmoid(x)), gate

    declined = applied(reread(traced(body, "2xf32")), silu_rule())
    assert names(declined) == ["sigmoid", "multiply"]
    assert remarks(declined) == ["silu: the sigmoid inside the match is also used by func.return"]
    assert names(applied(reread(traced(body, "2xf32")), silu_rule(shared=True))) == ["sigmoid", "silu"]


@pytest.mark.parametrize(("dynamic", "left"), [(False, ["sigmoid", "multiply"]), (True, ["silu"])])
def test_dynamic_shapes_are_only_for_rules_that_ask(dynamic, left):
    assert names(applied(reread(traced(lambda x: x * ops.sigmoid(x), "?xf32")), silu_rule(dynamic=dynamic))) == left


def test_a_near_miss_is_explained():
    @rule
    def chain(x: Value, y: Value) -> Rewrite:
        return Rewrite((ops.exp(x) - ops.sin(y)) / 6, to=x)

    context = applied(reread(traced(lambda x: (ops.exp(x) - ops.sin(x)) / 7, "2xf32")), chain)
    assert remarks(context) == ["chain: expected 6, found 7.0"]


def test_a_rule_that_declines_leaves_no_trace():
    @rule(on=ops.exp)
    def hesitant(op):
        ops.sin(op.operands[0])
        irt.require(False, "not today")

    context = applied(reread(traced(ops.exp, "2xf32")), hesitant)
    assert (names(context), remarks(context), context.report.rewrites) == (["exp"], ["hesitant: not today"], [])
    assert len(context.module.main.inputs[0].users) == 1


def test_names_and_locations_are_kept():
    module = reread(traced(lambda x: ops.exp(x * ops.sigmoid(x)), "2xf32", dialect="mil"))
    (product,) = (op for op in module.ops() if op.name == "mil.mul")
    before = product.result.name, product.location, module.main.output_names
    fused = next(applied(module, silu_rule()).module.ops())
    assert fused.name == "silu" and all(before)
    assert (fused.result.name, fused.location, module.main.output_names) == before


FAULTS = {
    "failed on exp: ZeroDivisionError": lambda op: 1 / 0,
    "failed on exp: cannot reshape": lambda op: ops.reshape(op.operands[0], [7]),
    "of type tensor<2xf32> by tensor<2xf16>": lambda op: ops.cast(op.operands[0], F16),
    "of type tensor<2xf32> by tensor<1x2xf32>": lambda op: ops.expand_dims(op.operands[0], 0),
    "by tensor<2xf32>, tensor<2xf32>": lambda op: op.operands * 2,
    "returned 3, which is not a value": lambda op: 3,
    r"returned array\(.*which is not a value": lambda op: np.zeros(2),
    "from its own result": lambda op: -op.result,
    "exp from a value that is defined after it": lambda op: op.result.only_user.result,
    "from a value that is defined after it": lambda op: -op.block.last.previous.result,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_rule_is_named_at_its_op_and_changes_nothing(cause):
    @rule(on=ops.exp)
    def faulty(op):
        return FAULTS[cause](op)

    module = reread(traced(lambda x: (ops.sin(ops.exp(x)), ops.cos(x)), "2xf32"))
    location = next(module.ops()).location
    with pytest.raises(RuleError, match=f"rule 'faulty' .*{cause}") as caught:
        applied(module, faulty)
    assert caught.value.location == location
    assert [op.name for op in module.ops()] == ["exp", "sin", "cos", "func.return"]


def test_a_value_cannot_leave_its_branch():
    def body(selector, x):
        return ops.exp(*ops.case(selector, branches=[lambda: [ops.sin(x)], lambda: [x]]))

    @rule(on=ops.exp)
    def nosy(op):
        return op.operands[0].op.regions[0].results[0]

    with pytest.raises(RuleError, match="out of its reach"):
        applied(reread(traced(body, "i32", "2xf32")), nosy)


def looped(step):
    """A loop that carries a counter, a matrix `x` and a weight `w`, of which `step` gives the next two."""

    def body(x):
        first = ops.constant(0, I32), x, ops.constant([[0.3, -0.6], [0.9, 0.1]], F32)
        return ops.while_loop(
            *first, condition=lambda i, *_: [ops.less(i, 2)], body=lambda i, x, w: [i + 1, *step(x, w)]
        )[1]

    return reread(traced(body, "2x2xf32"))


def test_an_argument_cannot_leave_its_loop():
    @rule(on=ops.while_loop)
    def nosy(op):
        return op.regions[1].arguments

    with pytest.raises(RuleError, match="out of its reach"):
        applied(looped(lambda x, w: [x @ w, w]), nosy)


def in_quarters(w):
    return ops.quantize(w, ops.constant(0.25, F32), dtype=I8)


QUANTISED = {
    "folded": lambda x, w: x @ (ops.cast(in_quarters(w), F32) * 0.25),
    "compressed": lambda x, w: x @ ops.dequantize(in_quarters(w), ops.constant(0.25, F32)),
    "scaled afterwards": lambda x, w: x @ ops.cast(in_quarters(w), F32) * 0.25,
}


def quantising(form):
    @rule
    def quantise(x: Value, w: Const) -> Rewrite:
        return Rewrite(x @ w, to=QUANTISED[form])

    return quantise


@pytest.mark.parametrize("form", QUANTISED)
def test_a_rule_that_changes_a_weight_does_so_once(form):
    module = traced(lambda x: x @ ops.constant([[0.3, -0.6], [0.9, 0.1]], F32), "2x2xf32")
    assert len(applied(module, quantising(form)).report.rewrites) == 1
    assert outputs(module, np.eye(2, dtype=np.float32))[0].tolist() == [[0.25, -0.5], [1, 0]]


def test_const_matches_a_weight_that_a_loop_carries_unchanged():
    context = applied(looped(lambda x, w: [x @ w, w]), quantising("folded"))
    assert len(context.report.rewrites) == 1
    assert outputs(context.module, np.eye(2, dtype=np.float32))[0].tolist() == [[-0.4375, -0.125], [0.25, -0.5]]
    assert not applied(looped(lambda x, w: [x @ w, w * 2]), quantising("folded")).report.rewrites


def test_a_test_in_on_is_asked_of_each_op():
    on_matrices = rule(on=lambda op: op.name == "exp" and op.result.rank == 2)(lambda op: ops.sin(op.operands[0]))
    module = traced(lambda x, y: (ops.exp(x), ops.exp(y)), "2x2xf32", "2xf32")
    assert names(applied(module, on_matrices)) == ["sin", "exp"]


@pytest.mark.parametrize(
    ("type", "divisor", "cause"), [("2xi32", 2, "i32, which cannot hold it"), ("2xf32", 0, "zero")]
)
def test_arithmetic_on_captured_numbers_declines_where_it_would_go_wrong(type, divisor, cause):
    @rule
    def by_reciprocal(x: Value, c: Scalar) -> Rewrite:
        return Rewrite(x / c, to=x * (1 / c))

    context = applied(traced(lambda x: x / divisor, type), by_reciprocal)
    assert names(context) == ["divide"] and cause in remarks(context)[0]


CUSTOM_CALL = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.tanh %x : tensor<2xf32>
  %1 = stablehlo.custom_call @scale(%0) {factor = 0.5 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}"""


@pytest.mark.parametrize(
    ("on", "note"),
    [
        ("stablehlo.tanh", "is for stablehlo.tanh, but rules see that as ops of the vocabulary"),
        ("stablehlo.costum_call", "did you mean 'stablehlo.custom_call'?"),
        ("stablehlo.custom_call", None),
        ("mil.lstm", None),
    ],
)
def test_a_rule_for_an_op_that_rules_cannot_see_gets_a_note(on, note):
    notes = applied(irt.loads(CUSTOM_CALL), rule(on=on)(lambda op: None)).report.notes
    assert [note in each.message for each in notes] == ([True] if note else [])


def test_a_typed_attribute_is_read_as_a_number():
    scale = rule(on="stablehlo.custom_call")(lambda op: op.operands[0] * float(op.attrs["factor"]))
    assert applied(irt.loads(CUSTOM_CALL), scale).module.main.outputs[0].op.operands[1].scalar == 0.5


@pytest.mark.parametrize(
    ("on", "replacement"),
    [
        (ops.read_state, lambda op: op.block.first.result),
        (ops.add, lambda op: ops.read_state(op.block.arguments[0])),
        (ops.write_state, lambda op: ops.write_state(op.operands[0], op.block.first.result)),
    ],
    ids=["merged reads", "later read", "other write"],
)
def test_no_rule_crosses_a_write_of_state(on, replacement):
    with pytest.raises(RuleError, match="would move a read or write of state"):
        applied(irt.loads(STATEFUL), rule(on=on)(replacement))


def test_rules_that_undo_each_other_are_named():
    @rule
    def there(x: Value) -> Rewrite:
        return Rewrite(ops.sin(x), to=ops.cos(x))

    @rule
    def back(x: Value) -> Rewrite:
        return Rewrite(ops.cos(x), to=ops.sin(x))

    with pytest.raises(RuleError, match=r"does not converge: '(there|back)' and '(there|back)'"):
        applied(reread(traced(ops.sin, "2xf32")), there, back)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: ops.exp(x), "must return a Rewrite"),
        (lambda x: Rewrite(x, to=x), "must end in an op"),
        (lambda x: Rewrite(ops.reshape(x, x.shape), to=x), "cannot look at a value's"),
        (lambda x: Rewrite(ops.exp(x), to=x * near(2)), "belong in the pattern"),
    ],
)
def test_a_malformed_pattern_is_explained(function, cause):
    with pytest.raises(RuleError, match=cause):
        applied(reread(traced(ops.exp, "2xf32")), rule(function))


def test_a_long_chain_needs_no_recursion():
    def body(x):
        for _ in range(1200):
            x = ops.sin(x)
        return x

    module = traced(body, "2xf32")
    context = applied(module, rule(on=ops.sin)(lambda op: ops.cos(op.operands[0])))
    assert context.ranges[module.main.outputs[0]].high >= 1
    assert len(context.report.rewrites) == 1200
