"""The samples that a user gives, and the functions that they are for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from irt.errors import InputError
from irt.formats.arrays import read_arrays
from irt.inputs.matching import Arrays, match_inputs
from irt.ir import Array, Function

_SUFFIXES = (".npz", ".safetensors")


class Sample(dict[str, Any]):
    """Arrays by name, and what messages call them."""

    def __init__(self, arrays: Mapping[str, Any], name: str) -> None:
        super().__init__(arrays)
        self.name = name


def read_samples(sources: Iterable[Arrays]) -> list[Sample]:
    """Each source is a sample's arrays, a file of them, or a folder of such files."""
    samples: list[Sample] = []
    for source in sources:
        if isinstance(source, Mapping):
            samples.append(Sample(source, getattr(source, "name", f"sample {len(samples) + 1}")))
            continue
        paths = [Path(source)]
        if os.path.isdir(source):
            paths = sorted(path for path in paths[0].glob("[!.]*") if path.suffix.lower() in _SUFFIXES)
            if not paths:
                raise InputError(f"this folder has no {' or '.join(_SUFFIXES)} file of sample inputs", str(source))
        samples += [Sample(read_arrays(path), str(path)) for path in paths]
    return samples


def assign_samples(functions: Sequence[Function], samples: Iterable[Arrays]) -> dict[str, list[Sample]]:
    """For each function's name, the samples that fit it, matched to its inputs. One that fits none is an error."""
    assigned: dict[str, list[Sample]] = {function.name: [] for function in functions}
    for sample in read_samples(samples):
        errors: dict[Function, InputError] = {}
        for function in functions:
            try:
                arrays: dict[str, Array] = match_inputs(function, sample)
                assigned[function.name].append(Sample(arrays, sample.name))
            except InputError as error:
                errors[function] = error
        if len(errors) == len(functions):
            which = f"it fits no function; for '{functions[0].module.main.name}', " * (len(functions) > 1)
            raise InputError(which + errors.get(functions[0].module.main, errors[functions[0]]).cause, sample.name)
    return assigned
