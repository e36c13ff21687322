"""Model files: telling which format one is in, reading it, and writing it safely."""

from irt.formats.registry import FORMATS, dumps, load, loads, save

__all__ = ["FORMATS", "dumps", "load", "loads", "save"]
