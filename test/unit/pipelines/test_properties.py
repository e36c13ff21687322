"""Every pass and pipeline keeps the values of random graphs, and every pass has something to do in some of them.

IRT_FUZZ_COUNT graphs are made, from the seed IRT_FUZZ_SEED on, in each dialect in turn. Every other one has symbolic
sizes, and is run at two sets of them. With IRT_FUZZ_BACKEND, the results run on xla or iree instead of numpy.
Those in Core AI run on Apple's runtime, if it is installed.
"""

import os

import numpy as np
import pytest
from coreai_conversion import HAS_COREAI
from random_graph_text import WRITERS
from random_graphs import RandomGraph

import irt
from irt import checking, formats, targets
from irt.dialects import expanded, view
from irt.manager.pipeline import parse_pipeline, weakest_promise
from irt.manager.running import run_steps
from irt.rewrite.passes import Guard, Pass
from irt.rewrite.registry import available

DEFAULT_SEEDS = range(24)
FIRST = int(os.environ.get("IRT_FUZZ_SEED", "0"))
COUNT = int(os.environ.get("IRT_FUZZ_COUNT", len(DEFAULT_SEEDS)))
BACKEND = os.environ.get("IRT_FUZZ_BACKEND", "numpy")
OPTIONS = {
    "batch-reductions": ["min-count=2"],
    "convert": [f"to={dialect}" for dialect in (*WRITERS, "coreai")],
    "coreai": ["precision=keep"],
    "decompose": ["kinds=softmax,layer_norm,gelu,relu,linear,reduce_mean"],
}
"""What a pass cannot do without, or needs in order to fire on graphs this small."""
PREPARED = {
    "channels-last": ["channels-first", "conv-as-matmul", "expand-pools", "flatten-pixels"],
    "fuse-softmax": ["chunk-attention{queries=2}", "chunk-attention{per-head=true}"],
    "fuse-linear,decompose{kinds=linear}": ["fold-transposes"],
}
"""The passes that are also run after another, which gives the graphs the form that they look for."""
LEFT_OUT = {
    "they need a language model, and have random graphs of their own": "add-cache ane-llm limit-context",
    "they change the interface": "class-labels describe function-per-shape image-input image-output pair-states",
}
IDLE = {
    "they have no calls, loops or states": "forward-loop-invariants inline mil-states states-to-outputs unroll-loops",
    "they have no recurrent layers": "unroll-recurrent",
    "they read no reduction along two axes": "iree-fences",
    "they have one function": "share-between-functions",
    "they are real, and no signals": "frames-to-conv iree-complex lower-complex overlap-add",
    "they have only Core ML's types, and only finite values": "narrow-types simplify-guards split-integers",
    "they have no quantised types or weights": "iree-weights lower-quantized",
    "they have no labels, or masks made of positions": "fold-positions mil-classify",
    "a tie would have two right answers": "drop-sorts gathered-maximum stabilise-ties",
    "their values fit fp16, unlike those of test_precision.py": "rescale-activations tame-masks",
    "they are too small": "fit-windows fuse-dequantize palettize quantize split-long-axes split-oversized winograd",
}
"""The passes that need not fire on these graphs, by the reason. Their lit tests compare values too."""


@pytest.fixture(scope="module")
def pipelines():
    """The steps of each of irt's own passes and pipelines."""
    texts = []
    for name, defined in available().items():
        if isinstance(defined, Guard):
            texts.append(f"{name}(fuse)")
        elif defined.function.__module__.startswith("irt.") and name not in " ".join(LEFT_OUT.values()).split():
            texts += [f"{name}{{{options}}}" for options in OPTIONS[name]] if name in OPTIONS else [name]
    texts += [f"{first},{then}" for first, passes in PREPARED.items() for then in passes]
    return {text: parse_pipeline(text) for text in texts}


def made(seed):
    """A graph, and its module as it is read from the dialect's text."""
    dialect = list(WRITERS)[seed % len(WRITERS)]
    if seed % 2 == 0:
        return (graph := RandomGraph(seed, dialect)), irt.loads(graph.text)
    graph = RandomGraph(seed, "listing")
    return graph, irt.loads(formats.dumps(irt.optimize(irt.loads(graph.text), f"convert{{to={dialect}}}")))


def transformed(module, steps, report):
    """The result, or None if the pass is not for this dialect."""
    if len(steps) == 1 and steps[0].definition.dialect not in (None, module.dialect):
        return None
    if steps[0].name == "widen-floats" and not all(op.traits.vocabulary or op.is_terminator for op in module.ops()):
        module = expanded(module)  # It refuses an op that has no view.
    return run_steps(module.copy(), steps, irt.Settings(), report)


def assert_right(module, graph, is_lossy, backend=BACKEND):
    for inputs, outputs in graph.samples:
        arrays = {name: node.wide.astype(node.dtype) for name, node in zip(module.main.input_names, inputs)}
        for actual, node in zip(targets.run(module, arrays, backend, wide=False).values(), outputs, strict=True):
            assert actual.shape == node.shape
            assert actual.dtype == node.dtype or (is_lossy and node.is_float and actual.dtype == np.float16)
            # fp32 rounds 8,192 times more finely than the fp16 whose effect the graph has measured.
            allowed = 10 * np.abs(node.half - node.wide).max() + 4e-3 * max(np.abs(node.wide).max(), 1)
            allowed *= 0 if not node.is_float else 1 if graph.has_fp16 or is_lossy else 1 / 500
            np.testing.assert_allclose(actual.astype(float), node.wide, rtol=0, atol=allowed, err_msg=node.name)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_values_are_kept(seed, pipelines):
    graph, original = made(seed)
    assert_right(original, graph, is_lossy=False)
    assert_right(irt.loads(formats.dumps(original, "irt")), graph, is_lossy=False)
    seen = set()
    view(viewed := original.copy())
    for text, steps in pipelines.items():
        report, promise = irt.Report(), weakest_promise(steps)
        try:
            result = transformed(viewed, steps, report)
            if result and result.dialect == "coreai":
                if HAS_COREAI and (outcome := (result.dialect, *report.rewrites)) not in seen:
                    seen.add(outcome)
                    assert_right(irt.loads(formats.dumps(result)), graph, promise is irt.Promise.LOSSY, "coreai")
            elif result and (outcome := (result.dialect, *report.rewrites)) not in seen:
                seen.add(outcome)
                result = irt.loads(formats.dumps(result))  # Reading verifies it.
                assert_right(result, graph, promise is irt.Promise.LOSSY)
                # The check must not cry wolf either. Some graphs are beyond fp16, and it rightly says so.
                if promise is not irt.Promise.LOSSY and (seed < 12 or seed % 17 == 0):
                    assert checking.check(original, result, promise, how=irt.Check(backends=False)).failure is None
        except Exception as error:
            error.add_note(f"in {text}, of\n{graph.text}")
            raise


def test_the_default_graphs_with_symbols_are_run_at_two_sizes():
    assert all(len(made(seed)[0].samples) == 1 + seed % 2 for seed in DEFAULT_SEEDS)


def test_each_pass_fires(pipelines):
    """By itself, in a pipeline, or to legalise a result."""
    unfired = {name for name, defined in available().items() if isinstance(defined, Pass)}
    unfired &= {step.name for steps in pipelines.values() for step in steps}
    unfired -= set(" ".join(IDLE.values()).split())
    for seed in DEFAULT_SEEDS:
        view(module := made(seed)[1])
        for steps in pipelines.values():
            if steps[0].name == "convert" or unfired.intersection(step.name for step in steps):
                result = transformed(module, steps, report := irt.Report())
                unfired -= {run.name for run in report.all_passes if run.rewrites}
                unfired -= {"convert"} if result and result.dialect != module.dialect else set()
    assert not unfired, f"add a recipe to random_graphs.py for {sorted(unfired)}, or the reason to IDLE"
