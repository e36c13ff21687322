"""MIL text: its grammar, its errors, and printing what was read."""

import random
import re

import numpy as np
import pytest
from coreml_support import judged, package, plain, program, read, structure
from repository import ROOT

import irt.formats
from irt.dialects.mil import form
from irt.dialects.mil.schema import MIL_DTYPES
from irt.errors import InputError
from irt.formats import coreml
from irt.ir import (
    DYNAMIC,
    F16,
    F32,
    I32,
    ArrayWeight,
    Block,
    Function,
    Module,
    Op,
    TensorType,
    UnknownWeight,
)

X = "tensor<fp32, [2]> x"


def constant(type, value):
    return read(program("", f"{type} y = const()[val = {type}({value})];")).main.outputs[0].op.attrs["val"]


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("fp32", "0x1.8p+1", 3.0),
        ("tensor<fp16, []>", "-0x1p-24", -(2.0**-24)),
        ("fp16", "1e-1", float(np.float16(0.1))),
        ("tensor<fp32, [3]>", "[inf, -inf, 2]", [np.inf, -np.inf, 2.0]),
        ("tensor<int32, [2, 2]>", "[[1, -2], [3, 4]]", [[1, -2], [3, 4]]),
        ("tensor<int32,[2,2]>", "[1, 2, /* flat */ 3, 4]", [[1, 2], [3, 4]]),
        ("tensor<int32, [0]>", "[]", []),
        ("tensor<bool, [2]>", "[true, false]", [True, False]),
        ("tensor<int4, [2]>", "[-8, 7]", [-8, 7]),
        ("uint64", "18446744073709551615", 2**64 - 1),
        ("string", r'"a \"b\" \\ é\n// c"', 'a "b" \\ é\n// c'),
        ("tensor<string, [2]>", '["a, b", "]"]', ["a, b", "]"]),
    ],
)
def test_literals(type, text, expected):
    assert constant(type, text).array().tolist() == expected


def test_every_fp16_number_is_printed_exactly():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[::7]
    values = np.append(values[~np.isnan(values)], np.float16([-0.0, np.inf, -np.inf, np.nan]))
    body = Block()
    body.place(
        [Op("func.return", form.create("const", {"val": ArrayWeight(values)}, [ArrayWeight(values).type]).results)]
    )
    module = Module("mil")
    module.add(Function.create("main", body))
    assert read(coreml.write_text(module)).main.outputs[0].op.attrs["val"].array().tobytes() == values.tobytes()


CONTROL_FLOW = program(
    "tensor<fp32, [2]> x, tensor<int32, [1]> n",
    """
    int32 zero = const()[val = int32(0)];
    int32 limit = squeeze(x = n);
    list<tensor<fp32, [2]>, ?> empty = make_list(dtype = string("fp32"), elem_shape = int32(2), init_length = limit);
    int32 count, list<tensor<fp32, [2]>, ?> all = while_loop(loop_vars = (zero, empty))[name = string("loop")]
        (int32 i, list<tensor<fp32, [2]>, ?> items) {
            bool more = less(x = i, y = limit);
        } -> (more)
        (int32 j, list<tensor<fp32, [2]>, ?> before) {
            int32 next = add(x = j, y = int32(1));
            list<tensor<fp32, [2]>, ?> after = list_write(index = j, ls = before, value = x);
        } -> (next, after);
    bool some = greater(x = count, y = int32(1));
    tensor<fp32, [2]> y = cond(pred = some)
        () { tensor<fp32, [2]> first = list_read(index = zero, ls = all); } -> (first)
        () { } -> (x);
    """,
)


def test_control_flow_and_lists(tmp_path):
    module = read(CONTROL_FLOW)
    loop = next(op for op in module.main.body if op.name == "mil.while_loop")
    assert [[op.name for op in block] for block in loop.regions] == [
        ["mil.less", "mil.yield"],
        ["mil.add", "mil.list_write", "mil.yield"],
    ]
    assert (loop.attrs[form.OP_NAME], str(loop.location)) == ("loop", "model.mil:8:5")
    assert structure(read(coreml.write_text(module))) == structure(module)
    assert structure(irt.formats.loads(str(module))) == structure(module)
    main = judged(package(module, tmp_path / "m.mlpackage")).functions["main"]
    assert [len(op.blocks) for op in main.operations if op.blocks] == [2, 2]


def test_unknown_ops_and_attributes_are_kept():
    extra = 'tuple<int32, dict<string, list<fp32, ?>>>((1, {{"k", [0x1p-1]}}))'
    body = f'tensor<fp32, [2]> y = future_op(a = (x, x), b = int32(3))[hint = {extra}, name = string("y")];'
    text = coreml.write_text(irt.formats.loads(str(read(program(X, body)))))
    assert body in text


def test_state_may_name_a_variable_before_ios_18():
    module = read(program("tensor<fp32, [2]> state", "tensor<fp32, [2]> y = relu(x = state);", opset=16))
    assert "relu(x = state)" in coreml.write_text(module)


def test_missing_weights_keep_their_references(tmp_path):
    blob = 'tensor<fp32, [2]>(BLOBFILE(path = string("@model_path/weights/é w.bin"), offset = uint64({})))'.format
    body = (
        f"tensor<fp32, [2]> a = add(x = {blob(64)}, y = {blob(64)}); tensor<fp32, [2]> y = add(x = a, y = {blob(192)});"
    )
    module = read(program("", body), tmp_path)
    first, second, _ = module.main.body
    assert first.attrs["x"] is first.attrs["y"]
    assert first.attrs["x"].key != second.attrs["y"].key
    text = coreml.write_text(irt.formats.loads(str(module)), tmp_path, "out.bin")
    assert (text.count(blob(64)), text.count(blob(192)), list(tmp_path.iterdir())) == (2, 1, [])
    with pytest.raises(irt.errors.UnknownWeightError, match=r"weights/é w\.bin is missing.*--random-weights"):
        coreml.write_package(module, tmp_path)


def test_elided_weights_stay_distinct():
    module = read(program(X, "tensor<fp32, [2]> y = add(x = x, y = x);"))
    add = module.main.body.first
    add.set_operands([])
    add.attrs = {name: UnknownWeight(TensorType((2,), F32), name, "elided") for name in "xy"}
    attrs = read(coreml.write_text(module)).main.body.first.attrs
    assert not attrs["x"].known
    assert attrs["x"].key != attrs["y"].key


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tensor<fp32, [2]> y = relu(x = z);", "4:1: 'z' is not defined"),
        ("tensor<fp32, [2]> x = relu(x = x);", "4:1: 'x' is defined twice"),
        ("tensor<fp32, [2]> y = relu(x = x)", "5:1: expected ';', found '}'"),
        ("tensor<fp32, [2]> y = relu(x = x, x = x);", "4:35: 'x' is given twice"),
        ("tensor<fp31, [2]> y = relu(x = x);", "4:1: unknown element type 'fp31'"),
        ("tensor<fp32, [-2]> y = relu(x = x);", "4:1: expected a size or '?', found '-2'"),
        ("int8 y = const()[val = int8(128)];", "4:29: expected a value of type int8, found '128'"),
        ('string y = const()[val = string("a)];', "4:33: expected a value of type string"),
        ("tensor<int8, [2]> y = const()[val = tensor<int8, [2]>([1])];", "4:55: the values do not have the shape"),
        ("int8 y = const()[val = tensor<int8, [2, 1]>([[1, 2]])];", "do not have the shape"),
        ("int8 y = const()[val = tensor<int8, [99999999999, 99999999999]>([1])];", "at most 32 axes and 2"),
        ("int8 y = const()[val = int8(" + "[" * 100_000, "nesting is deeper than the limit of 64"),
        ("list<" * 100_000, "nesting is deeper than the limit of 64"),
        ("f() () {" * 100_000, "nesting is deeper than the limit of 64"),
        ("f(a = list<int8, 2>([1]));", "do not make up a list<int8, 2>"),
        ('f(a = fp16(BLOBFILE(path = string("@model_path/../w"), offset = uint64(64))));', "leaves the model's folder"),
        ('f(a = fp16(BLOBFILE(path = string("/w.bin"), offset = uint64(64))));', "leaves the model's folder"),
        ('f(a = fp16(BLOBFILE(path = string("@model_path//w"), offset = uint64(64))));', "leaves the model's folder"),
        ('f(a = fp16(BLOBFILE(path = string("@model_path/w"))));', "takes a string `path` and an integer `offset`"),
    ],
    ids=lambda value: value[:40],
)
def test_errors_say_where_and_why(body, message):
    with pytest.raises(InputError) as caught:
        read(program(X, body))
    assert str(caught.value).startswith("model.mil:")
    assert message in str(caught.value)


def test_every_truncation_is_an_input_error():
    for end in range(0, len(CONTROL_FLOW), 5):
        with pytest.raises(InputError):
            read(CONTROL_FLOW[:end])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (program("dict<string,fp64> x", "", "x", opset=17), "which a Core ML model cannot take"),
        (program("", "state<tensor<fp16,[2]>> y = identity(x=list<int64,1>([1]));", "y,y"), "is declared a"),
    ],
)
def test_inputs_that_fuzzing_found(text, message, tmp_path):
    with pytest.raises(irt.errors.Error, match=message):
        coreml.write_model(read(text), tmp_path)


class RandomProgram:
    """Programs of ops that the schema does not know, so that any type, literal and nesting may occur."""

    def __init__(self, seed):
        self.random, self.numpy, self.count = random.Random(seed), np.random.default_rng(seed), 0

    def type(self, dynamic=True):
        sizes = [0, 1, 2, 3, 7, *[DYNAMIC] * dynamic]
        shape = tuple(self.random.choices(sizes, k=self.random.randrange(4)))
        return TensorType(shape, self.random.choice(list(MIL_DTYPES.values())))

    def weight(self):
        shape, dtype = self.type(dynamic=False)
        if dtype.kind == "string":
            return ArrayWeight(self.numpy.choice(['"', "\\", "a b", "\n\t\x01", "é→", "", "//", "]"], shape), dtype)
        if dtype.is_float:
            return ArrayWeight(self.numpy.normal(size=shape) * 2.0 ** self.numpy.integers(-30, 4, shape), dtype)
        return ArrayWeight(self.numpy.integers(*dtype.limits, shape, dtype.numpy, endpoint=True), dtype)

    def named(self, values):
        for value in values:
            self.count += 1
            value.name = f"v{self.count}"
        return list(values)

    def block(self, types, outer, terminator, depth):
        block, choose = Block(types), self.random
        own = self.named(block.arguments)
        for _ in range(choose.randrange(1, 7)):
            weight, visible = self.weight(), own + outer
            arguments = {f"p{i}": choose.choices(visible, k=choose.randint(1, 3)) for i in range(choose.randrange(3))}
            if choose.random() < 0.4:
                op = form.create("const", {"val": weight}, [weight.type])
            else:
                inner = [[self.type()]] * choose.choice([0, 0, 1, 2]) * (depth < 2)
                blocks = [self.block(inputs, visible, "mil.yield", depth + 1) for inputs in inner]
                results = [self.type() for _ in range(choose.randrange(3))]
                op = form.create("novel", arguments | {"literal": weight}, results, blocks)
            own += self.named(block.insert(op).results)
        results = form.create("novel", {}, [TensorType((2,), F16), TensorType((DYNAMIC,), I32)])
        block.insert(results)
        block.insert(Op(terminator, self.named(results.results)))
        return block

    def module(self):
        module = Module("mil")
        for name in ["main", "other"][: self.random.randint(1, 2)]:
            function = module.add(Function.create(name, self.block([TensorType((3,), F32)], [], "func.return", 0)))
            function.op.attrs[form.OPSET] = 18
            function.name_inputs([value.name for value in function.inputs])
            function.name_outputs([value.name for value in function.outputs])
        return module


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_survive_printing(seed, tmp_path):
    module = RandomProgram(seed).module()
    assert structure(read(coreml.write_text(module))) == structure(module)
    # A package turns literals into constants, once.
    packaged = coreml.read_bundle(package(module, tmp_path / "a.mlpackage"))
    assert structure(coreml.read_bundle(package(packaged, tmp_path / "b.mlpackage"))) == structure(packaged)
    assert weight_keys(packaged) == weight_keys(module)
    assert structure(read(coreml.write_text(packaged, tmp_path, "w.bin"), tmp_path)) == structure(packaged)


def weight_keys(module):
    weights = (op.attrs.get("val") or op.attrs.get("literal") for op in module.body.walk())
    return {repr(plain(weight)) for weight in weights if weight}


def test_names_are_made_legal_and_outputs_keep_theirs():
    type = TensorType((2,), F32)
    body = Block([type, type])
    first = form.create("relu", {"x": body.arguments[0]}, [type])
    second = form.create("add", {"x": first.result, "y": body.arguments[1]}, [type])
    first.result.name = second.result.name = "twice"
    body.place([Op("func.return", [second.result, second.result, body.arguments[0]])])
    module = Module("mil")
    function = module.add(Function.create("jit f", body))
    function.name_inputs(["x['a']", "tensor"])
    function.name_outputs(["twice", "0", "same"])
    main = read(coreml.write_text(module)).main
    assert (main.name, main.input_names) == ("jit_f", ["x__a__", "var_tensor"])
    assert main.output_names == ["twice", "var_0", "same"]
    assert [value.op.name for value in main.outputs] == ["mil.add", "mil.identity", "mil.identity"]


def test_the_examples_in_the_docs_make_packages(tmp_path):
    page = (ROOT / "docs/coreml-formats.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```\w*\n((?:program\(|module ).*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(examples) == 2
    for index, example in enumerate(examples):
        main = judged(package(irt.formats.loads(example), tmp_path / f"{index}.mlpackage")).functions["main"]
        assert [value.name for value in main.outputs] == ["y"]
