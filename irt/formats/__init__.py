"""Reading and writing models."""

from irt.formats.registry import FORMATS, dumps, load, loads, output_format, save

__all__ = ["FORMATS", "dumps", "load", "loads", "output_format", "save"]
