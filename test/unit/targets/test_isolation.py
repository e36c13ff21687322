"""An object in a child process keeps its state, and its failures are errors."""

import os
import tempfile

import numpy as np
import pytest

import irt
from irt.targets.isolation import Isolated


class Tally:
    def __init__(self, start):
        self.total = start

    def add(self, amount):
        print("chatter", flush=True)
        self.total = self.total + amount
        return self.total

    def refuse(self):
        raise irt.InputError("no such thing", "model.mlir")

    def abort(self):
        os.write(2, b"assertion failed\n")
        os.abort()


def test_state_outlives_errors_but_not_a_crash():
    tally = Isolated("the tally", Tally, np.zeros(100_000))
    assert tally.call(Tally.add, 1).sum() == 100_000
    with pytest.raises(irt.InputError, match=r"model\.mlir: no such thing"):
        tally.call(Tally.refuse)
    with pytest.raises(irt.Error, match="the tally failed: ValueError"):
        tally.call(Tally.add, np.zeros(3))
    assert tally.call(Tally.add, amount=2).sum() == 300_000
    with pytest.raises(irt.Error, match=r"the tally crashed \(Abort.*\): assertion failed$"):
        tally.call(Tally.abort)
    with pytest.raises(irt.Error, match="no longer running"):
        tally.call(Tally.add, 1)


def scratch_file(tally):
    return tempfile.mkstemp()[1]


def test_a_crash_leaves_no_files():
    tally = Isolated("the tally", Tally, 0)
    assert os.path.exists(path := tally.call(scratch_file))
    with pytest.raises(irt.Error):
        tally.call(Tally.abort)
    assert not os.path.exists(path)


def test_the_child_ends_with_its_owner():
    child = Isolated("the tally", Tally, 0)._child
    assert child.returncode == 0
