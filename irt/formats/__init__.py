"""Reading and writing models."""

from irt.formats.format import FORMATS, Format, Source, define_format
from irt.formats.registry import chunk_paths, dumps, load, loads, output_format, save, save_chunks

__all__ = [
    "FORMATS", "Format", "Source", "chunk_paths", "define_format", "dumps", "load", "loads", "output_format", "save",
    "save_chunks",
]  # fmt: skip
