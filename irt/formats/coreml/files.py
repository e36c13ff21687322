"""The kinds of file that hold a Core ML model."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NoReturn

from irt.errors import InputError, UsageError
from irt.formats import atomic, coreml
from irt.formats.format import Format, Source
from irt.ir import Module

_MIL_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n]*)*+program\s*\(")


class MilText(Format):
    name = dialect = "mil"

    def recognises(self, source: Source) -> bool:
        return bool(_MIL_START.match(source.data))

    def read(self, source: Source) -> Module:
        try:
            text = source.text.decode()
        except UnicodeDecodeError as error:
            line = source.first_line + source.text.count(b"\n", 0, error.start)
            raise InputError("this is not UTF-8; save the file as UTF-8", f"{source.name}:{line}") from None
        return coreml.read_text(text, source.name, source.folder, source.first_line)

    def chunks(self, module: Module, debug_info: bool) -> list[bytes]:
        return [coreml.write_text(module).encode()]

    def write(self, module: Module, path: Path, debug_info: bool) -> None:
        """The weights go to a file that is new, or that holds the same bytes: other models may use any other."""
        if atomic.is_stream(path):
            super().write(module, path, debug_info)
            return
        with atomic.replacing(path) as file, atomic.staging(path) as folder:
            staged = folder / atomic.free_sibling(path, ".weights.bin").name
            text = coreml.write_text(module, folder, staged.name)
            if staged.exists():
                kept = atomic.add_sibling(path, ".weights.bin", staged)
                text = text.replace(f'/{staged.name}"', f'/{kept.name}"')
            file.write(text.encode())


class Package(Format):
    name, dialect, streamed_as = "mlpackage", "mil", "mil"

    def recognises_folder(self, path: Path) -> bool:
        return (path / "Manifest.json").exists()

    def read_folder(self, path: Path) -> Module:
        return coreml.read_bundle(path)

    def chunks(self, module: Module, debug_info: bool) -> NoReturn:
        raise UsageError("an .mlpackage is a folder, so it needs a path: give one with -o")

    def write(self, module: Module, path: Path, debug_info: bool) -> None:
        with atomic.replacing_package(path) as folder:
            coreml.write_package(module, folder)


class _OnlyRead(Format):
    dialect, saved_as = "mil", "mlpackage"

    def chunks(self, module: Module, debug_info: bool) -> NoReturn:
        raise UsageError(f"irt cannot write an .{self.name}; write an .mlpackage, which Xcode or Core ML compiles")


class CompiledModel(_OnlyRead):
    name = "mlmodelc"

    def recognises_folder(self, path: Path) -> bool:
        return (path / "model.mil").exists()

    def read_folder(self, path: Path) -> Module:
        return coreml.read_bundle(path)


class Specification(_OnlyRead):
    name = "mlmodel"

    def recognises(self, source: Source) -> bool:
        """A protobuf message has no signature."""
        return source.folder is not None and source.name.endswith(".mlmodel")

    def read(self, source: Source) -> Module:
        return coreml.read_bundle(Path(source.name))


MIL, PACKAGE, COMPILED_MODEL, SPECIFICATION = MilText(), Package(), CompiledModel(), Specification()
