# ruff: noqa: F821 (lit provides `config`)
from irt.tools.lit_format import EachDialect

config.name = "custom-pass"
config.test_format = EachDialect()
config.suffixes = [".irt", ".mlir", ".mil"]
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
