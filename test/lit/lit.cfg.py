# ruff: noqa: F821 (lit provides `config`)
import atexit
import os
import shutil
import sys
import tempfile

import lit.formats

config.name = "irt"
config.test_format = lit.formats.ShTest()
config.suffixes = [".irt", ".mlir", ".mil", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = tempfile.mkdtemp(prefix="irt-lit-")
atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)
config.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
# A command with %dialect runs once for each dialect, and its FileCheck also reads that dialect's own prefix.
runs = [rf"\1{dialect}\2 --check-prefixes=CHECK,{dialect.upper()}" for dialect in ("stablehlo", "mil", "linalg")]
config.substitutions.append((r"(irt-opt .*)%dialect(.*)", " && ".join(runs)))
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
