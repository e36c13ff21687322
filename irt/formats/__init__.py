"""Reading and writing models."""

from irt.formats.registry import FORMATS, dumps, load, loads, save

__all__ = ["FORMATS", "dumps", "load", "loads", "save"]
