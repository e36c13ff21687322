"""Which files of a folder belong to the Core ML package in it, and so may go when that is replaced."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from irt.formats.foreign import is_file_browser_litter

_DATA = Path("Data", "com.apple.CoreML")
_USUAL = {Path("Manifest.json"), _DATA / "model.mlmodel", _DATA / "weights" / "weight.bin"}


def why_not_just_a_package(folder: Path) -> str | None:
    """None if `folder` is empty, or a package with nothing of a user's in it, at any depth."""
    if not folder.is_dir():
        return "is not a model package"
    entries = [entry for entry in folder.rglob("*") if not is_file_browser_litter(entry.name)]
    if entries and not (folder / _DATA).is_dir():  # A web app has a Manifest.json too.
        return "is not a model package"
    files = {entry.relative_to(folder) for entry in entries if entry.is_symlink() or not entry.is_dir()}
    if strays := sorted(file for file in files - _USUAL if not _is_named_by_package(file, folder)):
        return f"holds {strays[0]}, which is no part of the model package"
    return None


def _is_named_by_package(file: Path, folder: Path) -> bool:
    """Whether the manifest lists `file`, or the model has weights in it."""
    import json

    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        manifest = json.loads((folder / "Manifest.json").read_bytes())
        items = {key: Path("Data", entry["path"]) for key, entry in manifest["itemInfoEntries"].items()}
        if file in items.values():
            return True
        model = items[manifest["rootModelIdentifier"]]
        reference = f"@model_path/{file.relative_to(model.parent).as_posix()}".encode()
        # In protobuf a string follows its length, which tells it from the start of a longer one.
        return bytes([len(reference)]) + reference in (folder / model).read_bytes()
    return False
