"""Keeping an object in a child process, so that a crash in a vendor's runtime is an error and not the end of irt."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

from irt.errors import Error, describe

Held = TypeVar("Held")
Result = TypeVar("Result")
P = ParamSpec("P")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
_SECONDS_TO_EXIT = 5
_LOG_SHOWN = 500


class _Process(NamedTuple):
    child: subprocess.Popen[bytes]
    log: IO[bytes]
    close: weakref.finalize[..., Any]


_started: list[_Process] = []


def start_early() -> None:
    """Start the process of the next `Isolated` now, so that it does its imports while this one works."""
    if not _started:
        _started.append(_start())


def _start() -> _Process:
    log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the child)
    scratch = tempfile.mkdtemp(prefix="irt-child-")  # A child that crashes cannot clean up after itself.
    # Not a fork, which Apple's frameworks and JAX's threads do not survive.
    child = subprocess.Popen(
        [sys.executable, "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=os.environ | {"TMPDIR": scratch},
    )
    return _Process(child, log, weakref.finalize(child, _stop, child, log, scratch))


class Isolated(Generic[Held]):
    """What `create(*args)` gives, in a fresh Python process that lives until `close`, or until this is collected.

    Functions go to the child by name, so it must be able to import them. Arguments and results are pickled. An error
    of irt's own is raised again as it is. Any other, and the death of the child, is an `Error` that names `title`.
    """

    def __init__(self, title: str, create: Callable[P, Held], *args: P.args, **kwargs: P.kwargs) -> None:
        self._title = title
        self._child, self._log, self.close = _started.pop() if _started else _start()
        weakref.finalize(self, self.close)
        self._ask(create, args, kwargs)

    def call(self, method: Callable[Concatenate[Held, P], Result], *args: P.args, **kwargs: P.kwargs) -> Result:
        """What `method(held, *args)` returns in the child."""
        result: Result = self._ask(method, args, kwargs)
        return result

    def _ask(self, *request: object) -> Any:
        if not self.close.alive:
            raise Error(f"{self._title} is no longer running")
        assert self._child.stdin and self._child.stdout
        self._log.seek(0)  # The child shares the offset. Only what it says of this request can explain a crash.
        self._log.truncate()
        try:
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            outcome, answer = pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            crash = Error(f"{self._title} crashed {self._last_words()}")
            self.close()
            raise crash from None
        except BaseException:  # After an interruption, the next answer would be taken for that of another request.
            self._child.kill()
            self.close()
            raise
        if outcome == "returned":
            return answer
        raise answer if isinstance(answer, Error) else Error(f"{self._title} failed: {answer}")

    def _last_words(self) -> str:
        status = self._child.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(0)
        said = " ".join(self._log.read().decode(errors="replace").split())
        return f"({how}): {said[:_LOG_SHOWN]}" if said else f"({how})"


def _stop(child: subprocess.Popen[bytes], log: IO[bytes], scratch: str) -> None:
    with log:
        try:
            child.communicate(timeout=_SECONDS_TO_EXIT)  # The end of its input tells the child to leave.
        except subprocess.TimeoutExpired:
            child.kill()
            child.communicate()
    shutil.rmtree(scratch, ignore_errors=True)


def _serve() -> None:
    """The child's side: the first request creates the object, and the others are its methods."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    with suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    held: list[object] = []
    while requests.peek(1):  # type: ignore[union-attr]
        function, args, kwargs = pickle.load(requests)
        try:
            result = function(*held, *args, **kwargs)
            answer: tuple[str, object] = ("returned", result if held else None)
            held = held or [result]
        except Exception as error:
            answer = ("raised", error if isinstance(error, Error) else describe(error))
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
