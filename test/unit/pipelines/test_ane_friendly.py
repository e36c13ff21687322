"""The `ane-friendly` pipeline on whole models."""

import runpy

import pytest
from repository import ROOT

import irt

GRAPHS = [
    "asr_joint.mil",
    "espresso_sdpa_fwd.mil",
    "minilm_v2.mil",
    "parakeet_eou_decoder.mil",
    "parakeet_eou_encoder_160ms.mil",
    "parakeet_eou_joint.mil",
    "parakeet_eou_preprocessor.mil",
    "pkg_dtln_aec_128_part1.mlpackage",
    "pkg_silero_vad_pal4.mlpackage",
    "silero_vad_pruned_int8.mlmodelc",
    "tiny_affine_dequantize.mil",
    "tiny_blockwise_uint8.mil",
    "tiny_enumerated_shapes.mil",
    "tiny_multifunction_range.mil",
    "tiny_stateful_fp16.mil",
    "tts_text_encoder.mil",
]


@pytest.fixture(scope="module")
def friendly(corpus, tmp_path_factory):
    """Gives a graph of the corpus after the pipeline, as it reads back from its file."""
    folder = tmp_path_factory.mktemp("friendly")

    def result(name):
        if not (path := folder / f"{name}.mil").exists():
            irt.optimize(corpus / "mil" / name, "ane-friendly").save(path)
        return irt.load(path)

    return result


def inspect(module):
    return irt.inspect(module, settings=irt.Settings(measure=False), advise=False)


def listing(module):
    return [(op.type, op.result) for op in inspect(module).sequence]


@pytest.mark.parametrize("name", GRAPHS)
def test_no_hand_over_is_added_and_a_second_run_changes_nothing(corpus, friendly, name):
    once = friendly(name)
    assert inspect(once).hand_overs <= inspect(irt.load(corpus / "mil" / name)).hand_overs
    assert listing(irt.optimize(once, "ane-friendly")) == listing(once)


def test_text_encoder_loses_its_transposes(friendly):
    assert inspect(friendly("tts_text_encoder.mil")).ops["transpose"] <= 6


def test_ids_of_known_range_are_one_cast_from_their_gather(corpus):
    result = irt.optimize(corpus / "mil/tts_text_encoder.mil", "ane-friendly", assume_range={"text_ids": (0, 8321)})
    (cast,) = result.main.inputs[result.main.input_index("text_ids")].users
    assert [op.name.removeprefix("mil.") for op in (cast, *cast.result.users)] == ["cast", "gather"]


def test_joint_network_needs_no_gather(friendly):
    found = inspect(friendly("asr_joint.mil"))
    assert not [op for op in found.sequence if op.type.startswith(("gather", "transpose")) or "int16" in op.result]


def test_streaming_encoder_has_no_boolean_work(corpus, friendly):
    name = "parakeet_eou_encoder_160ms.mil"
    before, after = inspect(irt.load(corpus / "mil" / name)), inspect(friendly(name))
    assert not [op for op in after.sequence if op.type in ("tile", "logical_and") and op.result.startswith("bool")]
    assert len(after.cpu_ops) < len(before.cpu_ops)


def test_values_are_kept(corpus):
    report = irt.Report()
    irt.optimize(corpus / "mil/asr_joint.mil", "ane-friendly", random_weights=0, check=True, report=report)
    assert report.comparison.passed


def test_no_op_of_openelm_that_reads_a_weight_is_on_the_cpu():
    openelm = runpy.run_path(str(ROOT / "examples/openelm.py"))["openelm"]
    once = irt.optimize(openelm(layers=3), "ane-friendly")
    choosing_a_part_of_the_table = {"floor_div", "mod"}
    assert {op.type for op in inspect(once).cpu_ops} <= {"cast", "concat", *choosing_a_part_of_the_table}
    assert inspect(once).weight_bytes < 1.01 * inspect(openelm(layers=3)).weight_bytes
    assert (inspect(once).ops["transpose"], inspect(once).ops["tile"]) == (2, 0)
    assert listing(irt.optimize(once, "ane-friendly")) == listing(once)
