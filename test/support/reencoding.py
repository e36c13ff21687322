"""coremltools as the judge of a package: it loads the package, and encodes its program again."""

import struct
import tempfile
from pathlib import Path

from coreml_support import judged, spec_of, weights_folder

ZEROS = "zeros"


def assert_encoded_as_by_coremltools(package):
    """The same ops in the same order, with the same parameters, the same bytes in each constant and the same types."""
    from coremltools.converters.mil.backend.mil.load import MILProtoExporter
    from coremltools.converters.mil.mil.passes.pass_registry import PASS_REGISTRY

    spec, program = spec_of(package), judged(package)
    PASS_REGISTRY["common::dedup_op_and_var_names"](program)  # Loading makes constants, whose names may be taken.
    with tempfile.TemporaryDirectory() as folder:
        exporter = MILProtoExporter(program, folder, spec.specificationVersion)
        again = exporter.export()
        exporter.blob_writers.clear()  # This closes the file of weights.
        theirs = _functions(again, Path(folder))
    ours = _functions(spec.mlProgram, weights_folder(package))
    assert ours.keys() == theirs.keys()
    for name in ours:
        for our, their in zip(ours[name], theirs[name], strict=True):
            assert our == their, f"{our}\nbut coremltools writes\n{their}"


def _functions(program, weights):
    return {
        name: [
            ("inputs", sorted((each.name, _type(each.type)) for each in function.inputs), function.opset),
            *_block(function.block_specializations[function.opset], weights, {}),
        ]
        for name, function in program.functions.items()
    }


def _block(block, weights, meanings):
    """Each op that is no constant. In `meanings`, a constant stands for its bytes and a variable for its number."""

    def define(variables):
        for each in variables:
            meanings[each.name] = f"%{len(types)}", _type(each.type)
            types.append(each)

    types = meanings.setdefault(None, [])
    define(block.inputs)
    for op in block.operations:
        if op.type == "const":
            meanings[op.outputs[0].name] = _value(op.attributes["val"], weights)
            continue
        parameters = {name: [_value(value, weights)] for name, value in op.attributes.items() if name != "name"}
        for name, bound in op.inputs.items():
            parameters[name] = [
                meanings.get(each.name, each.name) if each.name else _value(each.value, weights)
                for each in bound.arguments
            ]
        if op.type == "linear" and parameters.get("bias", [None])[0] in (None, ZEROS):
            parameters["bias"] = [ZEROS]  # It is optional, but coremltools writes it out.
        if op.type == "topk":  # So is this, and the type of the result says the same.
            parameters.pop("output_indices_dtype", None)
        yield op.type, parameters, [_type(each.type) for each in op.outputs]
        for nested in op.blocks:
            yield from _block(nested, weights, meanings)
        define(op.outputs)
    yield "return", [meanings.get(name, name) for name in block.outputs]


def _type(type):
    """Without the sizes, of which coremltools infers some that irt leaves open, and the other way round."""
    return (type.tensorType.dataType, type.tensorType.rank) if type.HasField("tensorType") else type.WhichOneof("type")


def _value(value, weights):
    if not value.HasField("blobFileValue"):
        tensor = value.immediateValue.tensor
        if (floats := [*tensor.bytes.values, *tensor.floats.values]) and not any(floats):
            return ZEROS
        return _type(value.type), value.immediateValue.SerializeToString(deterministic=True)
    with open(weights / Path(value.blobFileValue.fileName).name, "rb") as file:
        file.seek(value.blobFileValue.offset)
        _, code, size, start = struct.unpack("<IIQQ", file.read(24))
        file.seek(start)
        data = file.read(size)
    return (_type(value.type), code, size, hash(data)) if any(data) else ZEROS
