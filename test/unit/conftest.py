import os
from pathlib import Path

import pytest

import irt
from irt.rewrite.passes import DEFINED


@pytest.fixture(scope="session")
def corpus():
    """The folder of real graphs, with the subfolders mil, stablehlo, linalg and plans."""
    if not (folder := os.environ.get("IRT_CORPUS")):
        pytest.skip("IRT_CORPUS is not set")
    return Path(folder)


@pytest.fixture
def own_passes():
    """The passes that a test defines or loads are forgotten after it."""
    before = dict(irt.available())
    yield
    DEFINED.clear()
    DEFINED.update(before)
