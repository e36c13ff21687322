"""irt-opt: run passes over a model."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import irt
from irt import formats
from irt.api.interface import with_interface
from irt.dialects import view
from irt.formats import atomic
from irt.listing.printing import function_lines, listing
from irt.manager import written
from irt.manager.pipeline import NATIVE_PREFIX, NativeStep, Step
from irt.rewrite.passes import Guard, Pass, Pipeline
from irt.rewrite.registry import find
from irt.tables import table

from . import cli, opt_flags
from .expectations import Diagnostic, mismatches

_SEPARATOR = b"// -----\n"


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_tool("irt-opt", lambda: _main(opt_flags.parse(argv)))


def _main(args: argparse.Namespace) -> int:
    if args.list_passes:
        print(_pass_list())
        return 0
    job = _Job(args)
    job.spare_inputs()
    if args.dump_pass_pipeline:
        cli.tell(",".join(map(str, job.steps)))
    with cli.progress(lambda: ": ".join(filter(None, (job.stage, job.report.activity)))):
        if args.split_input_file or args.verify_diagnostics:
            return job.run_as_test()
        result = job.transform(cli.load(args.input))
        with cli.writing():
            job.write(result)
    return 0


class _Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.settings = irt.Settings(
            assume_finite=args.assume_finite,
            assume_range=dict(args.assume_range),
            inputs=irt.read_samples(*args.inputs) if args.inputs else None,
            measure=args.measure,
            deployment_target=args.deployment_target,
            chip=args.chip,
            max_chunk_size=args.max_chunk_size,
            device=args.device,
        )
        self.steps = self.pipeline = irt.parse_pipeline(args.steps, self.settings)
        self.report = irt.Report()
        self.stage = f"reading {args.input}"
        self.compiled: tuple[irt.Module, bytes] | None = None
        self.dumped_before = self._passes_named(args.mlir_print_ir_before)
        self.dumped_after = self._passes_named(args.mlir_print_ir_after)
        self.last_dump = ""
        self.done = 0
        """How many of the pipeline's steps have run."""
        self.has_mlir_flags = args.mlir_print_op_generic or args.elide_above is not None
        self.snapshots: list[irt.Module] = []
        """For --print-changed: the viewed module before the first step and after the last."""

    def spare_inputs(self) -> None:
        """Only a model that can be read again may take the place of the input."""
        args = self.args
        is_model = not (args.print_vocabulary or args.print_changed or args.compiles or args.verify_diagnostics)
        is_model &= args.elide_above is None
        if args.output != "-" and args.max_chunk_size is None:
            atomic.spare_weights(Path(args.output))
            cli.spare_what_is_read([args.output], args, in_place=is_model)
        if reproducer := self._reproducer():
            cli.spare_what_is_read([reproducer, reproducer.with_suffix(".npz")], args)

    def transform(self, module: irt.Module) -> irt.Module:
        args, start = self.args, time.perf_counter()
        cli.specialised(module, args)
        module = self._written_and_read(module) if args.through else module
        self.steps = with_interface(self.pipeline, module, vars(args) | cli.model_choices(args), self.settings)
        self._add_conversion(module)
        self.snapshots = []
        self.report = irt.Report(explain=self._explained(), count=args.stats)
        self._observe(None, module)
        try:
            module = irt.transform(
                module, self.steps, self.settings, self.report, self._check(module), self._reproducer(), self._observe
            )
        finally:
            if not args.verify_diagnostics:
                for remark in dict.fromkeys(map(str, self.report.remarks + self.report.notes)):
                    cli.tell(remark)
        cli.show_notes(module)
        if self.report.comparison:
            cli.tell(self.report.comparison)
        if args.check_on:
            cli.check_backend(module, args.check_on, next(iter(self.settings.samples), None))
        if args.stats:
            cli.tell(self.report.statistics())
        if args.mlir_timing:
            rows = [(run.name, f"{run.seconds:.3f}") for run in self.report.all_passes]
            cli.tell(table([("pass", "seconds"), *rows, ("total", f"{time.perf_counter() - start:.3f}")]))
        return module

    def _check(self, module: irt.Module) -> irt.Check | bool:
        args = self.args
        if not (args.check or args.check_on or args.bisect or args.reference):
            return False
        reference = irt.read_samples(*args.reference) if args.reference else None
        check = irt.Check(reference=reference, backends=args.check != "numpy")
        if args.compiles:
            runs_here = args.iree_target in (None, "llvm-cpu", "vmvx")
            return replace(check, format="vmfb", write=self._write_compiled) if runs_here else check
        if args.output == "-" or args.print_vocabulary or args.print_changed or args.max_chunk_size is not None:
            return check
        # A format that is not named depends on the dialect of the result, which is not known yet.
        format = formats.output_format(module, args.output, args.emit).name
        return replace(check, format=format) if args.emit or args.output.lower().endswith(f".{format}") else check

    def _write_compiled(self, module: irt.Module, path: Path) -> None:
        path.write_bytes(self._compiled(module))

    def _compiled(self, module: irt.Module) -> bytes:
        """Once for each module, so that the bytes that are checked are those that are written."""
        from irt.targets import iree

        if not self.compiled or self.compiled[0] is not module:
            self.compiled = module, iree.compile(module, self.args.iree_target or "llvm-cpu", self.args.iree_flag)
        return self.compiled[1]

    def _written_and_read(self, module: irt.Module) -> irt.Module:
        """The dialect's text has locations, so that remarks still point into the input."""
        steps = irt.parse_pipeline(f"convert{{to={self.args.through}}}", self.settings)
        converted = irt.transform(module, steps, self.settings, irt.Report(count=False))
        read = irt.loads(formats.dumps(converted, "mlir", debug_info=True), f"<{self.args.through}>")
        read.entry = module.entry
        return read

    def _add_conversion(self, module: irt.Module) -> None:
        """Writing Core ML or the like converts. As a step, that obeys the flags, and --check and --stats see it."""
        args, steps = self.args, self.steps
        format = formats.output_format(module, args.output, args.emit)
        format.warm_up()
        dialect = format.dialect if args.max_chunk_size is None else "mil"  # Chunks are cut in MIL.
        changes = module.dialect != dialect or args.deployment_target
        targets = [step.options["to"] for step in steps if isinstance(step, Step) and step.name == "convert"]
        is_named = args.emit or Path(args.output).suffix
        if dialect and (is_named and targets[-1] != dialect if targets else changes):
            self.steps = [*steps, *irt.parse_pipeline(f"convert{{to={dialect}}}", self.settings)]
        if format.name == "mlpackage":
            self.steps = [*self.steps, *irt.parse_pipeline("bound-shapes", self.settings)]

    def _explained(self) -> bool | set[str]:
        if not self.args.explain or "" in self.args.explain:
            return bool(self.args.explain)
        return self._passes_named(self.args.explain)

    def _passes_named(self, names: Sequence[str]) -> set[str]:
        """The name of a pipeline stands for those of its passes."""
        pipelines = [name for name in names if isinstance(find(name), Pipeline)]
        steps = irt.parse_pipeline(pipelines, self.settings)
        return {*(name.removeprefix(NATIVE_PREFIX) for name in names), *(step.name for step in steps)}

    def _reproducer(self) -> Path | None:
        named = next((path for path in (self.args.output, self.args.input) if path != "-"), "stdin")
        folder = Path(self.args.output).parent if self.args.output != "-" else Path()
        return folder / f"{Path(named).stem}.reproducer.mlir" if self.args.bisect else None

    def _observe(self, step: Step | NativeStep | None, module: irt.Module) -> None:
        done = len(self.report.passes)
        self.stage = (
            f"pass {done + 1} of {len(self.steps)}: {self.steps[done]}" if done < len(self.steps) else "finishing"
        )
        if self.args.print_changed and (step is None or (done == len(self.steps) and len(self.snapshots) == 1)):
            self.snapshots.append(module.copy())
            view(self.snapshots[-1])
        self._dump_after(step, module)
        if done < len(self.steps) and (step is None or done > self.done):  # Or a legalising pass has run.
            self._dump_before(self.steps[done], module)
        self.done = done

    def _dump_before(self, step: Step | NativeStep, module: irt.Module) -> None:
        if self.args.mlir_print_ir_before_all or step.name in self.dumped_before:
            cli.tell(f"// -----// IR Dump Before {step} //----- //\n{self._mlir(module).decode(errors='replace')}")

    def _dump_after(self, step: Step | NativeStep | None, module: irt.Module) -> None:
        args = self.args
        is_named = step is not None and step.name in self.dumped_after
        if not (is_named or args.mlir_print_ir_after_all or args.mlir_print_ir_after_change):
            return
        text, earlier = self._mlir(module).decode(errors="replace"), self.last_dump
        self.last_dump = text
        if step and (is_named or text != earlier or not args.mlir_print_ir_after_change):
            cli.tell(f"// -----// IR Dump After {step} //----- //\n{text}")

    def _mlir(self, module: irt.Module) -> bytes:
        from irt.mlir.text import write_text

        args = self.args
        return b"".join(
            write_text(written(module), args.mlir_print_debuginfo, args.mlir_print_op_generic, args.elide_above)
        )

    def write(self, module: irt.Module) -> None:
        self.stage = f"writing {self.args.output}"
        if self.args.output == "-":
            sys.stdout.buffer.write(self._text(module))
        elif self.args.max_chunk_size is not None:
            self._write_chunks(irt.cut_into_chunks(module, self.args.max_chunk_size))
        elif self.args.print_vocabulary or self.args.print_changed or self.args.compiles or self.has_mlir_flags:
            atomic.write(self.args.output, [self._text(module)])
        else:
            formats.save(module, self.args.output, self.args.emit, self.args.mlir_print_debuginfo)
        cli.show_notes(module)

    def _write_chunks(self, chunks: list[irt.Module]) -> None:
        paths = formats.chunk_paths(self.args.output, len(chunks))
        cli.spare_what_is_read(paths, self.args)
        formats.save_chunks(chunks, self.args.output)
        for chunk, path in zip(chunks, paths):
            cli.show_notes(chunk)
            cli.tell(f"{path}: {', '.join(chunk.main.input_names)} -> {', '.join(chunk.main.output_names)}")
        for path in paths[len(chunks) :]:
            cli.tell(f"remark: removed {path}, a chunk of the earlier output")

    def _text(self, module: irt.Module) -> bytes:
        if self.args.print_changed:
            return f"{self._changes()}\n".encode()
        if self.args.print_vocabulary:
            view(module)
            return f"{listing(module)}\n".encode()
        if self.args.compiles:
            return self._compiled(module)
        if self.has_mlir_flags:
            return self._mlir(module)
        own = formats.output_format(module, "-").name
        default = own if own == "mil" or (own, module.dialect) == ("irt", "vocabulary") else "mlir"
        return formats.dumps(module, self.args.emit or default, self.args.mlir_print_debuginfo)

    def _changes(self) -> str:
        before, after = self.snapshots[0], self.snapshots[-1]
        if self.report.rewrites or listing(after) != listing(before):
            return listing(after)
        return "\n".join(f"{function_lines(function)[0]}\n  // unchanged" for function in after.functions)

    def run_as_test(self) -> int:
        """Each part of the input is run even if an earlier one fails, as in mlir-opt."""
        args, outputs, failures = self.args, [], []
        name = "<stdin>" if args.input == "-" else args.input
        for first_line, source in self._parts():
            produced, self.report = [], irt.Report()
            try:
                outputs.append(self._text(self.transform(irt.loads(source, name, first_line))))
            except irt.UsageError:
                raise
            except irt.Error as error:
                produced.append(Diagnostic.at("error", error.location, error.cause))
                if not args.verify_diagnostics:
                    failures.append(cli.diagnostic(error, f"{name}:{first_line}"))
            if args.verify_diagnostics:
                remarks = self.report.remarks + self.report.notes
                produced += [Diagnostic.at("remark", remark.location, remark.message) for remark in remarks]
                failures += mismatches(source.decode(errors="replace"), first_line, name, produced, args.through)
        for failure in failures:
            cli.tell(failure)
        if args.output == "-":
            sys.stdout.buffer.write(_SEPARATOR.join(outputs))
        elif not failures:
            atomic.write(args.output, [_SEPARATOR.join(outputs)])
        return 1 if failures else 0

    def _parts(self) -> Iterator[tuple[int, bytes]]:
        try:
            source = sys.stdin.buffer.read() if self.args.input == "-" else Path(self.args.input).read_bytes()
        except OSError as error:
            raise irt.InputError(f"cannot read it as text: {error.strerror}", self.args.input) from None
        first_line = 1
        for part in re.split(rb"(?m)^// -----[ \t\r]*$", source) if self.args.split_input_file else [source]:
            yield first_line, part
            first_line += part.count(b"\n")


def _pass_list() -> str:
    lines = []
    for title, kind in (("Pipelines:", Pipeline), ("Guards:", Guard), ("Passes:", Pass)):
        lines.append(title)
        for name, defined in irt.available().items():
            if isinstance(defined, kind):
                lines.append(f"  {name:26} {defined.summary}")
                lines += [f"      {option}" for option in defined.usage]
    return "\n".join(lines)
