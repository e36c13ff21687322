import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from irt.dialects import dialect_of
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError, UsageError
from irt.formats import dumps, load, loads, save
from irt.ir import (
    DTYPES,
    F32,
    I32,
    STRING,
    ArrayWeight,
    Block,
    FileLocation,
    Function,
    Module,
    Op,
    OpaqueType,
    StateType,
    Symbol,
    TensorType,
    TypedNumber,
    Verbatim,
    Weight,
    attribute_key,
)  # fmt: skip
from irt.ir.mapped import MappedWeight
from irt.mlir import bindings, export_module, import_module
from irt.mlir.native import is_native_pass, run_native

ADD = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""


def text(module):
    return dumps(module, "mlir").decode()


def weights(module):
    return [item for op in module.body.walk() for item in op.attrs.values() if isinstance(item, Weight)]


def returning(constants, dialect="stablehlo"):
    name = {"stablehlo": "stablehlo.constant", "linalg": "linalg_test.constant"}[dialect]
    values = [Op(name, (), [weight.type], {"value": weight}).result for weight in constants]
    body = Block()
    body.place([Op("func.return", values)])
    module = Module(dialect)
    module.add(Function.create("main", body))
    return module


def random_weight(dtype, size, seed=0):
    generator = np.random.default_rng(seed)
    if dtype.bits < 8:
        return ArrayWeight(generator.integers(dtype.limits[0], dtype.limits[1] + 1, (size, 1)), dtype)
    bits = generator.integers(0, 256, (size, dtype.numpy.itemsize), np.uint8)
    return ArrayWeight(bits.view(dtype.numpy), dtype)


def assert_same_bits(found, expected):
    assert [(w.type, w.array().tobytes()) for w in found] == [(w.type, w.array().tobytes()) for w in expected]


ROUTES = {
    "text": lambda module: loads(dumps(module, "mlir")),
    "bytecode": lambda module: loads(dumps(module, "mlirbc")),
    "iree": lambda module: import_module(export_module(module, bindings.iree())),
    "jaxlib": lambda module: import_module(export_module(module, bindings.jaxlib())),
    "native": lambda module: run_native(module, "symbol-dce"),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dialect", ["stablehlo", "linalg"])
def test_constants_of_every_type_keep_their_bits(route, dialect):
    foreign = {"!mil.string"} | ({"index", "ui1", "ui3", "ui6"} if dialect == "stablehlo" else set())
    dtypes = [dtype for name, dtype in DTYPES.items() if name not in foreign]
    constants = [random_weight(dtype, size) for dtype in dtypes for size in (0, 1, 7, 200, 1500)]
    assert_same_bits(weights(ROUTES[route](returning(constants, dialect))), constants)


def test_splats_cost_nothing_and_are_not_taken_for_stand_ins():
    splats = [ArrayWeight(np.broadcast_to(np.int16(n), (2000, 1))) for n in range(20)]
    constants = [*splats, random_weight(DTYPES["i16"], 2000, 1), random_weight(DTYPES["i16"], 2000, 2)]
    assert_same_bits(weights(ROUTES["bytecode"](returning(constants))), constants)
    (huge,) = weights(ROUTES["text"](returning([ArrayWeight(np.broadcast_to(np.float32(2), (10**6, 10**6)))])))
    assert huge.splat == 2


def test_artifacts_agree_with_jaxlib_both_ways(tmp_path):
    from jaxlib.mlir.dialects import stablehlo

    constants = [random_weight(F32, 300_000), random_weight(DTYPES["bf16"], 3000)]
    save(returning(constants), tmp_path / "a.mlirbc")
    context = bindings.new_context(bindings.jaxlib())
    theirs = stablehlo.deserialize_portable_artifact(context, (tmp_path / "a.mlirbc").read_bytes())
    assert_same_bits(weights(import_module(theirs)), constants)
    (tmp_path / "b.mlirbc").write_bytes(stablehlo.serialize_portable_artifact(theirs, "1.8.0"))
    read = weights(load(tmp_path / "b.mlirbc"))
    assert all(isinstance(weight, MappedWeight) for weight in read)
    assert_same_bits(read, constants)


def test_iree_loads_artifacts_with_top_k():
    top_k = "%0, %1 = chlo.top_k(%x, k = 2) : tensor<2xf32> -> (tensor<2xf32>, tensor<2xi32>)"
    artifact = dumps(loads(re.sub("%0 = .*", top_k, ADD)), "mlirbc")
    ir = bindings.iree()
    assert artifact.startswith(b"StableHLO", 5) and "chlo.top_k" in str(ir.Module.parse(artifact, ir.Context()))


def test_artifacts_need_no_iree(tmp_path):
    save(loads(ADD), tmp_path / "a.mlirbc")
    script = "import sys, irt.formats as f; f.dumps(f.load(sys.argv[1]), 'mlirbc'); sys.exit('iree' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.mlirbc"], check=True)


@pytest.mark.parametrize("route", ROUTES)
def test_attributes(route):
    attrs = {
        "t.plain": [True, -(2**63), -0.0, 0.1, 'é"\\\n\udcff', (), (1, -2), [], {"a b": Symbol("c d")}],
        "t.verbatim": [Verbatim("unit"), Verbatim("affine_map<(d0) -> (d0)>"), Verbatim("@a::@b")],
    }
    module = loads(ADD)
    module.attrs = attrs
    assert repr(ROUTES[route](module).attrs) == repr(attrs)


def test_resources_are_read():
    module = loads("""
        %0 = arith.constant dense_resource<w> : tensor<2xf32>
        {-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}""")
    assert weights(module)[0].array().tolist() == [1, 2]
    assert weights(ROUTES["text"](module))[0].array().tolist() == [1, 2]


@pytest.mark.parametrize("route", ROUTES)
def test_elided_constants_stay_unknown_and_distinct(route):
    module = loads("""func.func @main() -> tensor<2xf32> {
      %0 = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>
      %1 = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>
      %2 = stablehlo.subtract %0, %1 : tensor<2xf32>
      return %2 : tensor<2xf32>
    }""")
    module = run_native(ROUTES[route](module), "builtin.module(cse,iree-stablehlo-canonicalize,canonicalize)")
    first, second = weights(module)
    assert first.key != second.key and first.name != second.name
    assert text(module).count("dense_resource<__elided__>") == 2
    with pytest.raises(UnknownWeightError, match="elided"):
        first.array()


def test_native_passes():
    large = random_weight(F32, 2000)
    assert weights(run_native(returning([large, large]), "cse")) == [large]
    assert is_native_pass("cse") and not is_native_pass("no-such-pass")
    assert dialect_of(run_native(loads(ADD), "iree-stablehlo-input-transformation-pipeline")) == "linalg"
    with pytest.raises(UsageError, match="no-such-pass"):
        run_native(loads(ADD), "no-such-pass")


def test_mil_types_names_and_strings():
    body = Block([StateType(TensorType((2, -1), F32)), OpaqueType("!mil.list<f32>")])
    body.arguments[0].name = "cache"
    strings = [ArrayWeight(np.array(value)) for value in ('a"é', "", "0x12", [["a", "b, c"]])]
    for index, string in enumerate(strings):
        body.insert(Op("mil.const", (), [string.type], {"val": string})).result.name = f"s{index}"
    body.insert(Op("func.return", body.arguments))
    module = Module("mil")
    module.add(Function.create("main", body))
    read = import_module(bindings.iree().Module.parse(text(module), bindings.new_context(bindings.iree())))
    assert dialect_of(read) == "mil"
    assert [(v.type, v.name) for v in read.main.inputs] == [(v.type, v.name) for v in body.arguments]
    assert [op.result.name for op in read.ops() if op.results] == ["s0", "s1", "s2", "s3"]
    assert [w.array().tolist() for w in weights(read)] == [w.array().tolist() for w in strings]
    assert all(w.type.dtype is STRING for w in weights(read))
    assert not any("mil.names" in op.attrs for op in read.body.walk())


def test_unknown_ops_keep_properties_and_declarations_their_type():
    module = loads(
        'func.func private @f(i32) -> i32\n"my.op"() <{a = 1, s = ") {"}> ({ "my.end"() : () -> () }) {b} : () -> ()'
    )
    declaration, unknown = ROUTES["text"](module).body
    assert declaration.attrs["function_type"] == Verbatim("(i32) -> i32")
    assert unknown.attrs == {"a": 1, "s": ") {", "b": Verbatim("unit")}


def test_locations():
    whole = 'loc("jit(f)/add"(callsite("f.py":3:4 at "g.py":5:6)))'
    source = ADD.replace("%x: tensor<2xf32>", "%x: tensor<2xf32> loc(\"p['a']\")").replace(
        "%x : tensor<2xf32>", f"%x : tensor<2xf32> {whole}"
    )
    module = loads(source.replace("%0 : tensor<2xf32>", "%0 : tensor<2xf32> loc(unknown)"), "in.mlir", first_line=11)
    assert "loc(" not in text(module)
    for read in (module, loads(dumps(module, "mlirbc")), loads(dumps(module, "mlir", debug_info=True))):
        assert [str(op.location) for op in read.ops()] == ["f.py:3:4", "in.mlir:13:3"]
        assert str(read.main.body.first.location.handle) == whole
        assert read.main.input_names == ["p['a']"]


@pytest.mark.parametrize("format", ["mlir", "mlirbc"])
def test_invalid_output_is_blamed_on_its_op(format):
    module = loads(ADD)
    module.main.body.first.location = FileLocation("model.py", 7, 1)
    module.main.body.first.set_operands(module.main.inputs)
    with pytest.raises(Error, match=r"^model.py:7:1: .*stablehlo.add"):
        dumps(module, format)


SHARDED = """sdy.mesh @mesh = <["a"=2]>
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}]>}) -> tensor<4xf32> {
  %0 = sdy.sharding_constraint %x <@mesh, [{"a"}]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
SHARD_MAP = SHARDED.replace(
    'sdy.sharding_constraint %x <@mesh, [{"a"}]> : tensor<4xf32>',
    """sdy.manual_computation(%x) in_shardings=[<@mesh, [{"a"}]>] out_shardings=[<@mesh, [{"a"}]>] manual_axes={"a"}
    (%y: tensor<2xf32>) { %1 = stablehlo.abs %y : tensor<2xf32>
      sdy.return %1 : tensor<2xf32> } : (tensor<4xf32>) -> tensor<4xf32>""",
)


def test_shardings_survive():
    assert 'sdy.sharding_constraint %arg0 <@mesh, [{"a"}]>' in text(loads(SHARDED))
    for source, routes in {SHARDED: ["text", "bytecode", "native"], SHARD_MAP: ["text", "bytecode"]}.items():
        for route in routes:
            assert text(ROUTES[route](loads(source))) == text(loads(source))
    with pytest.raises(Error, match="shard_map"):
        run_native(loads(SHARD_MAP), "cse")


def function(body):
    return f"func.func @main(%x: tensor<2x3xf32>, %s: tensor<f32>, %p: tensor<1x3x2xf32>) {{\n{body}\nreturn\n}}"


OLD = {
    '%0 = "stablehlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>} : (tensor<2x3xf32>) -> tensor<3x2xf32>': "dims = [1, 0]",  # noqa: E501
    '%0 = "stablehlo.broadcast_in_dim"(%s) {\nbroadcast_dimensions = dense<> : tensor<0xi64>} : (tensor<f32>) -> tensor<3xf32>': "dims = []",  # noqa: E501
    """%0 = "stablehlo.reduce_window"(%x, %s) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
       stablehlo.return %a : tensor<f32>
    }) {padding = dense<0> : tensor<2x2xi64>, window_dimensions = dense<2> : tensor<2xi64>}
    : (tensor<2x3xf32>, tensor<f32>) -> tensor<1x2xf32>""": "window_dimensions = array<i64: 2, 2>",
    "%0 = tensor.expand_shape %x [[0, 1], [2]] : tensor<2x3xf32> into tensor<1x2x3xf32>": "output_shape [1, 2, 3]",
    """%0 = tensor.pack %x inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<2x3xf32> -> tensor<1x3x2xf32>
    %w = tensor.empty() : tensor<1x2x2xf32>
    %1 = linalg.conv_1d_nwc_wcf {strides = dense<1> : tensor<1xi64>} ins(%p, %w : tensor<1x3x2xf32>, tensor<1x2x2xf32>)
      outs(%p : tensor<1x3x2xf32>) -> tensor<1x3x2xf32>""": "strides = dense<1>",
    '%0 = stablehlo.constant opaque<"elided_large_const", "0xDEADBEEF"> : tensor<9xf32>': "__elided__",
    "%0 = linalg.init_tensor [2] : tensor<2xf32>": "tensor.empty()",
    "%0 = arith.maxf %s, %s : tensor<f32>": "arith.maximumf",
}


@pytest.mark.parametrize("old", OLD, ids=OLD.values())
def test_old_spellings(old):
    module = loads(function(old))
    assert OLD[old] in text(module)
    assert len(module.notes) == 1 and "respelt" in module.notes[0]


def test_the_last_dump_is_read():
    banner = "// -----// IR Dump After CSE (cse) //----- //\n"
    module = loads(banner + ADD + banner + ADD.replace("add", "multiply"), "log")
    assert next((op.name, str(op.location)) for op in module.ops()) == ("stablehlo.multiply", "log:8:8")
    assert module.notes == ["log: read the last of 2 IR dumps, at line 6"]


def test_branches():
    source = "func.func @main(%c: i1) {\ncf.cond_br %c, ^a, ^b\n^a: cf.br ^b\n^b: return\n}"
    assert "cf.br" not in text(loads(source)) and "branches" in loads(source).notes[0]
    with pytest.raises(UnsupportedError, match=r":1:1: a region has several blocks"):
        loads('"my.op"() ({ "my.br"()[^a] : () -> ()\n^a: "my.end"() : () -> () }) : () -> ()')


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (ADD.replace("%x, %x", "%x, %y"), r"in:2:26: use of undeclared SSA value"),
        (ADD.replace("add", "plus"), r"in:2:8: .*stablehlo.plus"),
        (ADD.replace("return %0 : tensor<2xf32>", 'return loc("else.py":9:9)'), r"in:3:3: 'func.return' op has 0"),
        ("\nmodule attributes {a.b = " + "[" * 100_000, r"in:2:1: brackets are nested more than 200 deep"),
        ('module attributes {a.b = "]]\\"]" // ]]\n, a.c = ' + "[" * 200, r"in:2:1: brackets are nested"),
        (
            "%0 = arith.constant dense_resource<w> : tensor<2xf32>\n"
            '{-# dialect_resources: {builtin: {w: "0x0400000000"}} #-}',
            r"in:1:6: the resource 'w' has 1 bytes",
        ),
        (b'"func.caf\xe9"() : () -> ()', "in: a name is not UTF-8"),
        ('\n"mil.relu"() <{a = 1}> : () -> ()', "in:2:1: a mil op has no properties"),
    ],
    ids=range(8),
)
def test_bad_text(source, message):
    with pytest.raises(InputError, match=f"^{message}"):
        loads(source, "in")


def test_brackets_in_strings_and_comments_do_not_nest():
    assert loads(f'// {"(" * 300}\nmodule attributes {{a.b = "{"[" * 300}"}} {{}}').attrs == {"a.b": "[" * 300}


@pytest.mark.parametrize("dialect", ["stablehlo", "linalg"])
def test_truncated_bytecode(dialect, capfd):
    whole = dumps(returning([random_weight(F32, 2000)], dialect), "mlirbc")
    for size in (*range(4, 60), *range(60, len(whole), 499), len(whole) - 1):
        with pytest.raises(InputError, match=r"^in: "):
            loads(whole[:size], "in")
    assert capfd.readouterr() == ("", "")


def test_two_threads():
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: text(ROUTES["bytecode"](loads(ADD))), range(8))) == {text(loads(ADD))}


def test_corpus_round_trips(corpus):
    paths = [path for folder in ("stablehlo", "linalg") for path in (corpus / folder).glob("*.mlir*")]
    assert paths
    for path in paths:
        source = path.read_bytes()
        module = load(path)
        assert module.dialect == path.parent.name
        written = dumps(module, "mlir")
        if len(source) < 700_000:
            assert dumps(loads(written), "mlir") == written, path
        else:
            ir = bindings.iree()
            ir.Module.parse(written, ir.Context())  # As iree-opt would, with no unknown dialect allowed.
        if path.suffix == ".mlir":
            for kept in (rb"__elided__", rb"mhlo\.sharding", rb"tf\.aliasing_output", rb"iree\.abi"):
                assert len(re.findall(kept, written)) == len(re.findall(kept, source)), (path, kept)
        unknown = source.count(b"__elided__") + source.count(b".parameter.named<")
        assert sum(not weight.known for weight in weights(module)) == unknown, path


@pytest.mark.parametrize("op", ["stablehlo.reverse %c, dims = [0]", "arith.addi %x, %c", "arith.muli %c, %c"])
def test_stand_ins_are_never_folded(op):
    values = np.arange(2000, dtype=np.int32)
    source = f"""func.func @main(%x: tensor<2000xi32>) -> tensor<2000xi32> {{
      %c = stablehlo.constant dense<"0x{values.tobytes().hex()}"> : tensor<2000xi32>
      %0 = {op} : tensor<2000xi32>
      return %0 : tensor<2000xi32>
    }}"""
    from jaxlib.mlir.dialects import stablehlo

    context = bindings.new_context(bindings.jaxlib())
    artifact = stablehlo.serialize_portable_artifact(bindings.jaxlib().Module.parse(source, context), "1.15.0", True)
    expected = text(import_module(stablehlo.deserialize_portable_artifact(context, artifact)))
    assert text(loads(artifact)) == expected
    assert text(ROUTES["bytecode"](loads(source))) == expected


def test_numbers_of_any_type_are_python_numbers_that_keep_their_type():
    module = loads("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %y = stablehlo.custom_call @mine(%x)
            {eps = 1.0e-3 : f32, mhlo.backend_config = {count = -3 : i8, low = 0xFF80 : bf16}}
            : (tensor<f32>) -> tensor<f32>
        return %y : tensor<f32>
    }""")
    attrs = module.main.body.first.attrs
    assert (attrs["eps"], attrs["mhlo.backend_config"]) == (0.001, {"count": -3, "low": -np.inf})
    attrs["twice"] = TypedNumber.of(2 * attrs["eps"], F32)
    for spelt in ("eps = 1.000000e-03 : f32", "-3 : i8", "0xFF80 : bf16", "twice = 2.000000e-03 : f32"):
        assert spelt in str(module)
    assert len({attribute_key(item) for item in (1, TypedNumber.of(1, I32), TypedNumber.of(1, F32))}) == 3
