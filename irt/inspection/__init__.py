"""Reports on a model: what it holds, and which of its ops are predicted eligible for Apple's Neural Engine."""

from irt.inspection.model import InspectedOp, Inspection, inspect

__all__ = ["InspectedOp", "Inspection", "inspect"]
