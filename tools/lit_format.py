"""A test format for lit that runs a test once for each dialect."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from lit.formats import ShTest

DIALECTS = ("stablehlo", "mil", "linalg")


def dialects_of(test: str) -> list[str]:
    """Those that a `// DIALECTS:` line of the test lists, and else all."""
    listed = re.search(r"// DIALECTS:(.*)", test)
    return (listed and listed[1].replace(",", " ").split()) or list(DIALECTS)


def prefixes_of(test: str, dialect: str) -> str:
    """FileCheck's prefixes for one run: for `mil`, they are `CHECK`, `MIL`, `NON-STABLEHLO` and `NON-LINALG`."""
    return ",".join(["CHECK", *(each if each == dialect else f"NON-{each}" for each in dialects_of(test))]).upper()


class EachDialect(ShTest):  # type: ignore[misc]
    """lit's own format, but a test that says `%dialect` is run with each dialect in that place, until one fails."""

    def execute(self, test: Any, lit_config: Any) -> Any:
        source = Path(test.getSourcePath()).read_text()
        if "%dialect" not in source:
            return super().execute(test, lit_config)
        for dialect in dialects_of(source):
            checker = f"FileCheck --check-prefixes={prefixes_of(source, dialect)}"
            run = ShTest(extra_substitutions=[("%dialect", dialect), (r"\bFileCheck\b", checker)])
            if (result := run.execute(test, lit_config)).code.isFailure:
                break
        return result
