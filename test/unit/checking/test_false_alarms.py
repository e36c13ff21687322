"""Honest pipelines pass the check on random graphs. IRT_CHECK_GRAPHS says how many of each kind are made."""

import os

import pytest
from checked import ON_NUMPY
from precision_graphs import Program
from random_graph_text import WRITERS
from random_graphs import RandomGraph

import irt

COUNT = int(os.environ.get("IRT_CHECK_GRAPHS", 6))
PIPELINES = ("coreml", "ane-friendly", "xla", "iree", "cleanup")


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_graph(seed):
    """Every fourth has symbolic sizes."""
    graph = RandomGraph(seed, [*WRITERS, "listing"][seed % 4])
    irt.optimize(irt.loads(graph.text), PIPELINES[seed % len(PIPELINES)], check=ON_NUMPY)


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_program_that_strains_fp16(seed):
    pipeline = PIPELINES[seed % len(PIPELINES)]
    while (program := Program(seed)).answer() is None:
        seed += 1_000_000
    irt.optimize(irt.loads(program.text()), pipeline, check=ON_NUMPY)
