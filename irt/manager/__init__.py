"""The pass manager: finding passes by name, reading pipeline text, and running its steps."""

from irt.manager.running import PassManager, run_steps, written

__all__ = ["PassManager", "run_steps", "written"]
