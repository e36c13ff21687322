"""Turning a language model that reads a whole sequence into one that decodes it step by step, with a cache."""

from irt.decoding.functions import CacheForm, add_steps, is_decoder
from irt.decoding.generation import Decoder
from irt.decoding.length import limit_length
from irt.decoding.tables import require_rows_for_context

__all__ = ["CacheForm", "Decoder", "add_steps", "is_decoder", "limit_length", "require_rows_for_context"]
