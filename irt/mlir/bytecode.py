"""MLIR bytecode, and StableHLO's portable artifacts."""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Iterable

from irt.errors import Error, InputError
from irt.ir import Module
from irt.ir.mapped import Bytes
from irt.mlir.bindings import Handle, diagnosis, first_line, iree, jaxlib, new_context, operations
from irt.mlir.exporter import GenericText, export_module
from irt.mlir.reading import import_structured, utf8_names
from irt.mlir.rehearsal import survives
from irt.mlir.splicing import StandIns, cut_weights

NEWEST_PORTABLE_VERSION = "1.25.1"
"""IREE cannot load the `dot_general` of later ones."""

_PORTABLE_DIALECTS = {"func", "stablehlo", "chlo", "mhlo", "sdy", "arith"}


def read_bytecode(data: Bytes, file: str, rehearse: bool = False) -> Module:
    damaged = InputError("this MLIR bytecode is cut short or damaged", file)
    try:
        slim, restore = cut_weights(data)
    except ValueError:
        raise damaged from None
    is_portable = slim.startswith(b"StableHLO", 5)
    parse = functools.partial(_deserialize if is_portable else _parse, slim, file)
    if rehearse:
        new_context(jaxlib() if is_portable else iree())  # Or both processes would load the bindings.
        if not survives(lambda: _spell_out(parse()), cpu_seconds=3 + 5e-6 * len(slim)):
            raise InputError(f"{damaged.cause}, or an attribute in it is vast", file)
    with utf8_names(file):
        return import_structured(parse(), file, restore)


def artifact_version(data: bytes) -> str | None:
    """The version of StableHLO that can read `data`, if it is a portable artifact."""
    found = re.match(rb"(?s).{5}StableHLO_v(\d+\.\d+\.\d+)\0", data)
    return found[1].decode() if found else None


def _spell_out(parsed: Handle) -> None:
    """Bytecode stores equal parts once, so a few bytes can stand for an attribute or a type that never ends."""
    parsed.operation.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True, large_elements_limit=0)


def _deserialize(artifact: bytes, file: str) -> Handle:
    context = new_context(jaxlib())
    from jaxlib.mlir._mlir_libs import _stablehlo

    causes = _collect_errors(context)
    try:
        return _stablehlo.deserialize_portable_artifact(context, artifact)
    except ValueError:
        version = artifact[5:40].partition(b"\0")[0].decode(errors="replace")
        reader = f"jaxlib reads up to v{_stablehlo.get_current_version()}"
        raise InputError(f"cannot read this {version} artifact ({reader}): {''.join(causes[:1])}", file) from None


def _parse(bytecode: bytes, file: str) -> Handle:
    """Plain bytecode is stable only within one build of MLIR, so each gets a try."""
    causes = []
    for load in (jaxlib, iree) if b"sdy\0" in bytecode else (iree, jaxlib):
        ir = load()
        try:
            return ir.Module.parse(bytecode, new_context(ir))
        except ir.MLIRError as error:
            causes.append(diagnosis(error)[0])
    raise InputError(f"cannot read this MLIR bytecode: {causes[0]}; if another MLIR wrote it, save it as text", file)


def is_portable(module: Module) -> bool:
    """Whether a portable artifact can hold the ops of `module`."""
    dialects = {op.name.partition(".")[0] for op in module.body.walk()}
    return module.dialect == "stablehlo" and dialects <= _PORTABLE_DIALECTS


def write_bytecode(module: Module, newest: str = NEWEST_PORTABLE_VERSION) -> Iterable[bytes | memoryview]:
    """The file in pieces: a portable artifact of StableHLO, at most `newest`, and plain bytecode of anything else."""
    stand_ins = StandIns(module)
    text = GenericText(module, stand_ins.spell, debug_info=True)
    # jaxlib writes the artifacts, and lacks the dialect of quantised types.
    if not is_portable(module) or b"dense_resource<" in text.text or b"!quant." in text.text:
        file = io.BytesIO()
        text.parse().operation.write_bytecode(file)
        return stand_ins.splice(file.getvalue())
    if b'"chlo.top_k"(' in text.text:
        return [_serialize(_expand_chlo(export_module(module, jaxlib())), module, newest)]
    parsed = text.parse(jaxlib())
    before = _computing_ops(parsed)
    artifact = _serialize(parsed, module, newest)
    if stand_ins.weights and _computing_ops(parsed) != before:  # Serializing folded something, maybe a stand-in.
        return [_serialize(export_module(module, jaxlib()), module, newest)]
    return stand_ins.splice(artifact)


def _computing_ops(parsed: Handle) -> int:
    ops = operations(parsed, jaxlib())
    return sum(len(op.operands) > 0 and op.name != "builtin.unrealized_conversion_cast" for op in ops)


def _expand_chlo(parsed: Handle) -> Handle:
    """The bytecode of `chlo.top_k` differs between builds, so it travels as a composite, as from `jax.export`."""
    from jaxlib.mlir._mlir_libs import _stablehlo
    from jaxlib.mlir.passmanager import PassManager

    _stablehlo.register_stablehlo_passes()
    passes = "stablehlo-wrap-in-composite{op-names=chlo.top_k version=1},func.func(chlo-legalize-to-stablehlo)"
    PassManager.parse(f"builtin.module({passes})", parsed.context).run(parsed.operation)
    return parsed


def _serialize(parsed: Handle, module: Module, newest: str) -> bytes:
    from jaxlib.mlir._mlir_libs import _stablehlo

    causes = _collect_errors(parsed.context)
    version = functools.reduce(
        _stablehlo.get_smaller_version, (newest, NEWEST_PORTABLE_VERSION), _stablehlo.get_current_version()
    )
    try:
        return bytes(_stablehlo.serialize_portable_artifact(parsed, version, True))
    except ValueError:
        raise Error(f"cannot make a portable artifact: {''.join(causes[:1])}; write text", module.location) from None


def _collect_errors(context: Handle) -> list[str]:
    """StableHLO's functions would print their errors."""
    causes: list[str] = []

    def collect(diagnostic: Handle) -> bool:
        causes.append(first_line(diagnostic))
        return True

    context.attach_diagnostic_handler(collect)
    return causes
