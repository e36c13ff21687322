# ruff: noqa: F821 (lit provides `config`)
import lit.formats

config.name = "custom-pass"
config.test_format = lit.formats.ShTest()
config.suffixes = [".irt", ".mlir", ".mil"]
# A command with %dialect runs once for each dialect, and its FileCheck also reads that dialect's own prefix.
runs = [rf"\1{dialect}\2 --check-prefixes=CHECK,{dialect.upper()}" for dialect in ("stablehlo", "mil", "linalg")]
config.substitutions.append((r"(irt-opt .*)%dialect(.*)", " && ".join(runs)))
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
