"""Output that appears whole or not at all: it is made beside its place, then renamed into it."""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

from irt.errors import Error
from irt.formats.coreml.ownership import why_not_just_a_package
from irt.formats.foreign import holds_weights, is_npz
from irt.ir.mapped import map_file

Objection: TypeAlias = Callable[[Path], str | None]
"""Says why a folder may hold more than an earlier output, as in "is not a model package"."""

_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2, "/dev/fd/1": 1, "/dev/fd/2": 2}


@dataclass
class _Output:
    """Files and packages that are made one after another, and appear together."""

    folders: ExitStack
    staged: dict[Path, Path] = field(default_factory=dict)
    """For each place, what is to go there. Where that was never made, the place is only cleared."""
    added: list[Path] = field(default_factory=list)
    """Files that replaced nothing, and so are in place already."""

    def stage(self, target: Path) -> Path:
        return self.folders.enter_context(_folder_beside(target)) / "new"


_output: ContextVar[_Output | None] = ContextVar("output", default=None)


@contextmanager
def together() -> Iterator[_Output]:
    """All that is replaced or removed within the block changes at its end, or after an error not at all."""
    if outer := _output.get():
        yield outer
        return
    with ExitStack() as folders:
        token = _output.set(output := _Output(folders))
        try:
            yield output
        except BaseException:
            for file in output.added:
                file.unlink()
            raise
        finally:
            _output.reset(token)
        _commit(output.staged)


def write(path: str | os.PathLike[str], chunks: Iterable[bytes | memoryview]) -> None:
    with replacing(path) as file:
        file.writelines(chunks)


def is_stream(path: Path) -> bool:
    """Whether `path` is a device or pipe, which can be written to but not replaced."""
    return str(path) in _DESCRIPTORS or (os.path.exists(path) and not (path.is_file() or path.is_dir()))


@contextmanager
def replacing(path: str | os.PathLike[str], with_npz: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error.

    It never replaces weights, except that `with_npz` one `.npz` may replace another.
    """
    path = Path(path)
    with reported(path):
        if is_stream(path):
            with open(os.dup(_DESCRIPTORS[str(path)]) if str(path) in _DESCRIPTORS else path, "wb") as stream:
                yield stream
            return
        _require_replaceable_file(path, with_npz)
        with _replacement(path) as new, new.open("wb") as file:
            yield file


@contextmanager
def replacing_package(path: str | os.PathLike[str], why_not: Objection = why_not_just_a_package) -> Iterator[Path]:
    """An empty folder that takes the place of the model package `path` once the block ends without an error."""
    path = Path(path)
    with reported(path):
        _require_replaceable_package(path, why_not)
        with _replacement(path) as new:
            new.mkdir()
            yield new


def remove(path: Path) -> None:
    """Remove an earlier output, provided that it could be replaced. Of a symbolic link, only the link goes."""
    with reported(path), together() as output:
        if path.is_dir():
            _require_replaceable_package(path)
        else:
            _require_replaceable_file(path)
        output.staged[path] = output.stage(path)


def spare_weights(path: Path, with_npz: bool = False) -> None:
    """Refuse `path` as the place of an output if it holds weights."""
    if os.path.isfile(path) and holds_weights(data := map_file(path)) and not (with_npz and is_npz(data)):
        raise Error("this file holds weights, so it will not be replaced", str(path))


def staging(path: Path) -> AbstractContextManager[Path]:
    """A private folder on the file system of `path`, gone when the block ends."""
    return _folder_beside(_resolved(path))


def free_sibling(path: Path, suffix: str) -> Path:
    """The first of `model.suffix`, `model.1.suffix`, ... that does not exist."""
    return _free(_siblings(_resolved(path), suffix))


def add_sibling(path: Path, suffix: str, staged: Path) -> Path:
    """Move `staged` to `free_sibling`, unless an earlier sibling has its content. Returns the file that has it."""
    import filecmp

    for sibling in _siblings(_resolved(path), suffix):
        if not os.path.lexists(sibling):
            with together() as output:
                output.added.append(staged.rename(sibling))
            break
        if sibling.is_file() and filecmp.cmp(staged, sibling, shallow=False):
            break
    return sibling


def _siblings(path: Path, suffix: str) -> Iterator[Path]:
    return (path.with_name(f"{path.stem}{f'.{n}' if n else ''}{suffix}") for n in itertools.count())


def _free(paths: Iterable[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def _resolved(path: Path) -> Path:
    """Output goes where a symbolic link points, and the link stays."""
    return Path(os.path.realpath(path))


@contextmanager
def _folder_beside(path: Path) -> Iterator[Path]:
    import tempfile

    with tempfile.TemporaryDirectory(".tmp", ".irt-", path.parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def reported(path: Path) -> Iterator[None]:
    """What the system refuses within the block is an error about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write it: {error.strerror or error}", str(path)) from None


def _require_replaceable_file(path: Path, with_npz: bool = False) -> None:
    if not _resolved(path).exists():
        return
    if path.is_dir():
        raise Error("cannot write a file here: it is a folder", str(path))
    if not os.access(path, os.W_OK):
        raise Error("cannot write it: it is read-only", str(path))
    spare_weights(path, with_npz)


def _require_replaceable_package(path: Path, why_not: Objection = why_not_just_a_package) -> None:
    if _resolved(path).exists() and (why := why_not(path)):
        raise Error(f"this exists and {why}, so it will not be replaced", str(path))


@contextmanager
def _replacement(path: Path) -> Iterator[Path]:
    """Where to make what replaces `path`. It gets the old permissions, and is flushed if a crash could lose both."""
    target = _resolved(path)
    with together() as output:
        yield (new := output.stage(target))
        if target.exists():
            for file in filter(Path.is_file, [new, *new.rglob("*")]):
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
            new.chmod(stat.S_IMODE(target.stat().st_mode))
        output.staged[target] = new


def _commit(staged: dict[Path, Path]) -> None:
    arrivals = [(new, target) for target, new in staged.items() if new.exists()]
    if len(staged) == len(arrivals) == 1 and _replace_in_one_step(*arrivals[0]):
        return
    # All that is old leaves before anything new comes, so not even a kill leaves a mixture.
    old = [target for target in staged if os.path.lexists(target)]
    aside = {target: _free(_siblings(target, f".old{target.suffix}")) for target in old}
    _rename_all([*aside.items(), *reversed(arrivals)])
    for target, moved in aside.items():
        with suppress(OSError):
            moved.rename(staged[target])


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """After an error or Ctrl-C, the moves that were made are taken back."""
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.rename(source)
        raise


def _replace_in_one_step(new: Path, target: Path) -> bool:
    if new.is_dir() and target.exists():
        return _exchange(new, target)
    os.replace(new, target)
    return True


def _exchange(a: Path, b: Path) -> bool:
    """Swap two paths in one step, if the system and the file system can."""
    import ctypes

    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.
    libc = ctypes.CDLL(None) if os.name == "posix" else None
    if renameat2 := getattr(libc, "renameat2", None):
        return bool(renameat2(here, bytes(a), here, bytes(b), swap) == 0)
    renamex_np = getattr(libc, "renamex_np", None)
    return renamex_np is not None and renamex_np(bytes(a), bytes(b), swap) == 0
