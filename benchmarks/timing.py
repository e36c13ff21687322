"""The time and the error of one run of a model, measured in one way for every benchmark."""

import time
import timeit
from collections.abc import Callable, Iterable, Mapping

import numpy as np

_ROUNDS, _SECONDS = 4, 0.15


def time_in_turns(calls: Mapping[str, Callable[[], object]], cpu_time: bool = False) -> dict[str, float]:
    """The least milliseconds of each call. They take turns, so that a busy moment falls on all alike."""
    for call in calls.values():
        call()
    rounds = [{label: _milliseconds(call, cpu_time) for label, call in calls.items()} for _ in range(_ROUNDS)]
    return {label: min(each[label] for each in rounds) for label in calls}


def _milliseconds(call: Callable[[], object], cpu_time: bool) -> float:
    """The shortest of several runs, or their mean CPU time, which other processes disturb less."""
    start, times = time.process_time(), []
    while time.process_time() - start < _SECONDS:
        times.append(timeit.timeit(call, number=1))
    return 1e3 * ((time.process_time() - start) / len(times) if cpu_time else min(times))


def relative_error(outputs: Iterable[object], expected: Iterable[np.ndarray]) -> float:
    """The greatest relative L2 error of any output."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([np.linalg.norm(np.asarray(found) - right) / np.linalg.norm(right) for found, right in pairs]))
