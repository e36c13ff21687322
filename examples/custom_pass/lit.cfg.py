# ruff: noqa: F821 (lit provides `config`)
import lit.formats

config.name = "custom-pass"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".mil"]
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
