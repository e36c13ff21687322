"""Trying what IREE has compiled on made-up inputs, since its tiling and its fusion can be silently wrong."""

from __future__ import annotations

import functools
from collections.abc import Callable
from enum import Enum, auto

from irt.analysis.closeness import LOSSY_TOLERANCE, as_wide, relative_l2
from irt.dialects import expanded
from irt.errors import Error
from irt.inputs import with_tensor_interface
from irt.ir import Array, Module, is_float
from irt.samples import generate_inputs
from irt.targets.apart import Apart
from irt.targets.executable import Executable
from irt.targets.numpy import run_seconds
from irt.targets.running import run

_MOST_SECONDS = 60


class Verdict(Enum):
    RIGHT = auto()
    WRONG = auto()
    UNKNOWN = auto()


class Trial:
    """Compares compiled forms of `module` with one run of it on NumPy."""

    def __init__(self, module: Module, load: Callable[[bytes], Executable], is_possible: bool) -> None:
        self._module, self._load, self._is_possible = module, load, is_possible

    def verdict(self, compiled: bytes) -> Verdict:
        if not (self._is_possible and self._reference):
            return Verdict.UNKNOWN
        module, inputs, expected = self._reference
        try:
            actual = Apart(module.main, "IREE", self._load, compiled)(inputs).values()
        except Error:
            return Verdict.WRONG
        narrow = any(is_float(x) and x.dtype.bits < 32 for op in module.body.walk() if op.operands for x in op.results)
        allowed = LOSSY_TOLERANCE if narrow else LOSSY_TOLERANCE / 10
        errors = (relative_l2(as_wide(found), as_wide(right)) for found, right in zip(actual, expected))
        return Verdict.RIGHT if all(error <= allowed for error in errors) else Verdict.WRONG

    @functools.cached_property
    def _reference(self) -> tuple[Module, dict[str, Array], list[Array]] | None:
        """The module, inputs and NumPy's outputs, unless it cannot run there or would take too long."""
        try:
            module = with_tensor_interface(self._module)
            plain = expanded(module)
            if sum(run_seconds(function)[0] for function in plain.functions) > _MOST_SECONDS:
                return None
            inputs = generate_inputs(plain.main)
            return module, inputs, list(run(module, inputs, "numpy").values())
        except Error:
            return None
