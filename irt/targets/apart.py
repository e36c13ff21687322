"""Running compiled code in a child process, for a backend that crashes on some valid models."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from irt.ir import Array, Function
from irt.targets.executable import Executable
from irt.targets.isolation import Isolated

_Loaded = dict[int, Executable]
_children: dict[str, Isolated[_Loaded]] = {}
"""One for each backend, since importing it takes longer than compiling a small model."""
_in_use = weakref.WeakValueDictionary[int, Executable]()
_keys, _lock = itertools.count(), threading.Lock()


class Apart(Executable):
    """What `load(code)` gives in the child of the backend `title`. The child must be able to import `load`."""

    def __init__(self, function: Function, title: str, load: Callable[[bytes], Executable], code: bytes) -> None:
        super().__init__(function)
        with _lock:
            if title not in _children or not _children[title].close.alive:
                _children[title] = Isolated(title, _Loaded)
            self._child, self._key = _children[title], next(_keys)
            _in_use[self._key] = self
            self._child.call(_load, self._key, load, code, set(_in_use))

    def stage(self, arrays: list[Array]) -> Callable[[], Sequence[Any]]:
        def call() -> list[Array]:
            with _lock:
                return self._child.call(_run, self._key, arrays)

        return call


def _load(loaded: _Loaded, key: int, load: Callable[[bytes], Executable], code: bytes, in_use: set[int]) -> None:
    for unused in loaded.keys() - in_use:
        del loaded[unused]
    loaded[key] = load(code)


def _run(loaded: _Loaded, key: int, arrays: list[Array]) -> list[Array]:
    return loaded[key].fetch(loaded[key].stage(arrays)())
