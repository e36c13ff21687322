"""Small files that stand for something vast, and files of arrays that cannot be read."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import irt
from irt.formats import dumps, loads
from irt.formats.arrays import read_arrays
from irt.ir.mapped import MappedWeight
from irt.mlir.bindings import iree, new_context

VAST = "4294967296x4294967296xf32"


def module_with(attribute):
    return f"module attributes {{x.a = {attribute}}} {{\n  func.func @main() {{ return }}\n}}"


def chain(sign, first, step, count, joined="\n"):
    """Aliases of which each is made of the one before, and a module that uses the last."""
    values = [first, *(step.replace("_", f"{sign}a{i}") for i in range(count))]
    return joined.join([*(f"{sign}a{i} = {value}" for i, value in enumerate(values)), module_with(f"{sign}a{count}")])


TOO_LARGE = {
    "splat": f"func.func @main() {{\n  %0 = stablehlo.constant dense<1.0> : tensor<{VAST}>\n  return\n}}",
    "result": f"func.func @main() {{\n  %0 = stablehlo.iota dim = 0 : tensor<{VAST}>\n  return\n}}",
    "empty": f"\nfunc.func @main(%x: tensor<0x{VAST}>) {{ return }}",
    "axes": f"\nfunc.func @main(%x: tensor<{'1x' * 70}f32>) {{ return }}",
    "listed": f"\nmain(x: <{VAST}>):\n  return x",
    "inferred": "main(x: <4294967296x1xf32>):\n  return x * transpose(x, (1, 0))",
    "mil": "program(1.3) {\n func main<ios18>(tensor<fp32, [4294967296, 4294967296]> x) {} -> (x); }",
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_vast_tensor_is_refused_at_its_line(case):
    with pytest.raises(irt.InputError, match=r"^in:2.*at most 32 axes and 2\^48 elements"):
        loads(TOO_LARGE[case], "in")


def test_a_vast_input_shape_is_refused():
    with pytest.raises(irt.Error, match=r"2\^48 elements"):
        irt.optimize(loads("main(x: <[n]x[m]xf32>):\n  return x"), input_shapes={"x": (2**32, 2**32)})


@pytest.mark.parametrize("piece", ["-", "- ", "d1 + d0 * 2 - ", "d0 mod 3 + ", "d0 floordiv 2 - "])
def test_a_long_affine_expression_is_refused(piece):
    def with_pieces(count):
        return "\n" + module_with(f"affine_map<(d0, d1) -> ({piece * count}d0, {piece * count}d1)>")

    assert b"affine_map" in dumps(loads(with_pieces(300)))
    with pytest.raises(irt.InputError, match=r"^in:2:1: an expression has more than 1,000 operators"):
        loads(with_pieces(200_000), "in")


def test_line_ends_hide_no_operators_and_numbers_and_comments_have_none():
    with pytest.raises(irt.InputError, match=r"^in:100[01]:1: an expression"):
        loads(module_with("affine_map<(d0) -> (" + "- // ,\n" * 200_000 + "d0)>"), "in")
    numbers = f"dense<[{', '.join(['-1.0e-3'] * 2000)}]> : tensor<2000xf32>"
    assert len(loads(f"// {'-' * 2000}\n" + module_with(f'[{numbers}, "{"-" * 2000}"]')).attrs["x.a"]) == 2


def test_a_long_expression_in_a_listing_is_refused():
    with pytest.raises(irt.InputError, match=r"^in:2:3: this expression is nested too deeply"):
        loads(f"main(x: <2xf32>):\n  return {'-' * 200_000}x", "in")


DOUBLING = {
    "arrays": ("#", "1", "[_, _]"),
    "dictionaries": ("#", "1", '{a = _, "]" = "//",\n b = _}'),
    "types": ("!", "f32", "tuple<_, _>"),
    "functions": ("!", "f32", "(_) -> _"),
    "locations": ("#", 'loc("a")', "loc(callsite(_ at _))"),
}


@pytest.mark.parametrize("joined", ["\n", " "])
@pytest.mark.parametrize("case", DOUBLING)
def test_aliases_that_double_are_refused(case, joined):
    assert "x.a" in loads(chain(*DOUBLING[case], 6, joined)).attrs
    with pytest.raises(irt.InputError, match=r"^in:\d+:1: spelt out, the alias .a\d+ is more than 100 times"):
        loads(chain(*DOUBLING[case], 40, joined), "in")


@pytest.mark.parametrize(("first", "step", "fits"), [("1", "[_]", 199), ('loc("a")', "loc(callsite(#a0 at _))", 999)])
def test_aliases_count_towards_nesting(first, step, fits):
    assert dumps(loads(chain("#", first, step, fits)))
    with pytest.raises(irt.InputError, match=r"^in:\d+:1: spelt out, the alias #a\d+ is nested more than"):
        loads(chain("#", first, step, 5000), "in")


def test_bytecode_of_attributes_that_double_is_refused(tmp_path):
    with open(path := tmp_path / "in.mlirbc", "wb") as file:
        parsed = iree().Module.parse(chain(*DOUBLING["arrays"], 40), new_context(iree()))
        parsed.operation.write_bytecode(file)
    script = "import sys; from irt.tools import opt; sys.exit(opt.main())"
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "an attribute in it is vast" in done.stderr


@pytest.mark.parametrize(
    "formula",
    [
        "iota((16000, 16000), 0, f32) @ iota((16000, 16000), 1, f32)",
        "iota((4000, 4000), 0, i32) @ iota((4000, 4000), 1, i32)",
        "reduce_window(iota((4000, 4000), 0, f32), 'add', (2000, 2000))",
        "sin(sin(sin(iota((16000, 16000), 0, f32) * iota((16000, 16000), 1, f32))))",
    ],
)
def test_folding_declines_long_work_on_no_data(formula):
    module, report = loads(f"main():\n  return reduce_sum({formula}, (0, 1))"), irt.Report(explain=True)
    result = irt.optimize(module, "fold-constants", report=report)
    assert result.main.outputs[0].op.name == "reduce_sum"
    assert any("operations" in remark.message for remark in report.remarks)


def test_folding_still_multiplies_large_weights():
    text = "main():\n  a = random(<1024x1024xf32>)\n  b = random(<1024x1024xf32>)\n  return a @ b"
    assert irt.optimize(loads(text), "fold-constants").main.outputs[0].weight is not None


@pytest.mark.parametrize(
    ("shape", "formula"),
    [
        ("1x2x2x3", "reduce_window(x, 'maximum', (1, 3, 3, 1))"),
        ("2x5", "reduce_window(x, 'add', (3, 2), (2, 2))"),
        ("1x3x2x2", "average_pool(x, (1, 1, 3, 1), (1, 1, 1, 1), ((0, 0), (0, 0), (0, 0), (0, 0)))"),
        ("0x3x4x4", "reduce_window(x, 'maximum', (1, 1, 2, 2), (1, 1, 2, 2))"),
        ("1x3x2x2", "conv(x, full((4, 3, 3, 3), 1, f32))"),
        ("0x3", "softmax(x @ transpose(x, (1, 0)), 1)"),
    ],
)
def test_an_empty_result_is_valid_linalg(shape, formula):
    module = loads(f"main(x: <{shape}xf32>):\n  return {formula}")
    written = loads(dumps(irt.optimize(module, "convert{to=linalg}")))
    assert 0 in module.main.outputs[0].shape
    assert written.main.outputs[0].type == module.main.outputs[0].type


def safetensors_file(header, data=bytes(8)):
    text = header if isinstance(header, bytes) else json.dumps({"w": header}).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape, offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def npz_file(content=None, compression=zipfile.ZIP_STORED, flags=0, method=None):
    np.save(array := io.BytesIO(), np.arange(1000.0))
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr("w.npy", content or array.getvalue())
    data = bytearray(file.getvalue())
    for offset in (6, data.rindex(b"PK\x01\x02") + 8):
        data[offset : offset + 4] = struct.pack("<HH", flags, method or compression)
    return bytes(data)


def npy_header(shape, dtype="<f4"):
    text = f"{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def damaged(data):
    return data[:100] + bytes(50) + data[150:]


UNREADABLE = {
    "float in a shape": (safetensors_file(entry([2.0])), "floating point"),
    "negative offsets": (safetensors_file(entry([2], (-8, 0))), "-8"),
    "a gap": (safetensors_file(entry([1], (4, 8))), "offset"),
    "deep JSON": (safetensors_file(b'{"w":' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "recursion limit"),
    "fp4": (safetensors_file(entry([16], dtype="F4")), "element type F4"),
    "vast and empty": (safetensors_file(entry([0, 2**63], (0, 0)), b""), r"2\^48"),
    "encrypted": (npz_file(flags=1), "'w.npy' is encrypted"),
    "Deflate64": (npz_file(method=9), "Deflate64"),
    "another method": (npz_file(method=98), "compression method"),
    "damaged LZMA": (damaged(npz_file(compression=zipfile.ZIP_LZMA)), ""),
    "damaged bzip2": (damaged(npz_file(compression=zipfile.ZIP_BZIP2)), ""),
    "vast": (npz_file(npy_header((2**32, 2**32))), r"2\^48"),
    "claims more": (npz_file(npy_header((2**40,)), zipfile.ZIP_DEFLATED), "does not hold all"),
    "open bracket": (npz_file(npy_header("((2,")), ""),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_unreadable_arrays_get_one_error(tmp_path, case):
    content, cause = UNREADABLE[case]
    (path := tmp_path / "w").write_bytes(content)
    with pytest.raises(irt.InputError, match=f"/w: cannot read these arrays: .*{cause}"):
        irt.read_inputs(path)


def test_safetensors_of_every_type_stay_in_their_file(tmp_path):
    dtypes = "float64", "int8", "uint16", "bool", "complex64", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
    arrays = {f"w{i}": (np.arange(100_001 + i) % 7).astype(dtype) for i, dtype in enumerate(dtypes)}
    arrays |= {"none": np.zeros((0, 3)), "scalar": np.array(1.5)}
    safetensors.numpy.save_file(arrays, path := tmp_path / "poids é.safetensors")
    read = read_arrays(path)
    assert read.keys() == arrays.keys()
    for name, weight in read.items():
        assert isinstance(weight, MappedWeight) and weight.array().dtype == arrays[name].dtype
        assert weight.array().tobytes() == arrays[name].tobytes()


def test_safetensors_from_a_pipe_say_so():
    reader, writer = os.pipe()
    os.write(writer, safetensors_file(entry([2])))
    os.close(writer)
    with pytest.raises(irt.InputError, match="through a pipe"):
        read_arrays(f"/dev/fd/{reader}")
    os.close(reader)


def test_an_npz_that_the_finder_zipped(tmp_path):
    (path := tmp_path / "w.npz").write_bytes(npz_file())
    with zipfile.ZipFile(path, "a") as archive:
        archive.mkdir("__MACOSX")
        archive.writestr("__MACOSX/._w.npy", b"\0\5\x16\7")
    assert {name: x.tolist() for name, x in irt.read_inputs(path).items()} == {"w": list(range(1000))}
