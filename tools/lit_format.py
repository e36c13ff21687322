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


class EachDialect(ShTest):  # type: ignore[misc]
    """lit's own format, but a test that says `%dialect` is run with each dialect in that place, until one fails.

    FileCheck then reads the prefixes of that dialect beside `CHECK`: for `mil`, they are `MIL`, `NON-STABLEHLO` and
    `NON-LINALG`.
    """

    def execute(self, test: Any, lit_config: Any) -> Any:
        source = Path(test.getSourcePath()).read_text()
        if "%dialect" not in source:
            return super().execute(test, lit_config)
        dialects = dialects_of(source)
        for dialect in dialects:
            prefixes = ["CHECK", *(each if each == dialect else f"NON-{each}" for each in dialects)]
            checker = f"FileCheck --check-prefixes={','.join(prefixes).upper()}"
            run = ShTest(extra_substitutions=[("%dialect", dialect), (r"\bFileCheck\b", checker)])
            if (result := run.execute(test, lit_config)).code.isFailure:
                break
        return result
