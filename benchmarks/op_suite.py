"""Convert each case of the StableHLO project's op suite to MIL, and compare what it computes with the expected value.

python benchmarks/op_suite.py MODELS_FOLDER [--opset 18 | --coreai] [--verbose]

With --coreai, it is converted to Core AI instead, and run on Apple's runtime.
"""

import argparse
import importlib
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from irt.checking.interface import as_original, as_pairs


def through_interface(case: Any) -> SimpleNamespace:
    """`case` for a model that takes and gives complex numbers as pairs of reals."""
    return SimpleNamespace(
        module=case.module,
        inputs=[as_pairs(array, x.dtype) for array, x in zip(case.inputs, case.module.main.inputs)],
        check=lambda outputs: case.check(list(map(as_original, outputs, case.expected))),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds stablehlo/op_suite.tar.xz")
    parser.add_argument("--opset", type=int, default=18, help="the iOS version to convert for")
    parser.add_argument("--coreai", action="store_true", help="convert to Core AI")
    parser.add_argument("--verbose", action="store_true", help="list each case that is refused")
    arguments = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "support"))
    suite, mil, coreai = map(importlib.import_module, ("op_suite", "mil_conversion", "coreai_conversion"))

    counts: Counter[tuple[bool, str]] = Counter()
    for case in suite.cases(arguments.corpus):
        verdict, reason = (
            coreai.outcome(case) if arguments.coreai else mil.outcome(through_interface(case), arguments.opset)
        )
        counts[case.has_coreml_types, verdict] += 1
        if verdict == "wrong" or (verdict == "refused" and arguments.verbose):
            print(f"{verdict} {case.name}: {reason}")
    print("| Types | Right | Refused | Wrong |\n|---|---|---|---|")
    for label, has_types in (("Core ML has them", True), ("Others", False)):
        print(f"| {label} |", *(f"{counts[has_types, verdict]} |" for verdict in ("right", "refused", "wrong")))
    return int(counts[True, "wrong"] + counts[False, "wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
