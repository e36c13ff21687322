"""Reading and writing models."""

from irt.formats.format import FORMATS, Format, Source, define_format
from irt.formats.registry import dumps, load, loads, output_format, save

__all__ = ["FORMATS", "Format", "Source", "define_format", "dumps", "load", "loads", "output_format", "save"]
