"""Names that must survive MLIR's text, and trying a reader in a child process."""

import os
import subprocess
import sys

import pytest
from small_models import SCALE

import irt
from irt import formats
from irt.mlir.rehearsal import survives


def test_text_without_locations_keeps_the_names_of_inputs():
    assert irt.loads(formats.dumps(irt.loads(SCALE))).main.input_names == ["w", "x"]


def test_a_name_that_is_no_utf8_survives():
    assert b'"a.\\FF"' in formats.dumps(irt.loads(SCALE.replace('loc("w")', '{"a.\\FF" = 1}')))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_rehearsal_tells_crashes_and_hangs_from_errors():
    script = f"""
import os, itertools
from {survives.__module__} import survives
print([survives(action, 0.2) for action in (int, lambda: 1 / 0, os.abort, lambda: sum(itertools.count()))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[True, True, False, False]\n"
