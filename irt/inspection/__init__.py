"""Reports on a model: what it holds, and which of its ops are predicted eligible for Apple's Neural Engine."""

from irt.inspection.comparison import Agreement, Comparison, compare
from irt.inspection.inspecting import inspect
from irt.inspection.model import InspectedOp, Inspection
from irt.inspection.record import Record, RecordedOp, is_record, parse_record, read_record, record_plan

__all__ = [
    "Agreement", "Comparison", "InspectedOp", "Inspection", "Record", "RecordedOp", "compare", "inspect", "is_record",
    "parse_record", "read_record", "record_plan",
]  # fmt: skip
