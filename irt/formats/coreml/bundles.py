"""The folders that Core ML models come in: `.mlpackage`, and the compiled `.mlmodelc`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, EncodeError

from irt.errors import InputError, UnsupportedError
from irt.formats.coreml import building, description, proto_reader
from irt.formats.coreml.blobs import LFS_POINTER, BlobReader, member
from irt.formats.coreml.messages import MODEL
from irt.formats.coreml.syntax import Program, legacy_model, located
from irt.ir import Module
from irt.ir.mapped import map_file

_MANIFEST, _AUTHOR = "Manifest.json", "com.apple.CoreML"
# Identifiers need only differ within a package. Fixed ones make equal models equal files.
_MODEL_ID, _WEIGHTS_ID = "7A1E5C0D-3B52-4F6E-9C41-0D8E2B6A9F01", "7A1E5C0D-3B52-4F6E-9C41-0D8E2B6A9F02"
_ITEMS = {_MODEL_ID: ("model.mlmodel", "CoreML Model Specification"), _WEIGHTS_ID: ("weights", "CoreML Model Weights")}


def read(path: Path) -> Module:
    with located(str(path)):
        if not path.is_dir():
            program = proto_reader.parse(_message(path), str(path), BlobReader(path.parent))
        elif (path / _MANIFEST).exists():
            program = _read_package(path)
        elif (path / "model.mil").exists():
            program = _read_compiled(path)
        elif (path / "model.espresso.net").exists() or (path / "model0").is_dir():
            raise legacy_model("pipeline" if (path / "model0").is_dir() else "neuralNetwork")
        else:
            raise InputError(
                f"the folder has neither the {_MANIFEST} of a package nor the model.mil of a compiled model"
            )
    return building.build(program)


def _contents(file: Path) -> bytes:
    if not os.path.isfile(file):
        raise InputError(f"{file} is missing; is the model incomplete?")
    if (data := map_file(file)[:]).startswith(LFS_POINTER):
        raise InputError(f"{file} is only a Git LFS pointer (`git lfs pull` fetches it)")
    return data


def _store(file: Path) -> Path | None:
    """The folder of a Hugging Face cache that `file` is a link into. The bundle's other files then are, too."""
    folder = Path(os.path.realpath(file)).parent
    return folder if file.is_symlink() and folder.name == "blobs" else None


@contextmanager
def _json(file: Path) -> Iterator[Any]:
    """The contents of `file`. It is blamed for any failure to find in them what should be there."""
    try:
        yield json.loads(_contents(file))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{file.name} is damaged or truncated") from None


def _message(file: Path) -> Any:
    try:
        return MODEL.Model.FromString(_contents(file))
    except DecodeError:
        raise InputError(f"{file.name} is truncated, damaged, nested too deeply or no Core ML model") from None


def _read_package(path: Path) -> Program:
    store = _store(path / _MANIFEST)
    with _json(member(path, _MANIFEST, store)) as manifest:
        entries = manifest["itemInfoEntries"]
        files = {key: member(path, "Data/" + entry["path"], store) for key, entry in entries.items()}
        file = files[manifest["rootModelIdentifier"]]
    model = _message(file)
    for item in files.values():
        if item.name in _OVERLAYS and item.is_file():
            with _json(item) as overlay:
                _OVERLAYS[item.name](overlay, model.description)
    return proto_reader.parse(model, str(path), BlobReader(file.parent, store=store))


def _edit_metadata(overlay: Any, described: Any) -> None:
    fields = {
        "Description": "shortDescription",
        "VersionString": "versionString",
        "Author": "author",
        "License": "license",
    }
    for key, field in fields.items():
        setattr(described.metadata, field, overlay.get(f"MLModel{key}Key", getattr(described.metadata, field)))
    described.metadata.userDefined.update(overlay.get("MLModelCreatorDefinedKey", {}))


def _edit_features(overlay: Any, described: Any) -> None:
    for key, group in (("Inputs", described.input), ("Outputs", described.output), ("States", described.state)):
        for feature in group:
            edits = overlay.get(key, {}).get(feature.name, {})
            feature.shortDescription = edits.get("MLFeatureShortDescription", feature.shortDescription)


_OVERLAYS = {"Metadata.json": _edit_metadata, "FeatureDescriptions.json": _edit_features}
"""Xcode leaves the model's message alone, and keeps what is edited in it in these items of the package."""


def _read_compiled(path: Path) -> Program:
    from irt.formats.coreml import text_reader

    store = _store(path / "model.mil")
    file, header = member(path, "model.mil", store), member(path, "coremldata.bin", store)
    try:
        text = _contents(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text") from None
    program = text_reader.parse(text, str(file), BlobReader(path, store=store))
    try:
        description.read(_compiled_description(_contents(header)), program)
    except InputError as error:  # The program is whole without it, and may have been edited.
        program.notes.append(f"irt leaves out the descriptions of the inputs and outputs: {error.cause}")
    return program


def _compiled_description(data: bytes) -> Any:
    """The `ModelDescription` in `coremldata.bin`. It follows its 64-bit length, after an undocumented header."""
    for start in range(8, min(len(data), 512)):
        length = int.from_bytes(data[start - 8 : start], "little")
        if 0 < length <= len(data) - start:
            try:
                found = MODEL.ModelDescription.FromString(data[start : start + length])
            except DecodeError:
                continue
            if found.output or found.functions:
                return found
    raise InputError("coremldata.bin holds no description")


def write_package(folder: Path, write_model: Callable[[Path], Any]) -> None:
    """`write_model` fills the weights folder that it is given, and returns the `Model` message."""
    data = folder / "Data" / _AUTHOR
    model = write_model(data / "weights")
    try:
        (data / "model.mlmodel").write_bytes(model.SerializeToString(deterministic=True))
    except EncodeError:
        raise UnsupportedError("the program is over protobuf's limit of 2 GB, not counting its weight file") from None
    items = {
        identifier: {"author": _AUTHOR, "description": what, "name": name, "path": f"{_AUTHOR}/{name}"}
        for identifier, (name, what) in _ITEMS.items()
    }
    manifest = {"fileFormatVersion": "1.0.0", "itemInfoEntries": items, "rootModelIdentifier": _MODEL_ID}
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=4) + "\n")
