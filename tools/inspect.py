"""irt-inspect: say what a model holds, and what is predicted to fall off the Neural Engine."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import irt
from irt import inspection
from irt.analysis.chips import CHIPS, DEFAULT_CHIP, PHONE_CHIPS, chip_named
from irt.ir.mapped import map_file

from . import cli

_INTRODUCTION = """
usage: irt-inspect INPUT [AFTER] [options]

Say what a model holds, which of its ops are predicted eligible for Apple's Neural Engine, and why the
rest are not. An input is a model, the output of CoreMLInspect, or - for standard input.

  irt-inspect model.mlpackage
  irt-inspect before.mlpackage after.mlpackage --html report.html
  irt-inspect model.mlmodelc plan.txt
"""
_COMMON = "--chip --json --html --function --input-shape --inputs --no-measure --no-advice"


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_tool("irt-inspect", lambda: _main(_parse(argv)))


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = cli.Parser("irt-inspect", _INTRODUCTION, _COMMON.split())
    parser.add_argument("input", metavar="INPUT", help="a model, or the output of CoreMLInspect")
    parser.add_argument("after", metavar="AFTER", nargs="?", help="another, to compare it with")
    chips = ", ".join([*CHIPS, *PHONE_CHIPS])
    parser.add_argument("--chip", default=DEFAULT_CHIP, help=f"whose limits apply: {chips}; by default {DEFAULT_CHIP}")
    parser.add_argument("--json", action="store_true", help="print data, with every op")
    parser.add_argument("--html", type=Path, metavar="REPORT.html", help="also write one self-contained page")
    parser.add_argument(
        "--no-plan", dest="plan", action="store_false", help="on a Mac, do not ask Core ML for its plan"
    )
    parser.add_argument("--no-advice", dest="advise", action="store_false", help="do not try which flags would help")
    parser.add_model_flags()
    parser.add_sample_flags()
    args = parser.parse(argv)
    chip_named(args.chip)
    # `--html a.mil b.mil` is an easy slip, and must not cost a model.
    if args.html and args.html.is_file() and args.html.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--html would overwrite {args.html}, which is not an .html file")
    return args


def _main(args: argparse.Namespace) -> int:
    with cli.progress(lambda: "inspecting"):
        first = _inspected(args.input, args)
        args.weights = args.weights if isinstance(first, inspection.Record) or not args.after else None
        second = _inspected(args.after, args) if args.after else _plan_on_this_mac(first, args)
        report = inspection.compare(first, second) if second else first
    if args.html:
        with cli.writing():
            report.save_html(args.html)
    print(json.dumps(report.to_json(), indent=2) if args.json else report)
    return 0


def _plan_on_this_mac(
    first: inspection.Inspection | inspection.Record, args: argparse.Namespace
) -> inspection.Record | None:
    from irt.targets import coreml

    is_predicted = isinstance(first, inspection.Inspection) and not first.unplaced
    can_be_read_again = Path(args.input).is_dir() or Path(args.input).is_file()
    if not (args.plan and is_predicted and can_be_read_again and coreml.is_available()):
        return None
    try:
        return inspection.record_plan(cli.specialised(irt.load(args.input), args), args.input)
    except irt.Error as error:
        cli.tell(f"remark: Core ML gives no plan, so this is only the prediction: {error}")
        return None


def _inspected(source: str, args: argparse.Namespace) -> inspection.Inspection | inspection.Record:
    path, name = Path(source), "<stdin>" if source == "-" else source
    data = sys.stdin.buffer.read() if source == "-" else b"" if path.is_dir() else map_file(path)
    if inspection.is_record(data):
        return inspection.parse_record(data, name, args.entry)
    # A pipe can be read only once.
    module = cli.load(source) if source != "-" and (path.is_dir() or path.is_file()) else irt.loads(data[:], name)
    settings = irt.Settings(inputs=irt.read_samples(*args.inputs), measure=args.measure)
    return inspection.inspect(
        cli.specialised(module, args), args.chip, name=name, settings=settings, advise=args.advise
    )
