"""The cost of a whole process, measured in one way for every benchmark.

Run as a script, it starts the command that follows and prints the cost. A process counts the memory of whatever
started it towards its own peak, so the starter has to be small.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

Command = Sequence[str | os.PathLike[str]]
_PATIENCE = 10.0
"""A command is not run again once it has taken this many seconds."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of resident memory, with the pages of mapped files."""
    unmapped_megabytes: float
    """The peak without them, sampled every 10 ms. Only Linux tells; elsewhere it is `megabytes`."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


class Failure(Exception):
    pass


def measure(command: Command, runs: int = 1, before: Callable[[], object] = lambda: None) -> Cost:
    """The cost of the fastest of up to `runs` runs. `before` prepares for each."""
    costs: list[Cost] = []
    while len(costs) < runs and sum(cost.seconds for cost in costs) < _PATIENCE:
        before()
        done = subprocess.run([sys.executable, "-S", __file__, *command], capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"{os.path.basename(command[0])} failed: {''.join(done.stderr.splitlines()[-1:])}")
        costs.append(Cost(*json.loads(done.stdout)))
    return min(costs)


def _run(command: Command) -> tuple[int, Cost]:
    start, samples = time.perf_counter(), []
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def sample() -> None:
        with suppress(OSError):
            while True:
                with open(f"/proc/{process.pid}/status") as status:
                    samples.extend(int(line.split()[1]) * 1024 for line in status if line.startswith("RssAnon"))
                time.sleep(0.01)

    threading.Thread(target=sample, daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return status, Cost(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, max(samples, default=peak) / 1e6)


if __name__ == "__main__":
    status, cost = _run(sys.argv[1:])
    print(json.dumps(cost))
    sys.exit(status != 0)
