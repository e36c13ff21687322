"""Core ML's files: MIL text, packages and compiled models. Modules go in and come out in the `mil` dialect's form.

Each format is read into, and written from, the syntax tree of `syntax`. `building` makes a graph of that tree and
`flattening` a tree of a graph. Submodules are imported when needed: text needs no protobuf, which is slow to import.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from irt.ir import Module


def read_text(text: str, name: str, folder: Path | None, first_line: int = 1) -> Module:
    """Read the MIL text of the file `name`. `folder` is what `@model_path` means; without one, blobs are unknown."""
    from irt.formats.coreml import blobs, building, text_reader

    return building.build(text_reader.parse(text, name, blobs.BlobReader(folder), first_line))


def read_bundle(path: Path) -> Module:
    """Read an `.mlpackage`, an `.mlmodelc` or a bare `.mlmodel`."""
    from irt.formats.coreml import bundles

    return bundles.read(path)


def read_model(model: Any, weights_folder: Path | None, name: str = "<model>") -> Module:
    """Read a `Model` message. `weights_folder` is what `@model_path/weights` means, as in coremltools."""
    from irt.formats.coreml import blobs, building, proto_reader

    return building.build(proto_reader.parse(model, name, blobs.BlobReader(weights_folder, "@model_path/weights/")))


def write_text(module: Module, folder: Path | None = None, weights_name: str = "") -> str:
    """The module as MIL text. Large weights go to the blob file `folder / weights_name`, which is made only if needed.

    Without a folder, a weight that lies in a blob file keeps its reference and any other is written inline.
    """
    from irt.formats.coreml import blobs, flattening, text_writer

    program = flattening.flatten(module, packaged=False)
    if folder is None:
        return text_writer.render(program, None)
    with blobs.BlobWriter(folder, weights_name or "weights/weight.bin") as writer:
        return text_writer.render(program, writer)


def write_model(module: Module, weights_folder: Path, *, obey_limits: bool = True) -> Any:
    """The module as a `Model` message, with its weights in `weights_folder / "weight.bin"`.

    What breaks one of Core ML's limits is mended, or else refused. Without `obey_limits`, it is written as it is.
    """
    from irt.formats.coreml import blobs, flattening, mending, proto_writer

    program = flattening.flatten(module, packaged=True)  # This also checks all that the limits take for granted.
    if obey_limits and (mended := mending.with_bounds(mending.within_limits(module), module.notes)) is not module:
        program = flattening.flatten(mended, packaged=True)
    with blobs.BlobWriter(weights_folder, "weight.bin", "@model_path/weights/") as writer:
        writer.open()
        return proto_writer.render(program, writer)


def write_package(module: Module, folder: Path, *, obey_limits: bool = True) -> None:
    """Make the empty `folder` an `.mlpackage`."""
    from irt.formats.coreml import bundles

    bundles.write_package(folder, lambda weights_folder: write_model(module, weights_folder, obey_limits=obey_limits))
