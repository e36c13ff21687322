"""Loading and saving: which format serves which file."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from irt.errors import Error, InputError, UsageError, describe
from irt.formats import atomic
from irt.formats.foreign import refuse_foreign
from irt.formats.format import FORMATS, Format, Source
from irt.ir import Module
from irt.ir.mapped import map_file
from irt.manager import written

_OTHER_SUFFIXES = {".bc": "mlirbc"}


def load(path: str | os.PathLike[str], *, rehearse: bool = False) -> Module:
    """The model in a file or folder, in dialect form. The content decides the format.

    With `rehearse`, a forked child reads bytecode first, so that damage which would crash or hang MLIR is an error.
    """
    path = Path(path)
    if not os.path.isdir(path):
        return _read(Source(map_file(path), str(path), path.parent, rehearse=rehearse))
    # The reader of packages also says what a folder lacks that no format claims.
    format = next((each for each in FORMATS if each.recognises_folder(path)), FORMATS["mlpackage"])
    module = format.read_folder(path)
    module.format = format.name
    return module


def loads(data: bytes | str, name: str = "<stdin>", first_line: int = 1, *, rehearse: bool = False) -> Module:
    """The model in `data`, which messages call `name` and count from `first_line`."""
    encoded = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return _read(Source(encoded, name, None, first_line, rehearse))


def _read(source: Source) -> Module:
    format = next((each for each in FORMATS if each.recognises(source)), None)
    if format is None:
        refuse_foreign(source.data, source.name)
        format = FORMATS["mlir"]
    try:
        module = format.read(source)
    except (Error, OSError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it cannot be read as {format.name}: {describe(error)}", source.name) from error
    module.format = format.name
    return module


def dumps(module: Module, format: str = "mlir", debug_info: bool = False) -> bytes:
    """The bytes of a one-file format. `debug_info` adds locations to MLIR text; bytecode always has them."""
    chosen = FORMATS[format]
    return b"".join(chosen.chunks(_prepared(module, chosen), debug_info))


def _prepared(module: Module, format: Format) -> Module:
    return module if format.is_viewed else written(module, format.dialect)


def output_format(module: Module, path: str | os.PathLike[str], format: str | None = None) -> Format:
    """`format`, else the one that the suffix of `path` names, else one like that which `module` was read from."""
    if format := format or _named_by(Path(path).suffix.lower()):
        return FORMATS[format]
    origin = FORMATS[module.format or "mlir"]
    chosen = FORMATS[origin.saved_as or origin.name]
    if chosen.dialect not in (None, module.dialect):
        return FORMATS["mlir"]
    return FORMATS[chosen.streamed_as] if chosen.streamed_as and atomic.is_stream(Path(path)) else chosen


def _named_by(suffix: str) -> str | None:
    names = {f".{name}": name for name in FORMATS.names} | _OTHER_SUFFIXES
    if suffix and suffix not in names:
        import difflib

        if meant := difflib.get_close_matches(suffix, names, 1, cutoff=0.8):
            raise UsageError(f"no format has the suffix {suffix}; did you mean {meant[0]}? If not, give --emit")
    return names.get(suffix)


def save(module: Module, path: str | os.PathLike[str], format: str | None = None, debug_info: bool = False) -> None:
    """Write `module` whole or not at all, in the format that `output_format` chooses."""
    chosen = output_format(module, path, format)
    chosen.write(_prepared(module, chosen), Path(path), debug_info)


def chunk_paths(path: str | os.PathLike[str], count: int) -> list[Path]:
    """The places of `count` chunks of `path`, and then of those that an earlier output had beyond that number."""
    whole = Path(path)
    places = (whole.with_stem(f"{whole.stem}_chunk{number}") for number in itertools.count(1))
    return [*itertools.islice(places, count), *itertools.takewhile(os.path.lexists, places)]


def save_chunks(chunks: Sequence[Module], path: str | os.PathLike[str]) -> None:
    """Write `chunks` as `model_chunk1`, `model_chunk2`, ..., all or none. They replace all chunks of that name."""
    places = chunk_paths(path, len(chunks))
    stale = places[len(chunks) :]
    if stale and not all(map(os.path.lexists, places)):
        raise Error("this is no chunk of an earlier output, but would pass for the next one; move it", str(stale[0]))
    with atomic.reported(Path(path)), atomic.together():
        for place in stale:
            atomic.remove(place)
        for chunk, place in zip(chunks, places):
            save(chunk, place)
