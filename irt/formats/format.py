"""What a file format supplies."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from irt.errors import UsageError
from irt.formats import atomic
from irt.ir import Module
from irt.ir.mapped import Bytes
from irt.plugins import Registry


@dataclass(frozen=True)
class Source:
    """The contents of one file, or of standard input."""

    data: Bytes
    name: str
    """What messages call it."""
    folder: Path | None = None
    """Where the files are that it refers to."""
    first_line: int = 1
    rehearse: bool = False
    """Whether a reader that could crash on damaged data should try it in a child process first."""

    @cached_property
    def text(self) -> bytes:
        """The data without a byte order mark, and with Unix line ends."""
        return self.data[:].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


class Format:
    """A kind of file or folder. `define_format`, or an entry point in the group `irt.formats`, makes one known.

    A format overrides the methods for what it can do: reading a file, reading a folder, writing, or any of those.
    """

    name: str
    """What `--emit` calls it. It is also the suffix."""
    dialect: str | None = None
    """The one dialect that it holds, if there is one. A module is converted to that before it is written."""
    backend: str | None = None
    """The backend that its files are made for, on which `--check` runs them. By default, that of their dialect."""
    saved_as: str | None = None
    """For a format that is only read: the one in which a module from it is saved by default."""
    streamed_as: str | None = None
    """For a format that is a folder: the one that stands for it on standard output."""
    is_viewed = False
    """Whether it holds the viewed form, so that a module is given to it as it is."""

    @property
    def is_readable(self) -> bool:
        return type(self).read is not Format.read or type(self).read_folder is not Format.read_folder

    def recognises(self, source: Source) -> bool:
        """Whether the contents are of this format. It should look at the first bytes only."""
        return False

    def read(self, source: Source) -> Module:
        """The module in dialect form. Raises `InputError` if the file is damaged."""
        raise NotImplementedError

    def recognises_folder(self, path: Path) -> bool:
        return False

    def read_folder(self, path: Path) -> Module:
        raise NotImplementedError

    def warm_up(self) -> None:
        """Called before the passes run, so that a writer that is slow to start can do so in the background."""

    def chunks(self, module: Module, debug_info: bool) -> Iterable[bytes | memoryview]:
        """The bytes of a module in dialect form, in any number of pieces."""
        raise UsageError(f"irt cannot write the format {self.name}")

    def write(self, module: Module, path: Path, debug_info: bool) -> None:
        """Write a module in dialect form, whole or not at all."""
        atomic.write(path, self.chunks(module, debug_info))


FORMATS = Registry[Format]("format", "irt.formats")
define_format = FORMATS.add
