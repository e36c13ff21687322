"""Core ML's protobuf messages, without the rest of coremltools, which takes ten times as long to import."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from irt.dialects.mil.schema import MIL_DTYPES
from irt.errors import UsageError


def _import(name: str) -> Any:
    package = "coremltools.proto"
    if package not in sys.modules:
        if not (spec := importlib.util.find_spec("coremltools")) or not spec.origin:
            raise UsageError("Core ML packages need coremltools: pip install coremltools")
        package = f"{__name__}_of_coremltools"
        stub = sys.modules.setdefault(package, ModuleType(package))
        stub.__path__ = [str(Path(spec.origin).with_name("proto"))]
    return importlib.import_module(f"{package}.{name}")


MIL, MODEL, FEATURES = map(_import, ("MIL_pb2", "Model_pb2", "FeatureTypes_pb2"))

DATA_TYPES = {
    dtype: MIL.DataType.Value(name.upper().replace("FP", "FLOAT").replace("BF", "BFLOAT"))
    for name, dtype in MIL_DTYPES.items()
}
"""The number of each element type in `MIL.proto`."""
