"""Running a model on NumPy, XLA, IREE, or a backend that a plug-in adds."""

from irt.targets.executable import Executable
from irt.targets.running import BACKENDS, Backend, define_backend, load, run

__all__ = ["BACKENDS", "Backend", "Executable", "define_backend", "load", "run"]
