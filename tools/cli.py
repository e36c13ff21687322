"""What the tools share: flags for loading a model, progress, and how a run ends."""

from __future__ import annotations

import argparse
import gc
import os
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import irt
from irt.api.optimizing import Specialisation, collector_paused
from irt.errors import unknown_name

T = TypeVar("T")
_HELP_INDENT = " " * 30


class Parser(argparse.ArgumentParser):
    """`--help` is `introduction` and the `common` flags, so that it fits a screen. `--help-all` lists every flag."""

    def __init__(self, prog: str, introduction: str, common: Sequence[str]) -> None:
        super().__init__(prog, allow_abbrev=False, add_help=False)
        self.bare_values: dict[str, str] = {}
        self._introduction = introduction.strip()
        self._printing("-h", "--help", text=lambda: self._help([*common, "--help-all"]), help="show the usual flags")
        self._printing("--help-all", text=lambda: self._help(self.flags), help="list every flag")
        self._printing("--version", text=lambda: f"{prog} {irt.version()}\n", help="show the version")
        self.add_argument("--load", action="append", default=[], metavar="FILE.py", help="run a plug-in first")

    def _help(self, flags: Sequence[str]) -> str:
        lines = [self._introduction, ""]
        for action in dict.fromkeys(self._option_string_actions[flag] for flag in flags):
            spelt = f"  {', '.join(action.option_strings[:2])}{self._spelt_value(action)}  "
            lines += [spelt.rstrip()] if len(spelt) > len(_HELP_INDENT) else []
            first = _HELP_INDENT if len(spelt) > len(_HELP_INDENT) else spelt.ljust(len(_HELP_INDENT))
            lines += textwrap.wrap(action.help or "", 100, initial_indent=first, subsequent_indent=_HELP_INDENT)
        return "\n".join(lines) + "\n"

    def _spelt_value(self, action: argparse.Action) -> str:
        value = action.metavar or "|".join(action.choices or [action.dest.upper()])
        if action.nargs == 0:
            return ""
        return f"[={value}]" if action.option_strings[0] in self.bare_values else f" {value}"

    def _printing(self, *flags: str, text: Callable[[], str], help: str) -> None:
        class Print(argparse.Action):
            def __call__(self, *_: Any) -> NoReturn:
                sys.stdout.write(text())
                raise SystemExit(0)

        self.add_argument(*flags, action=Print, nargs=0, help=help)

    def add_optional_value(self, flag: str, bare: str, **options: Any) -> None:
        """A flag whose value may be left out, and so can only follow `=`: it never takes the input for its value."""
        self.bare_values[flag] = bare
        self.add_argument(flag, **options)

    def add_sample_flags(self) -> None:
        """What a model is run on, to check it and to measure the error of fp16."""
        add = self.add_argument
        add(
            "--inputs",
            action="append",
            default=[],
            metavar="FILE_OR_FOLDER",
            help="samples to run on, one in each .npz file",
        )
        add("--no-measure", dest="measure", action="store_false", help="judge fp16 without running the model")

    def add_model_flags(self) -> None:
        """The flags that `specialised` reads."""
        self.add_argument("--function", dest="entry", metavar="NAME", help="the entry point, of a model with several")
        self.add_argument("--weights", metavar="FILE", help="make constants of the arguments that this file names")
        self.add_argument("--keep-inputs", type=names, metavar="A,B", help="the inputs that --weights must not bind")
        self.add_argument("--input-names", type=names, metavar="A,B", help="rename the inputs")
        self.add_argument("--output-names", type=names, metavar="A,B", help="rename the outputs")
        self.add_optional_value("--random-weights", "0", type=int, metavar="SEED", help="fill unknown weights")
        self.add_argument(
            "--input-shape",
            action="append",
            default=[],
            type=assignment("NAME=1x128", str),
            metavar="NAME=1x128",
            help="fix a flexible input, or give it a range (1x16:512) or several shapes (1x32,1x64)",
        )

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def parse(self, argv: Sequence[str] | None) -> argparse.Namespace:
        words = sys.argv[1:] if argv is None else argv
        args, extra = self.parse_known_args(
            [f"{w}={self.bare_values[w]}" if w in self.bare_values else w for w in words]
        )
        if extra and extra[0].startswith("-"):
            raise unknown_name("flag", extra[0].partition("=")[0], self.flags)
        if extra:
            self.error(f"'{extra[0]}' is one input too many")
        for path in args.load:
            irt.load_plugin(path)
        return args

    def error(self, message: str) -> NoReturn:
        raise irt.UsageError(f"{message} (see {self.prog} --help)")


def assignment(form: str, parse: Callable[[str], T]) -> Callable[[str], tuple[str, T]]:
    """An argparse type for `NAME=VALUE`."""

    def convert(text: str) -> tuple[str, T]:
        name, _, value = text.rpartition("=")
        try:
            if name:
                return name, parse(value)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form {form}")

    return convert


def names(text: str) -> list[str]:
    return text.split(",")


def load(path: str) -> irt.Module:
    return irt.loads(sys.stdin.buffer.read(), rehearse=True) if path == "-" else irt.load(path, rehearse=True)


def model_choices(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_model_flags` that were given."""
    given = vars(args) | {"input_shapes": dict(args.input_shape) or None}
    return {name: given[name] for name in Specialisation.__annotations__ if given[name] is not None}


def specialised(module: irt.Module, args: argparse.Namespace) -> irt.Module:
    """`module` with the flags of `add_model_flags` applied. What its reader had to say is shown."""
    if choices := model_choices(args):
        from irt.inputs import specialise

        try:
            specialise(module, **choices)
        except irt.Error:
            show_notes(module)  # One of them may say why.
            raise
    show_notes(module)
    return module


def spare_what_is_read(outputs: Iterable[str | Path], args: argparse.Namespace, in_place: bool = False) -> None:
    """Refuse an output that is a file or folder which the flags name for reading, or lies in one, or holds one.

    With `in_place`, it may be the model itself.
    """
    model = Path("/dev/stdin" if args.input == "-" else args.input)
    samples = [args.inputs] if isinstance(args.inputs, str) else args.inputs or []
    labels, references = vars(args).get("class_labels"), vars(args).get("reference", ())
    read = [model, *(Path(name) for name in (args.weights, *samples, *references, *args.load, labels) if name)]
    for output in map(Path, outputs):
        if os.path.isfile(output) or os.path.isdir(output):
            for source in filter(os.path.exists, read):
                is_allowed = in_place and source is model and output.samefile(model)
                if not is_allowed and (_lies_in(output, source) or _lies_in(source, output)):
                    raise irt.UsageError(f"writing {output} would replace a file that is read: {source}")


def _lies_in(inner: Path, outer: Path) -> bool:
    return any(path.exists() and path.samefile(outer) for path in (inner, *inner.resolve().parents))


def show_notes(module: irt.Module) -> None:
    for note in module.notes:
        tell(f"remark: {note}")
    module.notes.clear()


def check_backend(module: irt.Module, backend: str, inputs: Mapping[str, Any] | None) -> None:
    """Show how far `backend` is from NumPy, and raise if that is too far."""
    from irt import checking

    comparison = checking.check_backend(module, backend, inputs)
    if not comparison.passed:
        raise irt.CheckError(f"the check on {backend} failed: {comparison.failure}\n{comparison}")
    tell(comparison)


def tell(message: object) -> None:
    """Write to standard error, over the progress line if there is one."""
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + str(message), file=sys.stderr, flush=True)


def diagnostic(error: irt.Error, prog: str) -> str:
    return f"{error.location or prog}: error: {error.cause}"


@contextmanager
def progress(stage: Callable[[], str]) -> Iterator[None]:
    """On a terminal, show `stage()` and the time while the block runs for longer than a second."""
    if not sys.stderr.isatty():
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        delay = 1.0
        while not done.wait(delay):
            # A line that wrapped could not be written over.
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            line = f"[{time.monotonic() - start:.0f} s] {stage()}"[:width]
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            delay = 0.2
        if delay < 1:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def _on_interrupt(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C so within the block, unless the process was started to ignore it."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.SIG_IGN or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def writing() -> AbstractContextManager[None]:
    """Within this block Ctrl-C unwinds, so that no half-written file stays behind."""
    return _on_interrupt(signal.default_int_handler)


def run_tool(prog: str, tool: Callable[[], int]) -> int:
    """The exit status: 0 done, 1 bad input or a failed check, 2 bad usage."""
    # A stream that was closed from the start is None.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    try:
        # Python would wait for MLIR to return, and crash if it exited while XLA compiles: Ctrl-C just ends the process.
        with _on_interrupt(signal.SIG_DFL), collector_paused():
            status = tool()
            gc.freeze()  # The process is about to end: nothing is worth collecting.
        sys.stdout.flush()
        return status
    except irt.Error as error:
        tell(diagnostic(error, prog))
        return 2 if isinstance(error, irt.UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OSError, MemoryError) as error:
        tell(f"{prog}: error: {getattr(error, 'strerror', None) or 'out of memory'}")
        return 1
