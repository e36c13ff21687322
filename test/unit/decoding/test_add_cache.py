"""Decoding step by step gives JAX's logits for the whole sequence, and a model for which it would not is refused."""

import functools
import random

import jax
import numpy as np
import pytest
from coreai_conversion import needs_coreai
from language_models import MIXERS, MODELS, REFUSED, VOCABULARY, exported, language_model, weight

import irt
from irt.decoding import Decoder
from irt.tools import opt, run

CONTEXT = 20
IDS = np.random.default_rng(0).integers(0, VOCABULARY, CONTEXT).tolist()
loaded = functools.cache(lambda name: exported(MODELS[name]))


@functools.cache
def logits(name):
    return np.asarray(jax.jit(MODELS[name])(np.array([IDS])))[0]


def decoded(module, backend="numpy"):
    """The logits from the 14th token on. Three chunks are prefilled before it."""
    decoder = Decoder(module, backend=backend)
    return np.array([decoder.read(IDS[:14]), *(decoder.read([token]) for token in IDS[14:])])


def error(found, right):
    return np.linalg.norm(found - right) / np.linalg.norm(right)


@pytest.mark.parametrize("name", MODELS)
def test_steps_give_the_logits_of_the_whole_sequence(name):
    for options in ("", "packed=true cache=input"):
        module = irt.optimize(loaded(name), f"add-cache{{context={CONTEXT} prefill=4 {options}}}")
        np.testing.assert_allclose(decoded(module), logits(name)[13:], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_stack_of_layers_decodes_in_fp16(seed):
    choice = random.Random(seed).choice
    inner, outer = choice(MIXERS), choice(MIXERS)
    model = language_model(lambda x, name: outer(x + inner(x, name), name) / 2)
    module = irt.optimize(
        exported(model, choice([1, "b"])), f"ane-llm{{context={CONTEXT} prefill={choice([1, 3, 13])}}}"
    )
    assert error(decoded(module), jax.jit(model)(np.array([IDS]))[0, 13:]) < 1e-2


@pytest.mark.parametrize("pipeline", ["xla", "iree"])
def test_the_cache_serves_other_targets(pipeline):
    module = irt.optimize(loaded("rotary_groups"), f"add-cache{{context={CONTEXT} prefill=4}},{pipeline}")
    np.testing.assert_allclose(decoded(module, pipeline), logits("rotary_groups")[13:], atol=1e-4)


def test_keys_that_heads_share_are_cached_once():
    module = irt.optimize(loaded("rotary_groups"), f"add-cache{{context={CONTEXT} prefill=4}}")
    assert [x.size for x in module.main.inputs[2:]] == [CONTEXT * 16] * 4


def test_a_model_may_return_its_last_logits_alone():
    module = irt.optimize(
        exported(lambda ids: MODELS["plain"](ids)[:, -1]), f"add-cache{{context={CONTEXT} prefill=4}}"
    )
    np.testing.assert_allclose(decoded(module), logits("plain")[13:], atol=1e-4)


def test_going_back_needs_no_clearing_and_the_context_ends():
    decoder = Decoder(
        irt.optimize(loaded("short_convolution"), f"add-cache{{context={CONTEXT} prefill=4 packed=true}}")
    )
    assert len(list(decoder.generate(IDS[::-1][:15]))) == 6
    with pytest.raises(irt.UsageError, match="room for 0 more tokens"):
        decoder.read([1])
    decoder.position = 0
    np.testing.assert_allclose(decoder.read(IDS[:7]), logits("short_convolution")[6], atol=1e-4)


def test_the_decoder_refuses_what_it_cannot_read():
    decoder = Decoder(irt.optimize(exported(lambda ids: weight("pairs", 9, 9)[ids]), "add-cache{context=8 prefill=4}"))
    for token in (9, -1, 1 << 70):
        with pytest.raises(irt.UsageError, match=f"from 0 to 8, so {token} is none"):
            next(decoder.generate([1, token]))
    with pytest.raises(irt.UsageError, match="reads 4 tokens at a time, and was given 1"):
        decoder.prefill([1])
    with pytest.raises(irt.UsageError, match="needs a token"):
        decoder.read([])
    for tokens in ("Hello", np.ones((1, 3), int), [0.5]):
        with pytest.raises(irt.UsageError, match="one row of ids"):
            next(decoder.generate(tokens))


def test_other_inputs_are_checked_and_serve_every_step():
    source = """
lm(table: <9x4xf32>, ids: <1x[n]xi32>) where n <= 16:
  x = gather(table, ids, bounds="clamp")
  return matmul(reduce_window(x, "add", (1, 2, 1), padding=((0, 0), (1, 0), (0, 0))), table, transpose_b=True)
"""
    decoder = Decoder(irt.optimize(irt.loads(source), "add-cache{context=8 prefill=2}", check=True))
    with pytest.raises(irt.UsageError, match="which are not given: table"):
        decoder.read([1])
    decoder.set_inputs({"table": (table := np.asarray(weight("table", 9, 4)))})
    np.testing.assert_allclose(decoder.read([1, 2, 3]), (table[2] + table[3]) @ table.T, atol=1e-6)


def test_the_cache_starts_as_zeros_though_the_token_0_gives_nan():
    source = """
lm(ids: <1x[n]xi32>) where n <= 16:
  x = log(cast(expand_dims(ids, 2), f32) * 2.0)
  places = arange(n, i32)
  return softmax(where(expand_dims(places, 1) >= places, matmul(x, x, transpose_b=True), -inf), axis=-1) @ x
"""
    decoder = Decoder(irt.optimize(irt.loads(source), "add-cache{context=8 prefill=4}"))
    np.testing.assert_allclose(decoder.read([3, 3]), np.log([6]), rtol=1e-6)


def test_the_logits_are_the_output_of_that_name():
    module = exported(lambda ids: (weight("hidden", 9, 4)[ids], weight("pairs", 9, 9)[ids]))
    module.main.name_outputs(["hidden", "logits"])
    cached = irt.optimize(module, "add-cache{context=8 prefill=4}", check=True)
    assert cached.main.output_names == ["hidden", "logits"]
    module.main.name_outputs(["cache", "logits"])
    with pytest.raises(irt.UnsupportedError, match="the name 'cache' is needed"):
        irt.optimize(module, "add-cache{context=8 prefill=4}")


def test_a_context_beyond_the_model_is_refused():
    with pytest.raises(irt.UsageError, match="at most 40 tokens, so its context cannot be 64"):
        irt.optimize(loaded("plain"), "add-cache{context=64}")


def test_a_context_beyond_a_table_that_positions_index_is_refused():
    source = """
lm(x: <1x[n]x4xf32>):
  return x + gather(random(<6x4xf32>), arange(n, i32) + 2)
"""
    assert irt.optimize(irt.loads(source), "add-cache{context=4 prefill=2}").symbol("decode")
    with pytest.raises(irt.UsageError, match="a context of 5 needs 7 rows of a table that has 6"):
        irt.optimize(irt.loads(source), "add-cache{context=5 prefill=2}")


def states_of_chunks(output):
    loaded("rotary_groups").save(source := output.with_suffix(".mlir"))
    flags = ["-p", f"ane-llm{{context={CONTEXT} prefill=4}}", "--max-chunk-size=12kB"]
    assert opt.main([str(source), *flags, "-o", str(output)]) == 0
    chunks = [irt.load(path) for path in sorted(output.parent.glob(f"*{output.suffix}"))]
    return [[name for name in chunk.main.input_names if name.startswith("cache")] for chunk in chunks]


@needs_coreai
def test_chunks_may_be_written_for_core_ai(tmp_path):
    assert states_of_chunks(tmp_path / "lm.aimodel") == [["cache_0"], ["cache_1"], []]


def test_chunks_own_their_states_and_generate_from_the_command_line(tmp_path, capsys):
    assert states_of_chunks(tmp_path / "lm.mlpackage") == [["cache_0"], ["cache_1"], []]
    with pytest.raises(irt.UsageError, match="missing"):
        Decoder(*(tmp_path / f"lm_chunk{number}.mlpackage" for number in (1, 3)))
    prompt = ",".join(map(str, IDS[:14]))
    assert run.main([str(tmp_path / "lm_chunk1.mlpackage"), "--prompt", prompt, "--generate=1", "--backend=numpy"]) == 0
    assert int(capsys.readouterr().out) == logits("rotary_groups")[13].argmax()


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_that_is_not_causal_is_refused(name):
    model, cause = REFUSED[name]
    with pytest.raises(irt.UnsupportedError, match=cause):
        irt.optimize(exported(model), f"add-cache{{context={CONTEXT} prefill=4}}")


@pytest.mark.parametrize("function", ["prefill", "decode"])
def test_the_check_sees_a_fault_in_either_function(function):
    before = loaded("sliding_window_and_soft_cap")
    after = irt.optimize(before, f"add-cache{{context={CONTEXT} prefill=6}}", check=True)
    next(op for op in after.function(function).body if op.name == "stablehlo.rsqrt").name = "stablehlo.sqrt"
    assert "decoding changed the logits" in irt.check(before, after, irt.Promise.REASSOCIATING).failure
