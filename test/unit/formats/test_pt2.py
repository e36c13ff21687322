"""Reading PyTorch's exports without PyTorch. scripts/export_torch_data.py wrote the files and their answers."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from repository import ROOT

import irt
from irt import ops
from irt.dialects import expanded
from irt.dialects.aten.sizes import parse_size
from irt.dialects.aten.views import MEANINGS
from irt.ir import StateType
from irt.shapes import symbolic

DATA = ROOT / "test" / "data" / "pt2"


def assert_agrees(module, name, backend="numpy", tolerance=1e-5):
    arrays = dict(np.load(DATA / f"{name}.npz"))
    results = list(irt.run(module, arrays, backend).values())
    for position, actual in enumerate(results[: len(arrays) - 1]):
        expected = arrays[f"output{position}"]
        assert actual.shape == expected.shape
        assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def repacked(folder, name, change, compression=zipfile.ZIP_STORED):
    """A copy in which each member is `change(its name, its bytes)`, or missing if that is None."""
    with zipfile.ZipFile(DATA / f"{name}.pt2") as old, zipfile.ZipFile(folder / "model.pt2", "w", compression) as new:
        for member in old.namelist():
            if (data := change(member, old.read(member))) is not None:
                new.writestr(member, data)
    return folder / "model.pt2"


@pytest.mark.parametrize("name", ["decoder", "conv_net", "stateful"])
@pytest.mark.parametrize(
    ("pipeline", "backend", "tolerance"),
    [("cleanup", "numpy", 1e-5), ("xla", "xla", 1e-5), ("coreml", "numpy", 5e-3), ("ane-friendly", "numpy", 5e-3)],
)
def test_a_model_gives_pytorchs_answers(name, pipeline, backend, tolerance):
    assert_agrees(irt.optimize(DATA / f"{name}.pt2", pipeline), name, backend, tolerance)


def test_reading_imports_no_torch():
    code = f"import irt, sys; irt.optimize({str(DATA / 'decoder.pt2')!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_interface_keeps_its_names():
    main = irt.load(DATA / "decoder.pt2").main
    assert (main.input_names, main.output_names) == (["input_ids"], ["logits"])


def test_layers_stay_whole_and_a_tied_weight_is_one():
    graph = list(expanded(irt.load(DATA / "decoder.pt2")).ops())
    assert {"attention", "rms_norm", "linear", "silu"} <= {op.name for op in graph}
    assert sum(op.name == "constant" and op.result.shape == (32, 16) for op in graph) == 2  # The other is qkv's.


def test_the_mask_folds_to_one_comparison():
    names = [op.name for op in expanded(irt.optimize(DATA / "decoder.pt2", "coreml{precision=keep}")).ops()]
    assert not {"cumsum", "reduce_max", "equal", "not_equal"} & set(names)


def test_a_free_length_may_be_1():
    module, ids = irt.optimize(DATA / "decoder.pt2"), np.load(DATA / "decoder.npz")["input_ids"]
    first = irt.run(module, {"input_ids": ids[:, :1]}, "numpy")["logits"]
    np.testing.assert_allclose(first, np.load(DATA / "decoder.npz")["output0"][:, :1], atol=1e-4)


def test_a_mutated_buffer_is_a_state():
    module = irt.load(DATA / "stateful.pt2")
    assert isinstance(module.main.inputs[module.main.input_index("history")].type, StateType)
    old, x = np.arange(12, dtype=np.float32).reshape(3, 4), -np.ones(4, np.float32)
    results = irt.run(module, {"x": x, "history": old}, "numpy")
    np.testing.assert_array_equal(results["history_next"], [x, *old[:2]])


def test_the_aten_ops_can_be_written_as_text_and_read_again():
    module = irt.loads(str(irt.load(DATA / "conv_net.pt2")))
    assert module.dialect == "aten"
    assert_agrees(module, "conv_net")


def test_an_unknown_op_is_named_with_its_place_until_it_has_a_meaning(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    place = r"scripts/export_torch_data.py:\d+ in 1"
    with pytest.raises(irt.UnsupportedError, match=rf"aten.example.swish at {place}: .*define_torch_op"):
        irt.optimize(DATA / "custom_op.pt2", "coreml")
    monkeypatch.setitem(MEANINGS, "aten.example.swish", None)  # So that it is forgotten afterwards.
    irt.define_torch_op("example::swish")(lambda x, beta: x * ops.sigmoid(x * beta))
    assert_agrees(irt.optimize(DATA / "custom_op.pt2"), "custom_op")


def test_an_archive_that_was_packed_again_is_read(tmp_path):
    assert_agrees(irt.load(repacked(tmp_path, "conv_net", lambda _, data: data, zipfile.ZIP_DEFLATED)), "conv_net")


def in_member(suffix, change):
    return lambda member, data: change(data) if member.endswith(suffix) else data


def with_schema(major):
    return in_member("model.json", lambda data: json.dumps(json.loads(data) | {"schema_version": {"major": major}}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_schema(9), "version 9 of its schema.*upgrade irt"),
        (with_schema(7), "export with 2.9 or newer"),
        (in_member("model.json", lambda data: data[:100]), "damaged: 'models/model.json' is no JSON"),
        (in_member("weight_0", lambda data: None), "damaged: 'data/weights/weight_0' is missing"),
        (in_member("weight_0", lambda data: data[:-4]), "damaged: .* does not hold all of 'down.0.weight'"),
        (in_member("config.json", lambda data: data.replace(b'pickle": false', b'pickle": true')), "never loads"),
    ],
)
def test_a_damaged_archive_says_what_to_do(change, message, tmp_path):
    with pytest.raises(irt.Error, match=f"model.pt2: .*{message}"):
        irt.load(repacked(tmp_path, "conv_net", change))


@pytest.mark.parametrize("size", [1.5, "x"])
def test_a_size_that_is_no_integer_is_an_error(size, tmp_path):
    def change(data):
        program = json.loads(data)
        *_, last = program["graph_module"]["graph"]["tensor_values"].values()
        last["sizes"][0] = {"as_int": size}
        return json.dumps(program)

    with pytest.raises(irt.InputError, match=r"model.pt2: .*integer"):
        irt.load(repacked(tmp_path, "conv_net", in_member("model.json", change)))


def test_a_file_that_is_cut_short_says_so():
    with pytest.raises(irt.InputError, match="cut short"):
        irt.loads((DATA / "conv_net.pt2").read_bytes()[:3000])


def guarded(folder, guard):
    guards = [guard.replace("N", "L['input_ids'].size()[1]")]
    change = in_member("model.json", lambda data: json.dumps(json.loads(data) | {"guards_code": guards}))
    return repacked(folder, "decoder", change)


@pytest.mark.parametrize("shapes", ["1x8", "1x6,1x8"])
def test_a_guard_of_divisibility_is_noted_and_holds_for_given_shapes(shapes, tmp_path):
    path = guarded(tmp_path, "(N % 3) == 0")
    assert irt.load(path).notes == ["the export holds only where (input_ids.shape[1] % 3) == 0"]
    irt.optimize(path, input_shapes={"input_ids": shapes.replace("8", "9")})
    with pytest.raises(irt.UsageError, match=r"% 3\) == 0, so 'input_ids' cannot have the shape 1x8"):
        irt.optimize(path, input_shapes={"input_ids": shapes})


@pytest.mark.parametrize(
    ("guard", "allowed", "size"),
    [
        ("math.trunc(torch._sym_sqrt(torch.sym_float(N + 10) / 10)) == 1", "from 1 to 29", 30),
        ("((N + ((16 + (-1)*(N % 16)) % 16)) // 16) == 1", "from 1 to 16", 17),  # The Python looped over one chunk.
        ("N == (20 + (-1)*max(0, 20 + (-1)*N))", "from 1 to 20", 21),
        ("N != 20", "from 1 to 19", 20),
        ("N != 3", "at least 4", 3),
    ],
)
def test_a_guard_narrows_the_range_to_where_it_holds(guard, allowed, size, tmp_path):
    path = guarded(tmp_path, guard)
    with pytest.raises(irt.UsageError, match=f"{allowed}, not {size}"):
        irt.optimize(path, input_shapes={"input_ids": f"1x{min(size, 8)}:{max(size, 8)}"})


@pytest.mark.parametrize("guard", ["N != 2", "(N % 3) == 0", "(8*N) == (8*N)"])
def test_a_guard_that_has_gaps_or_only_concerns_strides_leaves_the_range(guard, tmp_path):
    irt.optimize(guarded(tmp_path, guard), input_shapes={"input_ids": "1x3:30"})


def test_a_size_is_parsed_and_never_evaluated():
    n = symbolic("n")
    text = "Add(Mul(Integer(2), FloorDiv(Symbol('s0', positive=True), Integer(3))), Integer(-1))"
    assert parse_size(text, lambda name: n) == 2 * (n // 3) - 1
    with pytest.raises(irt.Decline):
        parse_size("len('abc')", lambda name: n)
