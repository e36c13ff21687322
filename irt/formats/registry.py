"""Which reader and writer serve which file. Each is imported only when it is needed."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable
from pathlib import Path

from irt.errors import Error, InputError, UsageError, unknown_name
from irt.formats import atomic
from irt.formats.foreign import holds_weights, refuse_foreign
from irt.formats.mapped import Bytes, map_file
from irt.ir import Module

FORMATS = ("mlir", "mlirbc", "mil", "mlpackage", "mlmodelc", "vmfb")
"""Each is also its suffix. `mlmodelc` is only read, and `vmfb` only written."""

_SUFFIXES = {f".{format}": format for format in (*FORMATS, "mlmodel")} | {".bc": "mlirbc"}
_BYTECODE_MAGIC = b"ML\xefR"
_MIL_START = re.compile(rb"(?:\s|//[^\n]*)*+program\s*\(")


def load(path: str | os.PathLike[str], *, rehearse: bool = False) -> Module:
    """The model in a file or bundle, in dialect form. A file's content decides its format.

    With `rehearse`, a forked child reads bytecode first, so that damage which would crash or hang MLIR is an error.
    """
    path = Path(path)
    if os.path.isdir(path) or path.suffix == ".mlmodel":
        from irt.formats import coreml

        module = coreml.read_bundle(path)
        module.format = "mlmodelc" if (path / "model.mil").exists() else "mlpackage"
        return module
    return _read(map_file(path), str(path), path.parent, 1, rehearse)


def loads(data: bytes | str, name: str = "<stdin>", first_line: int = 1, *, rehearse: bool = False) -> Module:
    """The model in `data`, which messages call `name` and count from `first_line`."""
    encoded = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return _read(encoded, name, None, first_line, rehearse)


def _read(data: Bytes, name: str, folder: Path | None, first_line: int, rehearse: bool) -> Module:
    if data[:4] == _BYTECODE_MAGIC:
        from irt.formats.mlir.bytecode import read_bytecode

        format, module = "mlirbc", read_bytecode(data, name, rehearse)
    else:
        refuse_foreign(data, name)
        text = data[:].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        if _MIL_START.match(text):
            from irt.formats import coreml

            format, module = "mil", coreml.read_text(_decoded(text, name, first_line), name, folder, first_line)
        else:
            from irt.formats.mlir.text import read_text

            format, module = "mlir", read_text(text, name, first_line)
    if format != "mil" and module.dialect == "mil":
        from irt.dialects.mil.verifier import verify

        verify(module)
    module.format = format
    return module


def _decoded(text: bytes, name: str, first_line: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        line = first_line + text.count(b"\n", 0, error.start)
        raise InputError("this is not UTF-8; save the file as UTF-8", f"{name}:{line}") from None


def dumps(module: Module, format: str = "mlir", debug_info: bool = False) -> bytes:
    """The bytes of a one-file format. `debug_info` adds locations to MLIR text; bytecode always has them."""
    return b"".join(_chunks(module, format, debug_info))


def output_format(module: Module, path: str | os.PathLike[str], format: str | None = None) -> str:
    """`format`, else the one that the suffix of `path` names, else the one that `module` was read from."""
    suffix = Path(path).suffix.lower()
    if format := format or _SUFFIXES.get(suffix):
        return format
    if suffix:
        import difflib

        if meant := difflib.get_close_matches(suffix, _SUFFIXES, 1, cutoff=0.8):
            raise UsageError(f"no format has the suffix {suffix}; did you mean {meant[0]}? If not, give --emit")
    if module.format in ("mlpackage", "mlmodelc"):
        return "mil" if atomic.is_stream(Path(path)) else "mlpackage"
    return module.format or "mlir"


def save(module: Module, path: str | os.PathLike[str], format: str | None = None, debug_info: bool = False) -> None:
    """Write `module` whole or not at all, in the format that `output_format` chooses."""
    path, format = Path(path), output_format(module, path, format)
    if path.is_file() and holds_weights(map_file(path)):
        raise Error("this file holds weights, so a model will not replace it", str(path))
    if format == "mlpackage":
        from irt.formats import coreml

        written = _written(module, "mil")
        with atomic.replacing_package(path) as folder:
            coreml.write_package(written, folder)
    elif format == "mil" and not atomic.is_stream(path):
        _save_mil(_written(module, "mil"), path)
    else:
        atomic.write(path, _chunks(module, format, debug_info))


def _save_mil(module: Module, path: Path) -> None:
    """The weights go to a file that is new, or that holds the same bytes already: other models may use any other."""
    from irt.formats import coreml

    with atomic.replacing(path) as file, atomic.staging(path) as folder:
        staged = folder / atomic.free_sibling(path, ".weights.bin").name
        text = coreml.write_text(module, folder, staged.name)
        if staged.exists():
            kept = atomic.add_sibling(path, ".weights.bin", staged)
            text = text.replace(f'/{staged.name}"', f'/{kept.name}"')
        file.write(text.encode())


def _chunks(module: Module, format: str, debug_info: bool) -> Iterable[bytes | memoryview]:
    if format == "mlir":
        from irt.formats.mlir.text import write_text

        return write_text(_written(module), debug_info)
    if format == "mlirbc":
        from irt.formats.mlir.bytecode import write_bytecode

        return write_bytecode(_written(module))
    if format == "mil":
        from irt.formats import coreml

        return [coreml.write_text(_written(module, "mil")).encode()]
    if format == "vmfb":
        from irt.targets import iree

        return [iree.compile(module)]
    if format == "mlpackage":
        raise UsageError("an .mlpackage is a folder, so it needs a path: give one with -o")
    if format in ("mlmodelc", "mlmodel"):
        raise UsageError(f"irt cannot write an .{format}; write an .mlpackage, which Xcode or Core ML compiles")
    raise unknown_name("format", format, FORMATS)


def _written(module: Module, dialect: str | None = None) -> Module:
    if not module.viewed and dialect in (None, module.dialect):
        return module  # Spares loading the dialects' tables.
    from irt.dialects import written

    return written(module, dialect)
