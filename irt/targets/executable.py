"""What every backend makes of a model."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt.inputs import Arrays, match_inputs
from irt.ir import Array, Function


class Executable(ABC):
    """A function that is ready to be run any number of times."""

    def __init__(self, function: Function) -> None:
        self.function = function
        """Gives the names and types of the inputs and outputs."""

    @abstractmethod
    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Any]]:
        """Put the inputs where the backend wants them. The result runs the model and waits for its outputs.

        Such an output may be an input of a later run without being fetched, and may be used up by it.
        """

    def fetch(self, results: Sequence[Any]) -> list[Array]:
        return list(map(np.asarray, results))

    @property
    def output_names(self) -> list[str]:
        return self.function.output_names

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        return dict(zip(self.output_names, self.fetch(self._staged(inputs)())))

    def benchmark(self, inputs: Arrays, seconds: float = 2, fewest: int = 5, most: int = 1000) -> list[float]:
        """The time in seconds of each of several runs, after one to warm up. Copying arrays is not counted."""
        call = self._staged(inputs)

        def timed() -> float:
            start = time.perf_counter()
            call()
            return time.perf_counter() - start

        return timed_runs(timed, seconds, fewest, most)

    def _staged(self, inputs: Arrays) -> Callable[[], Sequence[Any]]:
        return self.stage(list(match_inputs(self.function, inputs).values()))


def timed_runs(run: Callable[[], float], seconds: float, fewest: int, most: int) -> list[float]:
    """The times that `run` gives, after one to warm up, until they add up to `seconds`."""
    run()
    times: list[float] = []
    while len(times) < fewest or (sum(times) < seconds and len(times) < most):
        times.append(run())
    return times
