"""irt-inspect: say what a model holds, and what is predicted to fall off the Neural Engine."""

from __future__ import annotations

import json
from collections.abc import Sequence

from irt import inspection

from . import cli


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_tool("irt-inspect", lambda: _main(argv))


def _main(argv: Sequence[str] | None) -> int:
    parser = cli.Parser("irt-inspect", "irt-inspect INPUT --json")
    parser.add_argument("input")
    parser.add_argument("--chip", default="m1")
    parser.add_argument("--json", action="store_true")
    parser.add_model_flags()
    args = parser.parse(argv)
    found = inspection.inspect(cli.specialised(cli.load(args.input), args), args.chip, name=args.input)
    print(json.dumps(found.to_json(), indent=2))
    return 0
