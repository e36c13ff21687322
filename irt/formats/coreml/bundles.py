"""The folders that Core ML models come in: `.mlpackage`, and the compiled `.mlmodelc`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, EncodeError

from irt.errors import InputError, UnsupportedError
from irt.formats.coreml import building, description, proto_reader
from irt.formats.coreml.blobs import LFS_POINTER, BlobReader, member
from irt.formats.coreml.messages import MODEL
from irt.formats.coreml.syntax import Program, legacy_model, located
from irt.formats.mapped import map_file
from irt.ir import Module

_MANIFEST, _AUTHOR = "Manifest.json", "com.apple.CoreML"
# Identifiers need only differ within a package. Fixed ones make equal models equal files.
_MODEL_ID, _WEIGHTS_ID = "7A1E5C0D-3B52-4F6E-9C41-0D8E2B6A9F01", "7A1E5C0D-3B52-4F6E-9C41-0D8E2B6A9F02"
_ITEMS = {_MODEL_ID: ("model.mlmodel", "CoreML Model Specification"), _WEIGHTS_ID: ("weights", "CoreML Model Weights")}


def read(path: Path) -> Module:
    notes: list[str] = []
    with located(str(path)):
        if not path.is_dir():
            program = _read_model(path, None)
        elif (path / _MANIFEST).exists():
            program = _read_package(path)
        elif (path / "model.mil").exists():
            program = _read_compiled(path, notes)
        elif (path / "model.espresso.net").exists() or (path / "model0").is_dir():
            raise legacy_model("pipeline" if (path / "model0").is_dir() else "neuralNetwork")
        else:
            raise InputError(
                f"the folder has neither the {_MANIFEST} of a package nor the model.mil of a compiled model"
            )
    module = building.build(program)
    module.notes += notes
    return module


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


def _read_package(path: Path) -> Program:
    try:
        manifest = json.loads(_contents(path / _MANIFEST))
        relative = "Data/" + manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{_MANIFEST} is damaged or truncated: it does not name the model") from None
    store = _store(path / _MANIFEST)
    return _read_model(member(path, relative, store), store, str(path))


def _read_model(file: Path, store: Path | None, name: str | None = None) -> Program:
    try:
        model = MODEL.Model.FromString(_contents(file))
    except DecodeError:
        raise InputError(f"{file.name} is truncated, damaged, nested too deeply or no Core ML model") from None
    return proto_reader.parse(model, name or str(file), BlobReader(file.parent, store=store))


def _read_compiled(path: Path, notes: list[str]) -> Program:
    from irt.formats.coreml import text_reader

    store = _store(path / "model.mil")
    file = member(path, "model.mil", store)
    try:
        text = _contents(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text") from None
    program = text_reader.parse(text, str(file), BlobReader(path, store=store))
    header = member(path, "coremldata.bin", store)
    if found := header.is_file() and _compiled_description(map_file(header)[:]):
        description.read(found, program)
    else:
        notes.append(f"{header} is missing or unreadable, so the model's metadata and descriptions are left out")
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
    return None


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
