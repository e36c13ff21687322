"""The command line of irt-opt."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any

import irt
from irt.errors import nearest_name, unknown_name
from irt.tables import parse_bytes

from . import cli

_INTRODUCTION = """
usage: irt-opt INPUT [-o OUTPUT] [--pipeline=NAME] [--PASS[=options]] [options]

Run passes over a model: .pt2 .mlir .mlirbc .mil .mlpackage .mlmodelc .irt, or - for standard input.

  irt-opt model.pt2 --pipeline=ane-friendly -o model.mlpackage
  irt-opt model.mlirbc --pipeline=xla -o fast.mlirbc --stats --check
  irt-opt in.mlir --fuse-softmax --sink-reshapes=goal=cancel --explain
"""
_COMMON = "-p -o --stats --explain --check --bisect --inputs --input-shape --weights --load --list-passes"


def _range(text: str) -> tuple[float, float]:
    low, high = (int(end) if end.lstrip("+-").isdigit() else float(end) for end in text.split(":"))
    return low, high


def _ios(text: str) -> int:
    if (version := text.lower().removeprefix("ios")) not in ("15", "16", "17", "18"):
        raise argparse.ArgumentTypeError(f"'{text}' is not one of ios15, ios16, ios17 and ios18")
    return int(version)


def _size(text: str) -> int:
    if (size := parse_bytes(text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 500MB or 1GB")
    return size


def _states(text: str) -> dict[str, str] | str:
    return text if text == "donated" else dict(map(cli.assignment("IN=OUT, or 'donated'", str), text.split(",")))


class _States(argparse.Action):
    """Gathers the pairs of each use of the flag."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, states: Any, *_: object) -> None:
        if earlier := getattr(args, self.dest):
            if "donated" in (earlier, states):
                raise argparse.ArgumentError(self, "give either 'donated' or pairs")
            if twice := earlier.keys() & states.keys():
                raise argparse.ArgumentError(self, f"'{min(twice)}' is paired twice")
            states = earlier | states
        setattr(args, self.dest, states)


class _Entries(argparse.Action):
    """Gathers each `NAME=TEXT` in a dict. The text may hold any character."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, entry: Any, *_: object) -> None:
        name, equals, text = entry.partition("=")
        if not (name and equals):
            raise argparse.ArgumentError(self, f"'{entry}' is not of the form {self.metavar}")
        setattr(args, self.dest, (getattr(args, self.dest) or {}) | {name: text})


def _parser() -> cli.Parser:
    parser = cli.Parser("irt-opt", _INTRODUCTION, _COMMON.split())
    add = parser.add_argument
    add("input", nargs="?", help="the model, or - for standard input")
    add("-o", dest="output", default="-", help="where to write; standard output by default")
    add("--emit", metavar="FORMAT", help="mlir, mlirbc, mil, mlpackage, aimodel, vmfb, irt, or a plug-in's format")
    add("--emit-bytecode", dest="emit", action="store_const", const="mlirbc", help="the same as --emit=mlirbc")
    add("-p", "--pipeline", "--pass-pipeline", dest="steps", action="append", default=[], metavar="'a,b{k=v}'",
        help="cleanup, coreml, ane-friendly, ane-llm, coreai, xla, iree, or passes, in the order given")  # fmt: skip
    add("--list-passes", action="store_true", help="list the passes and pipelines with their options")
    add("--stats", action="store_true", help="show ops, weight bytes and rewrites, before and after")
    parser.add_optional_value("--explain", "", action="append", metavar="PASS", help="say why matches were declined")
    parser.add_optional_value("--check", "all", choices=("all", "numpy"), metavar="numpy",
        help="compare values, and on a difference write nothing; =numpy uses no other backend")  # fmt: skip
    add("--reference", action="append", default=[], metavar="FILE_OR_FOLDER",
        help="check against these outputs, one file for each sample of --inputs")  # fmt: skip
    add("--check-on", metavar="BACKEND", help="check, and then compare the result on this backend, as coreml on a Mac")
    add("--bisect", action="store_true", help="check, and name the first rewrite that changes the result")
    parser.add_sample_flags()
    parser.add_model_flags()
    for kind in ("input", "output"):
        parser.add_optional_value(f"--image-{kind}", "", dest=f"image_{kind}s", action="append",
            metavar="'name=x scale=1/255 bias=0,0,0 color-layout=BGR'", help=f"make an {kind} an image")  # fmt: skip
    add("--class-labels", metavar="FILE", help="make a classifier, with the labels on the lines of this file")
    add("--states", action=_States, type=_states, metavar="IN=OUT,...",
        help="make a state of each pair; or, of JAX's, 'donated'")  # fmt: skip
    add("--metadata", action=_Entries, metavar="author=TEXT", help="set the author, license, version or any key")
    add("--description", dest="descriptions", action=_Entries, metavar="NAME=TEXT", help="describe an input or output")
    add("--assume-range", action="append", default=[], type=cli.assignment("NAME=LO:HI", _range), metavar="NAME=LO:HI",
        help="promise the least and greatest element of an input")  # fmt: skip
    add("--assume-finite", action="store_true", help="promise that no value is NaN or infinite")
    add("--deployment-target", type=_ios, metavar="ios18", help="the Core ML opset to write")
    add("--chip", default=irt.Settings.chip, help="the Apple chip whose Neural Engine limits apply")
    add(
        "--max-chunk-size", type=_size, metavar="1GB", help="write OUTPUT_chunk1, ... with at most this much of weights"
    )
    add("--device", help="what XLA or IREE will run on; by default the --iree-target, else cpu")
    add("--iree-target", metavar="llvm-cpu", help="what a .vmfb is compiled for: llvm-cpu, vmvx, cuda, vulkan, ...")
    add("--iree-flag", action="append", default=[], metavar="FLAG", help="a flag for iree-compile, after an = sign")
    add("--split-input-file", action="store_true", help="treat each part between '// -----' lines as an input")
    add("--verify-diagnostics", action="store_true", help="compare errors and remarks with expected-* comments")
    add("--through", metavar="DIALECT", help="write the input in this dialect and read it back, before any pass")
    add("--dump-pass-pipeline", action="store_true", help="show the passes that the pipeline stands for")
    add("--print-vocabulary", action="store_true", help="write the result as passes see it, and not as a model")
    add("--print-changed", action="store_true", help="write the listing as the last pass leaves it, or 'unchanged'")
    add("--allow-unregistered-dialect", action="store_true", help="accepted as by mlir-opt: irt always allows them")
    add("--mlir-print-op-generic", action="store_true", help="print MLIR's generic form")
    add("--mlir-elide-elementsattrs-if-larger", dest="elide_above", type=int, metavar="COUNT",
        help="leave out the values of constants that have more elements")  # fmt: skip
    add("--mlir-print-ir-before-all", action="store_true", help="show the module before each pass")
    add("--mlir-print-ir-after-change", action="store_true", help="show the module after each pass that changes it")
    add("--mlir-print-ir-after-all", action="store_true", help="show the module after each pass")
    for when in ("before", "after"):
        add(f"--mlir-print-ir-{when}", action="extend", default=[], type=cli.names, metavar="PASS,...",
            help=f"show the module {when} these passes")  # fmt: skip
    add("--mlir-disable-threading", action="store_true", help="accepted as by mlir-opt: passes run one at a time")
    add("--mlir-print-debuginfo", action="store_true", help="print locations")
    add("--mlir-timing", action="store_true", help="show the time of each pass")
    return parser


def _is_long_with_one_dash(word: str, parser: cli.Parser) -> bool:
    """mlir-opt takes `-cse` for `--cse`. But `-pcleanup` is `-p cleanup`."""
    if not (found := re.match(r"-([a-z][\w.-]+)(=|$)", word)):
        return False
    return word[:2] not in parser.flags or f"--{found[1]}" in parser.flags or found[1] in irt.available()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The flags, with plug-ins loaded. A flag that is not irt-opt's own names a pass, and joins `steps`."""
    parser, words = _parser(), []
    pass_flags = []
    for word in sys.argv[1:] if argv is None else argv:
        word = f"-{word}" if _is_long_with_one_dash(word, parser) else word
        flag, _, options = word.partition("=")
        if flag.startswith("--") and flag != "--" and flag not in parser.flags:
            pass_flags.append(flag[2:])
            word = f"--pipeline={flag[2:]}{{{options.removeprefix('{').removesuffix('}')}}}"
        words.append(word)
    args = parser.parse(words)
    for name in pass_flags:
        if not irt.is_pass(name):
            nearest = nearest_name(f"--{name}", sorted([*parser.flags, *(f"--{n}" for n in irt.available())]))
            advice = f"did you mean '{nearest}'?" if nearest else "see --help-all and --list-passes"
            raise irt.UsageError(f"unknown pass or flag '--{name}'; {advice}")
    for name in filter(None, [*(args.explain or ()), *args.mlir_print_ir_before, *args.mlir_print_ir_after]):
        if not irt.is_pass(name):
            raise unknown_name("pass", name, irt.available())
    if args.max_chunk_size is not None and not args.output.endswith((".mlpackage", ".mil", ".aimodel")):
        parser.error("--max-chunk-size needs -o with an .mlpackage, .mil or .aimodel path")
    args.compiles = args.emit == "vmfb" if args.emit else args.output.lower().endswith(".vmfb")
    if (args.iree_target or args.iree_flag) and not args.compiles:
        parser.error("--iree-target and --iree-flag need -o with a .vmfb path, or --emit=vmfb")
    if (args.mlir_print_op_generic or args.elide_above is not None) and not _writes_mlir_text(args):
        parser.error("--mlir-print-op-generic and --mlir-elide-elementsattrs-if-larger are for MLIR text")
    args.device = args.device or ("cpu" if args.iree_target in (None, "llvm-cpu", "vmvx") else args.iree_target)
    if args.input is None and not args.list_passes:
        if sys.stdin.isatty():
            parser.error("it needs an input")
        args.input = "-"
    return args


def _writes_mlir_text(args: argparse.Namespace) -> bool:
    is_named = args.emit == "mlir" if args.emit else args.output == "-" or args.output.lower().endswith(".mlir")
    return is_named and not (args.print_vocabulary or args.print_changed)
