"""The first lit cases of a pass, for running them without lit."""

import re
import shlex

from repository import ROOT

from irt.tools import opt
from irt.tools.lit_format import dialects_of

SEPARATOR = "\n// -----\n"


def first_cases(name, count):
    """The start of `cases.irt` in the pass's folder. For a pass on what only a dialect says, that of its first file."""
    files = (ROOT / "test" / "lit" / name).glob("*.*")
    file = min(files, key=lambda file: (file.name != "cases.irt", file.suffix == ".irt", file), default=None)
    assert file, f"{name} needs a folder of lit tests"
    return SEPARATOR.join(file.read_text().split(SEPARATOR)[:count])


def runs_of(text, folder):
    """For each dialect of a test: its name, and the input and flags of the first command that FileCheck reads.

    A command before that one, which prepares its input, is run here.
    """
    commands = re.findall(r"RUN: irt-opt \S+ ([^|\n]*)", text.replace("\\\n// RUN:", ""))
    for dialect in dialects_of(text) if "%dialect" in text else [None]:
        (source := folder / "input").write_text(text)
        for command in commands:
            flags = shlex.split(command.replace("%dialect", str(dialect)))
            if "-o" not in flags:
                yield dialect, source, flags
                break
            assert opt.main([str(source), *flags[: flags.index("-o")], "-o", str(source)]) == 0
