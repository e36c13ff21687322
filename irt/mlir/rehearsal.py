"""Trying native code in a child process first: MLIR's bytecode reader trusts its input, and may crash or hang on it."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable


def survives(action: Callable[[], object], cpu_seconds: float) -> bool:
    """Whether `action` returns or raises within the time. Only a process with no other thread at work may ask."""
    if not hasattr(os, "fork"):
        return True
    if child := os.fork():
        return not os.WIFSIGNALED(os.waitpid(child, 0)[1])
    try:
        import faulthandler
        import resource

        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        action()
    finally:
        os._exit(0)
