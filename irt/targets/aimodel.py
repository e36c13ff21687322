"""Core AI's `.aimodel`: a folder with a program in MLIR's bytecode, its hash, and metadata.

Apple's package writes the bytecode, but never sees the large weights: short markers stand for them, and are replaced
as the file is written. Every format is imported to read a file, so this one imports what it needs late.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from irt.dialects.coreai import OUTPUT_ONLY, STORED
from irt.errors import InputError, UsageError
from irt.formats import Format, atomic
from irt.formats.foreign import is_file_browser_litter
from irt.ir import (
    BOOL,
    DYNAMIC,
    F32,
    STATE,
    U8,
    Block,
    DType,
    FileLocation,
    Function,
    Module,
    Op,
    TensorType,
    Value,
    Weight,
)

_Features: TypeAlias = list[tuple[str, str]]
"""Names, each with the description of its type."""

_PROGRAM, _HASH, _METADATA = "main.mlirb", "main.hash", "metadata.json"
_OWN_METADATA = "creatorDefinedMetadata"
_ORDER = "irt.inputs."
"""With a function's name, the key for the order of its inputs and states, which Core AI lists apart."""
_DECOMPRESSIONS = ("coreai.lut_to_dense", "coreai.blockwise_shift_scale")


def stored_at(module: Module) -> Path | None:
    """The model that `module` was read from, if it was read from one."""
    return next((Path(op.attrs["path"]) for op in module.main.body if op.name == STORED), None)


class AIModel(Format):
    name = "aimodel"
    dialect = backend = "coreai"
    streamed_as = "mlir"

    def recognises_folder(self, path: Path) -> bool:
        return (path / _PROGRAM).is_file() or path.suffix == ".aimodel"

    def read_folder(self, path: Path) -> Module:
        """Only the interface is read, which is enough to run the model."""
        import json

        from irt.targets import coreai_wheel

        child = coreai_wheel.acquire()
        try:
            functions = child.call(coreai_wheel.Wheel.describe, path.absolute())
            own = json.loads((path / _METADATA).read_bytes()).get(_OWN_METADATA, {})
        except Exception as error:
            raise InputError(f"it cannot be read as a Core AI model: {error}", str(path)) from None
        finally:
            coreai_wheel.release(child)
        module = Module("coreai", _settings(own), FileLocation(str(path)))
        for name, (inputs, outputs, states) in functions.items():
            module.add(_stub(name, inputs, outputs, states, own.get(_ORDER + name, []), path))
        return module

    def warm_up(self) -> None:
        from irt.targets.isolation import start_early

        start_early()

    def write(self, module: Module, path: Path, debug_info: bool) -> None:
        import json

        from irt.dialects.coreai.text import state_positions
        from irt.targets import coreai_wheel

        if stored_at(module):
            raise UsageError(OUTPUT_ONLY)
        with atomic.replacing_package(path, _why_not_just_a_model) as folder:
            (folder / _HASH).write_bytes(_write_and_hash(_program(module, folder / _PROGRAM), folder / _PROGRAM))
            metadata: dict[str, Any] = {"assetVersion": "2.0", "producer": f"coreai-core {coreai_wheel.VERSION}"}
            orders = {_ORDER + each.name: each.input_names for each in module.functions if state_positions(each)}
            metadata[_OWN_METADATA] = _settings(module.attrs) | orders
            (folder / _METADATA).write_text(json.dumps(metadata, indent=2))


def _write_and_hash(chunks: Iterable[bytes | memoryview], path: Path) -> bytes:
    """The two take about as long, so each chunk is hashed in another thread while it is written."""
    import hashlib
    from concurrent.futures import ThreadPoolExecutor

    digest = hashlib.sha256()
    with path.open("wb") as file, ThreadPoolExecutor(1) as hasher:
        for chunk in chunks:
            hashing = hasher.submit(digest.update, chunk)
            file.write(chunk)
            hashing.result()
    return digest.digest()


def _settings(attrs: dict[str, Any]) -> dict[str, Any]:
    """What irt itself has noted of a model, such as its entry point."""
    return {name: item for name, item in attrs.items() if name.startswith("irt.") and isinstance(item, int | str)}


def _why_not_just_a_model(folder: Path) -> str | None:
    if not folder.is_dir():
        return "is not a Core AI model"
    names = {entry.name for entry in folder.iterdir() if not is_file_browser_litter(entry.name)}
    if strays := sorted(name for name in names if name not in (_PROGRAM, _HASH, _METADATA) or (folder / name).is_dir()):
        return f"holds {strays[0]}, which is no part of a Core AI model"
    return "is not a Core AI model" if names and _PROGRAM not in names else None


def _program(module: Module, scratch: Path) -> Iterable[bytes | memoryview]:
    import hashlib

    from irt.dialects.coreai.text import spell
    from irt.inputs import require_known_weights
    from irt.ir.sharing import DistinctWeights
    from irt.mlir.layout import Blob, replace_blobs
    from irt.targets import coreai_wheel

    require_known_weights(module)
    foldable, distinct, names = _foldable(module), DistinctWeights(), dict[Weight, str]()
    markers, held_back, contents = dict[str, bytes](), dict[bytes, Blob](), list[bytes | None]()

    def resource_of(op: Op) -> str | None:
        weight: Weight = op.attrs["value"]
        is_plain = weight.type.dtype.bits >= 8 or (weight.type.dtype is BOOL and weight.splat is not None)
        if is_plain and (weight.is_small or weight.splat is not None):
            return None
        blob = Blob(weight.size if weight.type.dtype is BOOL else weight.type.nbytes, _packed(weight))
        is_needed = weight.is_small or not foldable.isdisjoint(op.result.users)
        contents.append(b"".join(blob.chunks) if is_needed else None)
        if is_needed:
            return "pending"
        name = names.setdefault(distinct.add(weight), f"weight_{len(names)}")
        # The zeros end any search for a splat before it runs past the marker.
        markers[name] = bytes(32) + hashlib.sha256(name.encode()).digest()
        held_back[markers[name]] = blob
        return name

    text, child = spell(module, resource_of), coreai_wheel.acquire()
    try:
        child.call(coreai_wheel.Wheel.serialise, text, markers, contents, scratch)
    finally:
        coreai_wheel.release(child)
    return replace_blobs(scratch.read_bytes(), held_back)


def _foldable(module: Module) -> set[Op]:
    """The ops that Apple's writer may compute, for which it needs the real elements of their operands.

    It leaves compressed weights alone, and a transpose that only matrix products read.
    """
    found: set[Op] = set()
    for op in module.body.walk():
        if op.name not in _DECOMPRESSIONS and all(x.op in found for x in op.operands):
            found.add(op)

    def is_spared(op: Op) -> bool:
        return op.name == "coreai.transpose" and all(
            user.name.endswith("batch_matmul") and user not in found for user in op.result.users
        )

    return {op for op in found if not is_spared(op)}


def _packed(weight: Weight) -> Iterable[bytes | memoryview]:
    """A boolean takes a byte. Other small elements share theirs, as in Core ML."""
    from irt.dialects.mil.bits import pack

    dtype = U8 if weight.type.dtype is BOOL else weight.type.dtype
    yield from (pack(block.reshape(-1), dtype).data for block in weight.blocks())


def _stub(
    name: str, inputs: _Features, outputs: _Features, states: _Features, order: list[str], path: Path
) -> Function:
    takes, gives = [*inputs, *states], [*outputs, *((f"{state}_next", type) for state, type in states)]
    takes.sort(key=lambda feature: order.index(feature[0]) if feature[0] in order else 0)

    def body(*arguments: Value) -> list[Value]:
        types = [_read_type(*each, path) for each in gives]
        return Op(STORED, arguments, types, {"path": str(path.absolute())}, location=FileLocation(str(path))).results

    function = Function.create(name, Block.trace([_read_type(*each, path) for each in takes], body, "func.return"))
    function.op.attrs["arg_attrs"] = [{STATE: True} if feature in states else {} for feature in takes]
    function.name_inputs([name for name, _ in takes])
    function.name_outputs([name for name, _ in gives])
    return function


def _read_type(name: str, description: str, path: Path) -> TensorType:
    if not (found := re.fullmatch(r"NDArray \((Bool|U?Int\d+|Float\d+|ComplexFloat32)(?:, (.*))?\)", description)):
        raise InputError(f"'{name}' is a {description}, for which irt has no array", str(path))
    sizes = re.findall(r"\?|\d+", found[2] or "")
    dtype = F32.as_complex if found[1].startswith("Complex") else DType.of(found[1].lower())
    return TensorType(tuple(DYNAMIC if size == "?" else int(size) for size in sizes), dtype)


FORMAT = AIModel()
