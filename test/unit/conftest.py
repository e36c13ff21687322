import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of real graphs, with the subfolders mil, stablehlo, linalg and plans."""
    if not (folder := os.environ.get("IRT_CORPUS")):
        pytest.skip("IRT_CORPUS is not set")
    return Path(folder)
