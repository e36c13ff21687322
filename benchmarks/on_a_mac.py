"""Try irt's packages, and each entry of its table of Core ML's limits, on Core ML itself. It needs a Mac.

python benchmarks/on_a_mac.py [MODEL_OR_FOLDER ...] [--units cpu,gpu,ane,all] [--limits NAME,...]

Each limit is tried as it is broken and as irt mends it. Each model, by default those of the tests, goes through the
pipelines for Core ML. The result is two tables in Markdown, and the status is 1 if a package that irt wrote fails.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import irt
from irt import checking, inspection
from irt.dialects.mil.limits import LIMITS
from irt.targets import coreml

DATA = Path(__file__).parents[1] / "test" / "data"
PIPELINES = ("coreml", "ane-friendly")
SUFFIXES = (".mil", ".mlir", ".mlirbc", ".mlmodelc", ".mlpackage", ".pt2")
RIGHT = "right"
RECONVERTING = "convert{to=stablehlo},convert{to=mil},bound-shapes"
"""What mends the limits that only a run can find: a model that comes as MIL keeps its own arithmetic."""


def cell(cause: str) -> str:
    return " ".join(cause.split()).replace("|", "/")[:120]


def verdicts(module: irt.Module, units: Sequence[str]) -> list[str]:
    """For each unit, `RIGHT`, or else what went wrong."""

    def verdict(unit: str) -> str:
        try:
            return cell(checking.check_backend(module, f"coreml:{unit}").failure or RIGHT)
        except irt.Error as error:
            return cell(error.cause)

    return list(map(verdict, units))


def show(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def show_heading(*titles: str) -> None:
    print()
    show(*titles)
    show(*["---"] * len(titles))


def try_limits(names: Sequence[str], units: Sequence[str]) -> Iterator[bool]:
    """Whether each mended example is right. One that is right as it stands is evidence against its entry."""
    show_heading("Limit", "Written", *units)
    for name in names:
        example = irt.load(next((DATA / "limits").glob(f"{name}.*")))
        show(name, "as it stands", *verdicts(example, units))
        try:
            LIMITS.verify(mended := irt.optimize(example, "cleanup" if LIMITS[name].find else RECONVERTING))
        except irt.UnsupportedError:
            continue  # irt writes no such package.
        show(name, "mended", *(found := verdicts(mended, units)))
        yield set(found) == {RIGHT}


def placement(module: irt.Module) -> str:
    try:
        agreement = inspection.Agreement.of(inspection.inspect(module), inspection.record_plan(module))
    except irt.Error as error:
        return cell(error.cause)
    return f"{len(agreement.differences)} of {len(agreement.pairs)}"


def try_models(paths: Sequence[Path], units: Sequence[str]) -> Iterator[bool]:
    show_heading("Model", "Pipeline", *units, "Ops placed otherwise than predicted")
    for path in paths:
        for pipeline in PIPELINES:
            try:
                module = irt.optimize(path, pipeline, random_weights=0)
            except irt.Error as error:
                show(path.name, pipeline, cell(f"not converted: {error.cause}"))
                continue
            show(path.name, pipeline, *(found := verdicts(module, units)), placement(module))
            yield set(found) == {RIGHT}


def models_in(path: Path) -> list[Path]:
    if path.suffix in SUFFIXES:
        return [path]
    is_searched = path.is_dir() and path != DATA / "limits"
    return [model for each in sorted(path.iterdir()) for model in models_in(each)] if is_searched else []


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path, default=[DATA], help="models, or folders to search for them")
    parser.add_argument("--units", default=",".join(coreml.BACKEND.units), help="the compute units to try")
    parser.add_argument("--limits", default=",".join(LIMITS), help="the limits to try")
    arguments = parser.parse_args(argv)
    units, names = arguments.units.split(","), list(filter(None, arguments.limits.split(",")))
    if unknown := {*units, *names} - {*coreml.BACKEND.units, *LIMITS}:
        parser.error(f"there is no compute unit or limit '{min(unknown)}'")
    if empty := next((path for path in arguments.models if not (path.exists() and models_in(path))), None):
        parser.error(f"there is no model at {empty}")
    if not coreml.is_available():
        parser.error("Core ML runs only on macOS")
    paths = [model for path in arguments.models for model in models_in(path)]
    outcomes = [*try_limits(names, units), *try_models(paths, units)]
    print(f"\n{sum(outcomes)} of the {len(outcomes)} packages that irt wrote are right on each unit.")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
