"""A built-in pass uses nothing that a user's pass cannot: a copy of its file passes its first lit cases."""

import shutil
from pathlib import Path

import pytest
from filecheck.main import main as filecheck
from lit_cases import first_cases, runs_of
from repository import ROOT

import irt
from irt.tools import opt
from irt.tools.lit_format import prefixes_of


@pytest.mark.parametrize("file", sorted((ROOT / "passes").glob("[!_]*.py")), ids=lambda file: file.stem)
def test_a_copy_works(file, tmp_path, own_passes):
    name, copy = file.stem.replace("_", "-"), shutil.copy(file, tmp_path / "mine.py")
    text, checks, output = first_cases(name, 2), tmp_path / "checks", tmp_path / "output"
    checks.write_text(text)
    for dialect, source, flags in runs_of(text, tmp_path):
        assert opt.main([str(source), "--load", str(copy), *flags, "-o", str(output)]) == 0
        prefixes = prefixes_of(text, dialect) if dialect else "CHECK"
        with pytest.raises(SystemExit, match=r"^0$"):
            filecheck(["filecheck", f"--check-prefixes={prefixes}", "--input-file", str(output), str(checks)])
    assert Path(irt.available()[name].function.__code__.co_filename) == copy
