"""Nothing recurses on the length of a graph: each is longer here than the stack is allowed to be deep."""

import inspect
import runpy
import sys
from contextlib import contextmanager

import pytest
from repository import ROOT

import irt
from irt import formats

GRAPHS = runpy.run_path(str(ROOT / "benchmarks" / "graphs.py"))["GRAPHS"]
FRAMES = 200
SIZES = {name: 20 if name == "layers" else FRAMES + 10 for name in GRAPHS}


@contextmanager
def shallow_stack():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def through_every_dialect(text):
    module = irt.loads(text)
    irt.inspect(module)
    for pipeline in ("xla", "convert{to=linalg}", "iree"):
        module = irt.optimize(module, pipeline)
    assert irt.check(irt.loads(text), module, irt.Promise.REASSOCIATING, how=irt.Check(backends=False)).passed
    for source in (irt.loads(text), module):
        assert irt.loads(formats.dumps(irt.optimize(source, "ane-friendly"), "mil")).dialect == "mil"


@pytest.fixture(scope="module", autouse=True)
def imported():
    """Importing takes a deep stack."""
    through_every_dialect(GRAPHS["layers"].text(1))


@pytest.mark.parametrize("name", GRAPHS)
def test_a_long_graph_needs_no_deep_stack(name):
    text = GRAPHS[name].text(SIZES[name])
    with shallow_stack():
        through_every_dialect(text)
