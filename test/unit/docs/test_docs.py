"""The examples and the code in the manual run, and its links and generated pages are current."""

import importlib.util
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from coreai_conversion import HAS_COREAI
from repository import ROOT

import irt
from irt.dialects import DIALECTS
from irt.rewrite.passes import DEFINED

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]
BLOCK = re.compile(r"^```(python|sh|irt)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def scratch_checkout(tmp_path, monkeypatch):
    """A folder to work in that has the examples. What is defined there is forgotten afterwards."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    irt.available()
    before = [(table, dict(table)) for table in (DEFINED, irt.ops.DEFINITIONS)]
    monkeypatch.setattr(DIALECTS, "_loaded", dict(DIALECTS._loaded))
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_code_in_the_manual(page, scratch_checkout):
    """Each `python` or `irt` block, and each tool or example in an `sh` block. One that starts with a name is saved."""
    if page.name == "coreai.md" and not HAS_COREAI:
        pytest.skip("it needs the extra [coreai]")
    namespace = {"__name__": "manual"}
    for language, code in BLOCK.findall(page.read_text()):
        if re.search(r"\btorch\.", code) and not importlib.util.find_spec("torch"):
            continue
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code)
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        if language == "irt":
            irt.optimize(irt.loads(code), check=True)
        for script in re.findall(r"^python (examples/.*)", code * (language == "sh"), re.MULTILINE):
            subprocess.run([sys.executable, *shlex.split(script)], check=True)
        for tool, arguments in re.findall(r"^(?:scripts/in-venv )?irt-(\w+) (.*)", code * (language == "sh"), re.M):
            assert importlib.import_module(f"irt.tools.{tool}").main(shlex.split(arguments, comments=True)) == 0


@pytest.mark.parametrize(
    ("page", "source"),
    [
        ("README.md", "passes/fuse_activations.py"),
        ("docs/writing-a-pass.md", "examples/custom_pass/fuse_hard_swish.py"),
    ],
)
def test_the_first_rule_of_a_page_is_quoted_from_its_source(page, source):
    rule = re.search(r"^@rule\n(.+\n)+?(?=\n|```)", (ROOT / page).read_text(), re.MULTILINE)
    assert rule[0] in (ROOT / source).read_text()


@pytest.mark.parametrize("name", ["jax_to_coreml", "repair_package", "speed_up_jax"])
def test_example(name, scratch_checkout, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(f"examples/{name}.py", run_name="__main__")
    assert re.search(r"relative error|irt\.jit: ", capsys.readouterr().out)


def test_the_custom_pass_passes_its_lit_tests():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["lit", "--verbose", ROOT / "examples" / "custom_pass"]
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert "Passed: 3 (100.00%)" in finished.stdout, finished.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    for path, page in runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"].items():
        assert path.read_text() == page(), "run docs/generate.py"
