"""Every pass and pipeline keeps the values of random graphs.

IRT_FUZZ_COUNT graphs are made, from the seed IRT_FUZZ_SEED on, in each dialect in turn. With IRT_FUZZ_BACKEND, the
results run on xla or iree instead of numpy. `pytest -s` shows how often a rewrite fired.
"""

import inspect
import os
from collections import Counter

import numpy as np
import pytest
from random_graph_text import WRITERS
from random_graphs import RandomGraph

import irt
from irt import checking, formats, targets
from irt.dialects import view
from irt.manager.pipeline import parse_pipeline, weakest_promise
from irt.manager.running import run_steps
from irt.rewrite.registry import available

FIRST = int(os.environ.get("IRT_FUZZ_SEED", "0"))
COUNT = int(os.environ.get("IRT_FUZZ_COUNT", "12"))
BACKEND = os.environ.get("IRT_FUZZ_BACKEND", "numpy")
OPTIONS = {
    "convert": [f"to={dialect}" for dialect in WRITERS],
    "decompose": ["kinds=softmax,layer_norm,gelu,relu,linear,reduce_mean"],
}
FIRE_ON_ANYTHING = ("fp16-interface", "to-fp16", "coreml", "ane-friendly")
"""A change of precision alone does not count as a rewrite of the graph."""


@pytest.fixture(scope="module")
def pipelines():
    """Each of irt's own passes and pipelines, with OPTIONS if it cannot do without."""
    texts = []
    for name, defined in available().items():
        if defined.function.__module__.startswith("irt."):
            needs_options = inspect.Parameter.empty in defined.defaults.values()
            texts += [f"{name}{{{options}}}" for options in OPTIONS[name]] if needs_options else [name]
    return {text: parse_pipeline(text) for text in texts}


@pytest.fixture(scope="module")
def fired():
    yield (counts := Counter())
    print(f"\n{counts.pop(None, 0)} of {COUNT} graphs had a rewrite fire; by pass or pipeline: {dict(counts)}")


def transformed(module, steps, report):
    """The result, or None if the pass is not for this dialect."""
    if len(steps) == 1 and steps[0].definition.dialect not in (None, module.dialect):
        return None
    return run_steps(module.copy(), steps, irt.Settings(), report)


def assert_right(module, graph, is_lossy):
    inputs = dict(zip(module.main.input_names, graph.arrays))
    for actual, node in zip(targets.run(module, inputs, BACKEND, wide=False).values(), graph.outputs, strict=True):
        assert actual.shape == node.shape
        assert actual.dtype == node.dtype or (is_lossy and node.is_float and actual.dtype == np.float16)
        # fp32 rounds 8,192 times more finely than the fp16 whose effect the graph has measured.
        allowed = 10 * np.abs(node.half - node.wide).max() + 4e-3 * max(np.abs(node.wide).max(), 1)
        allowed *= 0 if not node.is_float else 1 if graph.has_fp16 or is_lossy else 1 / 500
        np.testing.assert_allclose(actual.astype(float), node.wide, rtol=0, atol=allowed, err_msg=node.name)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_values_are_kept(seed, pipelines, fired):
    graph = RandomGraph(seed, list(WRITERS)[seed % len(WRITERS)])
    original = irt.loads(graph.text)
    assert_right(original, graph, is_lossy=False)
    seen, rewritten = set(), set()
    view(viewed := original.copy())
    for text, steps in pipelines.items():
        report, promise = irt.Report(), weakest_promise(steps)
        try:
            result = transformed(viewed, steps, report)
            if report.rewrites:
                rewritten |= {text} if text in FIRE_ON_ANYTHING else {None, text}
            if result and (outcome := (result.dialect, *report.rewrites)) not in seen:
                seen.add(outcome)
                result = irt.loads(formats.dumps(result))  # Reading verifies it.
                assert_right(result, graph, promise is irt.Promise.LOSSY)
                # The check must not cry wolf either. Some graphs are beyond fp16, and it rightly says so.
                if promise is not irt.Promise.LOSSY and (seed < 12 or seed % 16 == 0):
                    assert checking.check(original, result, promise).failure is None
        except Exception as error:
            error.add_note(f"in {text}, of\n{graph.text}")
            raise
    fired.update(rewritten)
