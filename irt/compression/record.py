"""The bits of each compressed weight of a module, and the error that compression measured for it."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from irt.dialects import view
from irt.dialects.mil.form import USER_METADATA
from irt.ir import Module, Value, Weight
from irt.shapes import Shape
from irt.toolkit import is_compressed

_KEY = "irt.layer_errors"
"""In a package's metadata: a JSON object with the error for each fingerprint."""


class CompressedLayer(NamedTuple):
    name: str
    """That of the first op that reads it."""
    shape: Shape
    form: str
    bits: float
    """For each element, with its share of the tables and scales."""
    error: float | None
    """The relative L2 error of the layer's result, if irt compressed it."""


def _fingerprint(meanings: Weight) -> str:
    """Of a weight's tables or scales. It outlasts transposes and fp16, as the names of ops would not."""
    with np.errstate(all="ignore"):
        halves = meanings.array().astype(np.float16)
    return f"{zlib.crc32(np.sort(halves.view(np.uint16), axis=None).tobytes()):08x}"


def _recorded(module: Module) -> dict[str, float]:
    with suppress(ValueError, TypeError, AttributeError):  # Anyone can edit a package's metadata.
        return {key: float(error) for key, error in json.loads(module.attrs.get(USER_METADATA, {}).get(_KEY)).items()}
    return {}


def record_errors(module: Module, errors: Mapping[Weight, float]) -> None:
    """`errors` is by the tables or scales of each weight."""
    recorded = _recorded(module) | {_fingerprint(key): float(f"{error:.3g}") for key, error in errors.items()}
    text = json.dumps(recorded, separators=(",", ":"))
    module.attrs[USER_METADATA] = {**module.attrs.get(USER_METADATA, {}), _KEY: text}


def _parts(x: Value) -> Iterator[Weight]:
    if x.weight:
        yield x.weight
    elif x.op:
        yield from (part for operand in x.op.operands for part in _parts(operand))


def compressed_layers(module: Module, function: str | None = None) -> list[CompressedLayer]:
    """Those of `function`, or else of the entry point, of a module in either form."""
    recorded, module = _recorded(module), module.copy()
    view(module)
    layers: list[CompressedLayer] = []
    for op in (module.function(function) if function else module.main).body.walk(opaque=False):
        if not (op.traits.vocabulary and op.results and is_compressed(x := op.result) and x.size):
            continue
        if not (readers := [user for user in x.users if not user.traits.weight]):
            continue
        parts = list(_parts(x))
        codes, meanings = parts[0].type.dtype, op.operands[1].weight
        is_palette = any(each.producer("palette_lookup") for each in (x, op.operands[0]))
        name = next((y.name for y in (*readers[0].results, x) if y.name), f"{readers[0].name}_{len(layers)}")
        error = recorded.get(_fingerprint(meanings)) if recorded and meanings and meanings.known else None
        bits = 8 * sum(part.type.nbytes for part in parts) / int(x.size)
        layers.append(
            CompressedLayer(name, x.shape, f"{codes.bits}-bit palette" if is_palette else codes.name, bits, error)
        )
    return layers
