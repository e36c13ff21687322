"""Output that appears whole or not at all: it is made beside its place, then renamed into it."""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from irt.errors import Error

_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2, "/dev/fd/1": 1, "/dev/fd/2": 2}


def write(path: str | os.PathLike[str], chunks: Iterable[bytes | memoryview]) -> None:
    with replacing(path) as file:
        file.writelines(chunks)


def is_stream(path: Path) -> bool:
    """Whether `path` is a device or pipe, which can be written to but not replaced."""
    return str(path) in _DESCRIPTORS or (os.path.exists(path) and not (path.is_file() or path.is_dir()))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    path = Path(path)
    with _reported(path):
        if is_stream(path):
            with open(os.dup(_DESCRIPTORS[str(path)]) if str(path) in _DESCRIPTORS else path, "wb") as stream:
                yield stream
            return
        target = _resolved(path)
        if target.is_dir():
            raise Error("cannot write a file here: it is a folder", str(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise Error("cannot write it: it is read-only", str(path))
        with staging(target) as folder:
            with (folder / "new").open("wb") as file:
                yield file
            _finish(folder / "new", target)
            os.replace(folder / "new", target)


@contextmanager
def replacing_package(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty folder that takes the place of the model package `path` once the block ends without an error."""
    with _reported(Path(path)):
        target = _resolved(Path(path))
        if target.exists() and not _is_package_or_empty(target):
            raise Error("this exists and is not just a model package, so it will not be replaced", str(path))
        with staging(target) as folder:
            new = folder / "new"
            new.mkdir()
            yield new
            _finish(new, target)
            if not target.exists():
                new.rename(target)
            elif not _exchange(new, target):
                _swap_by_renaming(new, target)


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A private folder on the file system of `path`, gone when the block ends."""
    import tempfile

    with tempfile.TemporaryDirectory(".tmp", ".irt-", _resolved(path).parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def free_sibling(path: Path, suffix: str) -> Path:
    """The first of `model.suffix`, `model.1.suffix`, ... that does not exist."""
    return next(sibling for sibling in _siblings(path, suffix) if not os.path.lexists(sibling))


def add_sibling(path: Path, suffix: str, staged: Path) -> Path:
    """Move `staged` to `free_sibling`, unless an earlier sibling has its content. Returns the file that has it."""
    import filecmp

    for sibling in _siblings(path, suffix):
        if not os.path.lexists(sibling):
            _finish(staged, sibling)
            return staged.rename(sibling)
        if sibling.is_file() and filecmp.cmp(staged, sibling, shallow=False):
            break
    return sibling


def _siblings(path: Path, suffix: str) -> Iterator[Path]:
    path = _resolved(path)
    return (path.with_name(f"{path.stem}{f'.{n}' if n else ''}{suffix}") for n in itertools.count())


def _resolved(path: Path) -> Path:
    """Output goes where a symbolic link points, and the link stays."""
    return Path(os.path.realpath(path))


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write it: {error.strerror or error}", str(path)) from None


def _is_package_or_empty(path: Path) -> bool:
    # A web app has a Manifest.json too, and a package with the user's own files in it is more than a package.
    if not path.is_dir():
        return False
    entries = {entry.name for entry in path.iterdir()} - {".DS_Store"}
    return not entries or (entries == {"Manifest.json", "Data"} and (path / "Data" / "com.apple.CoreML").is_dir())


def _finish(new: Path, target: Path) -> None:
    """Give `new` the permissions of what it replaces, and flush it if a crash could otherwise lose both."""
    if target.exists():
        for file in filter(Path.is_file, [new, *new.rglob("*")]):
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        new.chmod(stat.S_IMODE(target.stat().st_mode))


def _exchange(a: Path, b: Path) -> bool:
    """Swap two paths in one step, if the system and the file system can."""
    import ctypes

    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.
    libc = ctypes.CDLL(None) if os.name == "posix" else None
    if renameat2 := getattr(libc, "renameat2", None):
        return bool(renameat2(here, bytes(a), here, bytes(b), swap) == 0)
    renamex_np = getattr(libc, "renamex_np", None)
    return renamex_np is not None and renamex_np(bytes(a), bytes(b), swap) == 0


def _swap_by_renaming(new: Path, target: Path) -> None:
    """A kill between the two renames leaves the old package whole, as `model.old.mlpackage`."""
    aside = target.rename(free_sibling(target, f".old{target.suffix}"))
    try:
        new.rename(target)
    except BaseException:
        aside.rename(target)
        raise
    with suppress(OSError):
        aside.rename(new)
