"""irt-opt: run passes over a model."""

from __future__ import annotations

import argparse
import gc
import re
import sys

import irt
from irt.formats import dumps
from irt.rewrite.manager import run_steps
from irt.rewrite.pipeline import parse_pipeline


def main() -> int:
    gc.disable()
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("input")
    parser.add_argument("-o")
    parser.add_argument("--emit")
    parser.add_argument("-p", "--pipeline", action="append", default=[])
    parser.add_argument("--explain", action="store_true")
    parser.add_argument("--split-input-file", action="store_true")
    args, passes = parser.parse_known_args()
    flags = [re.sub(r"=(.*)", r"{\1}", flag[2:], count=1) for flag in passes]
    settings, report = irt.Settings(), irt.Report(args.explain)
    module = run_steps(irt.load(args.input), parse_pipeline(flags + args.pipeline), settings, report)
    for remark in report.remarks:
        print(remark, file=sys.stderr)
    if args.o:
        module.save(args.o, args.emit)
    else:
        sys.stdout.buffer.write(dumps(module, args.emit or "mlir"))
    return 0
