"""linalg read as the vocabulary: NumPy must compute of the view what IREE does of the file."""

from collections import Counter

import numpy as np
import pytest

import irt
from irt import dialects, formats, manager, targets
from irt.ir import DYNAMIC

ALIASES = """
#all = affine_map<(a, b) -> (a, b)>
#row = affine_map<(a, b) -> (a)>
!m = tensor<4x6xf32>
!v = tensor<4xf32>
!n = tensor<4x6xi8>
!i = tensor<4xi32>
!image = tensor<1x6x6x4xf32>
"""
TYPES = {"m": "!m", "v": "!v", "n": "!n", "i": "!i", "image": "!image"}
PROLOGUE = """
  %zero = arith.constant 0.0 : f32
  %low = arith.constant 0xFF800000 : f32
  %e = tensor.empty() : !m
"""


def generic(maps, kinds, ins, outs, body):
    """A generic, with `maps` such as "ab: ab, b, ab", whose body reads %a, %b, ... and yields %r."""
    loops, _, results = maps.partition(": ")
    spelt = [f"affine_map<({', '.join(loops)}) -> ({result})>" for result in results.split("; ")]
    iterators = ", ".join({"p": '"parallel"', "r": '"reduction"'}[kind] for kind in kinds)
    ins = f"ins({ins})" if ins else ""
    return (
        f"linalg.generic {{indexing_maps = [{', '.join(spelt)}], iterator_types = [{iterators}]}} {ins} outs({outs}) "
        f"{{ ^bb0{body} }} -> {outs.partition(': ')[2]}"
    )


def filled(value, type):
    return f"%z = arith.constant dense<{value}> : {type}\n"


def window(name, kernel, result, attrs="", start="0.0"):
    size = np.prod([int(size) for size in kernel.split("x")])
    groups = list(range(kernel.count("x") + 1))
    return (
        f"""%flat = tensor.collapse_shape %image [[0, 1, 2, 3]] : !image into tensor<144xf32>
        %some = tensor.extract_slice %flat[3][{size}][1] : tensor<144xf32> to tensor<{size}xf32>
        %k = tensor.expand_shape %some [{groups}] output_shape [{kernel.replace("x", ", ")}]
          : tensor<{size}xf32> into tensor<{kernel}xf32>
        {filled(start, f"tensor<{result}xf32>")}
        %r = linalg.{name} {attrs} ins(%image, %k : !image, tensor<{kernel}xf32>)
          outs(%z : tensor<{result}xf32>) -> tensor<{result}xf32>""",
        f"tensor<{result}xf32>",
    )


def torch_scan(step):
    return (
        f"""{filled(0.0, "!v")} %out = arith.{step} %m, %m : !m
        %r, %last = tm_tensor.scan dimension(1) inclusive(true) ins(%m : !m) outs(%out, %z : !m, !v) {{
          ^bb0(%a: f32, %b: f32): %c = arith.{step} %a, %b : f32  tm_tensor.yield %c : f32
        }} -> !m, !v""",
        "!m",
    )


STRIDED = "{strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}"
MULTIPLY_ADD = (
    "(%a: f32, %b: f32, %c: f32): %p = arith.mulf %a, %b : f32 %s = arith.addf %c, %p : f32 linalg.yield %s : f32"
)

# Each case gives %r from the arguments in TYPES, and names the vocabulary op that it must be read as.
CASES = {
    "permuted, strided and reversed maps": (
        "flip",
        "%r = "
        + generic(
            "ab: b, a + 2; -a + 3; 1, a + 1; a, b",
            "pp",
            "%m, %v, %m : !m, !v, !m",
            "%o : tensor<4x4xf32>",
            """(%a: f32, %b: f32, %c: f32, %d: f32): %p = arith.maxnumf %a, %b : f32
            %q = math.fma %p, %c, %zero : f32 %u = arith.cmpf ugt, %q, %b : f32
            %s = arith.select %u, %q, %a : f32 linalg.yield %s : f32""",
        ),
        "tensor<4x4xf32>",
    ),
    "signed and unsigned": (
        "divide",
        "%r = "
        + generic(
            "ab: a, b; a, b",
            "pp",
            "%n : !n",
            "%e : !m",
            """(%a: i8, %o0: f32): %k = arith.constant -100 : i8 %u = arith.divui %k, %a : i8
            %c = arith.cmpi ult, %a, %k : i8 %w = arith.extsi %c : i1 to i8 %t = arith.trunci %a : i8 to i1
            %x = arith.extui %t : i1 to i8 %y = arith.maxui %a, %u : i8 %d = arith.ceildivsi %k, %a : i8
            %s0 = arith.addi %w, %x : i8 %s1 = arith.addi %s0, %y : i8 %s2 = arith.addi %s1, %d : i8
            %f = arith.uitofp %s2 : i8 to f32 linalg.yield %f : f32""",
        ),
        "!m",
    ),
    "reduction onto a start": (
        "reduce_max",
        "%r = linalg.reduce { arith.maximumf } ins(%m : !m) outs(%v : !v) dimensions = [1]",
        "!v",
    ),
    "argmax": (
        "argmax",
        filled("0xFF800000", "!v")
        + "%first = arith.constant dense<0> : !i\n%best, %r = "
        + generic(
            "ab: a, b; a; a",
            "pr",
            "%m : !m",
            "%z, %first : !v, !i",
            """(%a: f32, %b: f32, %c: i32): %at = linalg.index 1 : index %j = arith.index_cast %at : index to i32
            %most = arith.maximumf %a, %b : f32 %more = arith.cmpf ogt, %a, %b : f32
            %s = arith.select %more, %j, %c : i32 linalg.yield %most, %s : f32, i32""",
        ).replace("-> !v, !i", "-> (!v, !i)"),
        "!i",
    ),
    "contraction as a generic": (
        "matmul",
        filled(1.0, "tensor<6x6xf32>")
        + "%r = "
        + generic("kab: k, a; k, b; b, a", "rpp", "%m, %m : !m, !m", "%z : tensor<6x6xf32>", MULTIPLY_ADD),
        "tensor<6x6xf32>",
    ),
    "vecmat that widens": (
        "einsum",
        filled(0.0, "tensor<6xf32>")
        + "%r = linalg.vecmat ins(%v, %n : !v, !n) outs(%z : tensor<6xf32>) -> tensor<6xf32>",
        "tensor<6xf32>",
    ),
    "conv": ("conv", *window("conv_2d_nhwc_fhwc", "3x2x2x4", "1x2x4x3", STRIDED, start="1.0")),
    "depthwise conv": ("conv", *window("depthwise_conv_2d_nhwc_hwcm", "2x2x4x2", "1x5x5x4x2")),
    "pooling": ("reduce_window", *window("pooling_nchw_max", "2x2", "1x6x3x2", STRIDED, start="0xFF800000")),
    "gather along an axis": (
        "gather_along_axis",
        "%r = "
        + generic(
            "a: a; a",
            "p",
            "%i : !i",
            "%v : !v",
            """(%a: i32, %b: f32): %row = linalg.index 0 : index %j = arith.index_cast %a : i32 to index
            %x = tensor.extract %m[%row, %j] : !m linalg.yield %x : f32""",
        ),
        "!v",
    ),
    "gather at two positions": (
        "gather_nd",
        "%r = "
        + generic(
            "ab: a; b; a, b",
            "pp",
            "%i, %i : !i, !i",
            "%o : tensor<4x4xf32>",
            """(%a: i32, %b: i32, %c: f32): %j = arith.index_cast %a : i32 to index %c0 = arith.constant 0 : index
            %l = arith.index_cast %b : i32 to index %last = linalg.index 1 : index
            %x = tensor.extract %image[%c0, %j, %l, %last] : !image linalg.yield %x : f32""",
        ),
        "tensor<4x4xf32>",
    ),
    "slices at an offset that is computed": (
        "dynamic_slice",
        """%c1 = arith.constant 1 : index
        %j = tensor.extract %i[%c1] : !i
        %at = arith.index_cast %j : i32 to index
        %part = tensor.extract_slice %m[%at, 1][1, 3][1, 2] : !m to tensor<3xf32>
        %wide = tensor.pad %part low[1] high[0] { ^bb0(%p: index): tensor.yield %zero : f32 } : tensor<3xf32> to !v
        %r = tensor.insert_slice %wide into %m[0, %at][4, 1][1, 1] : !v into !m""",
        "!m",
    ),
    "packed matmul": (
        "matmul",
        f"""%ea = tensor.empty() : tensor<2x3x2x2xf32>
        %eb = tensor.empty() : tensor<2x3x3x2xf32>
        %a = linalg.pack %m inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %ea : !m -> tensor<2x3x2x2xf32>
        %b = linalg.pack %m padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [3, 2] into %eb
          : !m -> tensor<2x3x3x2xf32>
        {filled(0.0, "tensor<2x2x2x3xf32>")}
        %c = linalg.mmt4d ins(%a, %b : tensor<2x3x2x2xf32>, tensor<2x3x3x2xf32>) outs(%z : tensor<2x2x2x3xf32>)
          -> tensor<2x2x2x3xf32>
        %r = linalg.unpack %c outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 3] into %o
          : tensor<2x2x2x3xf32> -> tensor<4x4xf32>""",
        "tensor<4x4xf32>",
    ),
    "torch's cumsum": ("cumsum", *torch_scan("addf")),
    "torch's cumprod": ("reduce_window", *torch_scan("mulf")),
    "torch's sort": (
        "argsort",
        """%keys = arith.negf %v : !v  %squares = arith.muli %i, %i : !i
        %sorted, %r = tm_tensor.sort dimension(0) outs(%keys, %squares : !v, !i) {
          ^bb0(%a: f32, %b: f32, %c: i32, %d: i32): %first = arith.cmpf oge, %a, %b : f32  tm_tensor.yield %first : i1
        } -> !v, !i""",
        "!i",
    ),
    "torch's scatter": (
        "scatter_nd",
        """%at = tensor.expand_shape %i [[0, 1]] output_shape [4, 1] : !i into tensor<4x1xi32>
        %twice = arith.addf %v, %v : !v
        %r = tm_tensor.scatter <{dimension_map = array<i64: 0>}> unique_indices(false)
            ins(%v, %at : !v, tensor<4x1xi32>) outs(%twice : !v) {
          ^bb0(%a: f32, %b: f32): %sum = arith.addf %a, %b : f32  tm_tensor.yield %sum : f32
        } -> !v""",
        "!v",
    ),
    "torch's attention": (
        "attention",
        """%q = tensor.collapse_shape %image [[0, 1], [2], [3]] : tensor<1x6x6x4xf32> into tensor<6x6x4xf32>
        %z = tensor.empty() : tensor<6x6x4xf32>
        %r = tm_tensor.attention ins(%q, %q, %q : tensor<6x6x4xf32>, tensor<6x6x4xf32>, tensor<6x6x4xf32>)
          outs(%z : tensor<6x6x4xf32>) -> tensor<6x6x4xf32>""",
        "tensor<6x6x4xf32>",
    ),
    "loop and branch": (
        "while_loop",
        """%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c3 = arith.constant 3 : index
        %r = scf.for %j = %c0 to %c3 step %c1 iter_args(%y = %v) -> !v {
          %odd = arith.cmpi eq, %j, %c1 : index
          %next = scf.if %odd -> !v { scf.yield %y : !v } else { %p = arith.mulf %y, %v : !v  scf.yield %p : !v }
          scf.yield %next : !v
        }""",
        "!v",
    ),
}
ARGUMENTS = ", ".join(f"%{name}: {type}" for name, type in TYPES.items())


def function(name, text, type):
    body = f"{PROLOGUE} %o = tensor.empty() : tensor<4x4xf32>\n{text}\n return %r : {type}"
    return f"func.func {name}({ARGUMENTS}) -> {type} {{{body}}}\n"


def read(text):
    return formats.loads((ALIASES + text).encode())


def names(module):
    return Counter(op.name for op in module.ops())


@pytest.fixture(scope="module")
def inputs():
    random = np.random.default_rng(0)
    m, v, image = (random.standard_normal(shape).astype(np.float32) for shape in ((4, 6), (4,), (1, 6, 6, 4)))
    arrays = m, v, (random.integers(-128, 127, (4, 6)) | 1).astype(np.int8), np.int32([3, 2, 0, 1]), image
    return {f"arg{i}": array for i, array in enumerate(arrays)}


@pytest.fixture(scope="module")
def on_iree(inputs):
    """What IREE gives for each case. They are compiled together."""
    types = [type for _, _, type in CASES.values()]
    signature = f"({', '.join('%' + name for name in TYPES)}) : ({', '.join(TYPES.values())})"
    calls = "\n".join(f"%r{i} = call @case{i}{signature} -> {type}" for i, type in enumerate(types))
    results = f"{', '.join(f'%r{i}' for i in range(len(types)))} : {', '.join(types)}"
    text = f"func.func @main({ARGUMENTS}) -> ({', '.join(types)}) {{ {calls}\n return {results} }}\n"
    text += "".join(function(f"private @case{i}", *case[1:]) for i, case in enumerate(CASES.values()))
    return dict(zip(CASES, targets.run(read(text), inputs, "iree").values(), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_view_computes_what_iree_does(case, inputs, on_iree):
    expected, *text = CASES[case]
    module = read(function("@main", *text))
    rebuilt = module.copy()
    dialects.view(rebuilt)
    rebuilt = formats.loads(formats.dumps(rebuilt, "mlir"))
    dialects.expand(module)
    assert expected in names(module)
    for each in (module, rebuilt):
        (actual,) = targets.run(each, inputs, "numpy").values()
        np.testing.assert_allclose(actual, on_iree[case], rtol=1e-5, atol=1e-5, strict=True)


def left_unviewed(text, type):
    module = read(function("@main", text, type))
    dialects.view(module)
    return {name for name in names(module) if name.startswith("linalg.")}


def test_layouts_and_annotations_stay():
    assert left_unviewed(*CASES["packed matmul"][1:]) == {"linalg.pack", "linalg.mmt4d", "linalg.unpack"}
    _, text, type = CASES["contraction as a generic"]
    assert left_unviewed(text, type) == set()
    assert left_unviewed(text.replace("{indexing_maps", "{lowering_config = 1, indexing_maps"), type) == {
        "linalg.generic"
    }


def test_argmax_that_passes_over_nan_stays():
    assert left_unviewed(*CASES["argmax"][1:]) == {"linalg.generic"}


@pytest.mark.parametrize(("limit", "viewed"), [(6, True), (5, False)])
def test_assertions_survive_until_the_module_leaves(limit, viewed):
    _, text, type = CASES["gather along an axis"]
    check = f"""%n6 = arith.constant {limit} : index %ok = arith.cmpi slt, %j, %n6 : index cf.assert %ok, "too far" """
    module = read(function("@main", text.replace("%x = tensor", check + "%x = tensor"), type))
    dialects.view(module)
    assert ("gather_along_axis" in names(module)) == viewed
    assert "cf.assert" in str(module)
    assert "stablehlo.gather" in str(manager.written(module, "stablehlo"))


GLOBALS = """
util.global private @tied = dense<[1.0, 2.0, 3.0, 4.0]> : !v
util.global private @outside = #flow.parameter.named<"model"::"bias"> : !v
util.global private mutable @state = dense<1.0> : !v
util.func public @main(%view: !hal.buffer_view) -> !hal.buffer_view attributes {iree.abi.stub} {
  %size = hal.buffer_view.dim<%view : !hal.buffer_view>[0] : index
  %x = hal.tensor.import %view "x" : !hal.buffer_view -> tensor<?xf32>{%size}
  %0 = tensor.cast %x : tensor<?xf32> to !v
  %a = util.global.load @tied : !v
  %b = util.global.load @tied : !v
  %c = util.global.load @SECOND : !v
  %1 = arith.mulf %0, %a : !v
  %2 = arith.addf %1, %b : !v
  %3 = arith.addf %2, %c : !v
  %y = hal.tensor.export %3 "y" : !v -> !hal.buffer_view
  util.return %y : !hal.buffer_view
}"""


@pytest.mark.parametrize(
    ("second", "kept"), [("outside", '#flow.parameter.named<"model"::"bias">'), ("state", "mutable")]
)
def test_only_globals_that_the_file_fixes_become_constants(second, kept):
    module = read(GLOBALS.replace("SECOND", second))
    dialects.view(module)
    text = str(module)
    assert (text.count("util.global.load"), text.count("2.000000e+00"), kept in text) == (1, 1, True)


def test_leaving_gives_a_plain_interface():
    main = manager.written(read(GLOBALS.replace("SECOND", "outside")), "stablehlo").main
    assert (main.op.name, main.input_names, main.output_names) == ("func.func", ["x"], ["y"])
    assert (main.inputs[0].shape, main.outputs[0].shape) == ((DYNAMIC,), (4,))


@pytest.mark.parametrize(
    "name",
    ["gpt2_iree_dump", "lenet_linalg", "resnet_linalg", "torchmlir_minilm", "torchmlir_resnet50", "turbine_minilm"],
)
def test_real_files_are_rebuilt_no_larger_and_convert(corpus, name):
    module = formats.load(corpus / "linalg" / f"{name}.mlir")
    before = names(module)
    dialects.view(module)
    after = names(formats.loads(formats.dumps(module, "mlir")))
    for kinds in (["tensor.expand_shape", "tensor.collapse_shape"], ["linalg.generic", "linalg.broadcast"]):
        assert sum(after[kind] for kind in kinds) <= sum(before[kind] for kind in kinds)
    assert all(op.startswith(("stablehlo.", "chlo.", "func.")) for op in names(manager.written(module, "stablehlo")))


def test_a_size_that_only_an_empty_tensor_tells_is_known_once_the_inputs_are_fixed():
    """The sum may broadcast, so linalg counts along a `tensor.empty` that is as long as the longer operand."""
    module = irt.optimize(irt.loads("main(x: <[n]xf32>, y: <[m]xf32>):\n  return x + y"), "convert{to=linalg}")
    (total,) = irt.run(module, {"x": np.float32([1, 2]), "y": np.float32([10])}, "numpy").values()
    assert total.tolist() == [11, 12]


FLEXIBLE = """main(x: <[n]xf32>, image: <1x[m]x1xf32>, at: <1x1xi32>):
  turns, doubled = while_loop(0, x)
    condition(i, y):
      return i < 3
    body(i, y):
      return i + 1, y + y
  sums = conv(image, full((2, 1, 1), 1, f32), layout=channels_last(3))
  return argsort(x, axis=0), sums, scatter_nd(doubled, at, [9]), gather(x, argsort(-x, axis=0))"""


@pytest.mark.parametrize("pipeline", [None, "", "cleanup", "convert{to=stablehlo}"])
def test_fixed_shapes_reach_empty_tensors_loops_and_sorts(pipeline):
    module = irt.loads(str(irt.optimize(irt.loads(FLEXIBLE, "m.irt"), "convert{to=linalg}")))
    inputs = {"x": np.float32([3, 1, 2]), "image": np.float32([[[1], [2], [4], [8]]]), "at": np.int32([[1]])}
    if pipeline is not None:
        text = str(irt.optimize(module, pipeline, input_shapes={name: x.shape for name, x in inputs.items()}))
        assert "?" not in text
        module = irt.loads(text)
    results = [result.ravel().tolist() for result in irt.run(module, inputs, "numpy").values()]
    assert results == [[1, 2, 0], [3, 6, 12], [24, 9, 16], [3, 2, 1]]


def test_an_empty_tensor_may_hide_a_size_that_is_known():
    module = irt.loads("""func.func @main() -> tensor<?xindex> {
      %three = arith.constant 3 : index
      %empty = tensor.empty(%three) : tensor<?xindex>
      %counts = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%empty : tensor<?xindex>) {
      ^bb0(%old: index):
        %i = linalg.index 0 : index
        linalg.yield %i : index
      } -> tensor<?xindex>
      return %counts : tensor<?xindex>
    }""")
    irt.dialects.view(module)
    assert irt.run(module, {}, "numpy")["output0"].tolist() == [0, 1, 2]
