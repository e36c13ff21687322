"""The `.aimodel` format, and the backend that runs it."""

import hashlib
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from coreai_conversion import needs_coreai
from traced import tensor, traced

import irt
from irt import formats, ops
from irt.ir import Block, Function, StateType
from irt.manager import written
from irt.targets import aimodel, coreai_wheel
from irt.targets.coreai import Model

WEIGHT = np.random.default_rng(0).standard_normal((300, 64)).astype(np.float32)
X = np.linspace(-1, 1, 64, dtype=np.float32)[None]
REREAD = """
import pathlib, sys
from coreai.authoring import AIProgram
for path in sys.argv[2:]:
    program = AIProgram._load_bytecode(pathlib.Path(path, "main.mlirb"))
    print(program, "----")
program.save_asset(pathlib.Path(sys.argv[1]))
"""


def layer():
    return traced(lambda x: ops.linear(x, ops.constant(WEIGHT)), X)


def two_functions():
    """`add` sums its products into a state, which `peek` only reads. Both use one weight."""

    def add(total, x):
        write = ops.write_state(total, ops.read_state(total) + ops.linear(x, ops.constant(WEIGHT)))
        return write, [x * 2]

    def peek(x, total):
        return [ops.read_state(total) - ops.linear(x, ops.constant(WEIGHT))]

    state, module = StateType(tensor("1x300xf32")), irt.Module("stablehlo", {"irt.entry": "peek"})
    module.viewed = True
    body = Block([state, tensor(X)])
    write, outputs = add(*body.arguments)
    body.place([write, irt.Op("func.return", outputs)])
    module.add(Function.create("add", body)).name_inputs(["total", "x"])
    module.add(Function.create("peek", Block.trace([tensor(X), state], peek, "func.return"))).name_inputs(
        ["x", "total"]
    )
    return irt.optimize(module, "share-weights,convert{to=coreai}")


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(coreai_wheel, "_idle", [])
    monkeypatch.setitem(sys.modules, "coreai", None)
    with pytest.raises(irt.UsageError, match=r"pip install 'irt-opt\[coreai\]'"):
        layer().save(tmp_path / "model.aimodel")
    assert not list(tmp_path.iterdir())
    assert "coreai.decomposable.broadcasting_batch_matmul" in str(written(layer(), "coreai"))


@needs_coreai
def test_functions_share_their_weights_and_states(tmp_path):
    two_functions().save(path := tmp_path / "model.aimodel")
    assert (path / "main.mlirb").stat().st_size < 1.2 * WEIGHT.nbytes
    stored = irt.load(path)
    assert (stored.main.name, stored.function("add").input_names) == ("peek", ["total", "x"])
    model, product = Model(stored), X @ WEIGHT.T
    for _ in range(3):
        np.testing.assert_array_equal(model("add", {"x": X})["output0"], 2 * X)
    np.testing.assert_allclose(model("peek", {"x": X})["output0"], 2 * product, atol=1e-4)
    np.testing.assert_allclose(model.state("total"), 3 * product, atol=1e-4)
    np.testing.assert_allclose(model("peek", {"x": X, "total": product})["output0"], 0, atol=1e-4)
    model.reset()
    np.testing.assert_allclose(model("peek", {"x": X})["output0"], -product, atol=1e-4)
    assert list(irt.run(stored, {"x": X}, "coreai")) == ["output0", "total_next"]
    model.close()
    with pytest.raises(irt.Error, match="closed"):
        model("peek", {"x": X})


@needs_coreai
def test_the_file_is_the_one_that_apple_would_write_with_the_weights_at_hand(tmp_path, monkeypatch):
    layer().save(spliced := tmp_path / "spliced.aimodel")
    monkeypatch.setattr(aimodel, "_foldable", lambda module: set(module.body.walk()))
    layer().save(direct := tmp_path / "direct.aimodel")
    apples = tmp_path / "apples.aimodel"
    printed = subprocess.run([sys.executable, "-c", REREAD, apples, spliced, direct], check=True, capture_output=True)
    first, second = re.sub(rb"weight_0|blob", b"", printed.stdout).split(b"----\n")[:2]
    assert first == second and WEIGHT.tobytes().hex().upper().encode() in first
    assert (spliced / "main.hash").read_bytes() == hashlib.sha256((spliced / "main.mlirb").read_bytes()).digest()
    ours, theirs = (json.loads((path / "metadata.json").read_text()) for path in (spliced, apples))
    assert all(ours[key] == theirs[key] for key in ("producer", "assetVersion"))


@needs_coreai
def test_a_table_is_stored_once_in_all_its_shapes(tmp_path):
    def body(ids):
        table = ops.constant(WEIGHT)
        rows = ops.gather(table, ids)
        return ops.linear(rows, table), ops.conv(ops.reshape(rows, (2, 64, 1)), ops.reshape(table, (300, 64, 1)))

    traced(body, "2xi32").save(path := tmp_path / "model.aimodel")
    assert (path / "main.mlirb").stat().st_size < 1.2 * WEIGHT.nbytes
    for logits in irt.run(irt.load(path), {"arg0": np.int32([7, 299])}, "coreai").values():
        np.testing.assert_allclose(logits.reshape(2, 300), WEIGHT[[7, 299]] @ WEIGHT.T, atol=1e-4)


@needs_coreai
def test_the_interface_is_read_back(tmp_path):
    module = irt.loads("""
f(total: state<i32>, z: <[n]xcomplex<f32>>, flag: <2xi1>):
  write_state(total, read_state(total) + 1)
  return z * z, flag
""")
    module.main.name_outputs(["z", "same flag"])
    module.save(path := tmp_path / "model.aimodel")
    outputs = irt.run(irt.load(path), {"z": np.complex64([1j, 2]), "flag": [True, False]}, "coreai")
    expected = {"z": [-1, 4], "same flag": [True, False], "total_next": 1}
    assert {name: x.tolist() for name, x in outputs.items()} == expected
    module.main.name_outputs(["total", "y"])
    with pytest.raises(irt.UnsupportedError, match="'total' is used twice"):
        module.save(path)


@needs_coreai
def test_only_a_model_is_replaced(tmp_path):
    for _ in range(2):
        layer().save(path := tmp_path / "model.aimodel")
    (path / "notes.txt").write_text("mine")
    with pytest.raises(irt.Error, match=r"holds notes\.txt"):
        layer().save(path)


@needs_coreai
def test_a_model_is_run_but_not_changed(tmp_path):
    layer().save(path := tmp_path / "model.aimodel")
    stored = irt.load(path)
    for attempt in (
        lambda: stored.save(tmp_path / "copy.aimodel"),
        lambda: stored.save(tmp_path / "copy.mlpackage"),
        lambda: irt.run(stored, {"arg0": X}, "numpy"),
    ):
        with pytest.raises(irt.Error, match="give the model that it was made from"):
            attempt()


@needs_coreai
@pytest.mark.parametrize("damage", [b"", b"ML\xefR" + bytes(range(200))])
def test_a_damaged_model_is_an_error(tmp_path, damage):
    layer().save(path := tmp_path / "model.aimodel")
    (path / "main.mlirb").write_bytes(damage)
    with pytest.raises(irt.InputError, match="cannot be read as a Core AI model"):
        formats.load(path)


@needs_coreai
def test_a_crash_of_the_runtime_is_an_error_and_the_next_run_works():
    module = traced(lambda x: ops.cumsum(x, 0), "2xi32")
    with pytest.raises(irt.Error, match="Core AI crashed"):
        irt.run(module, {"arg0": np.int32([2**31 - 1, 1])}, "coreai")
    assert irt.run(module, {"arg0": np.int32([3, 1])}, "coreai")["output0"].tolist() == [3, 4]
