# ruff: noqa: F821 (lit provides `config`)
import atexit
import importlib.util
import os
import shutil
import sys
import tempfile

from irt.tools.lit_format import EachDialect

config.name = "irt"
config.test_format = EachDialect()
config.suffixes = [".irt", ".mlir", ".mil", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = tempfile.mkdtemp(prefix="irt-lit-")
atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)
if importlib.util.find_spec("coreai"):
    config.available_features.add("coreai")
config.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
# Compiling each of thousands of cases twice would take an hour. A test that wants that says --check=all.
config.substitutions.append((r"--check(?![-=\w])", "--check=numpy"))
