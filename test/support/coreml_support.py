"""Shared by the tests of Core ML's formats."""

from irt.formats import coreml
from irt.ir import UnknownWeight, Weight


def program(signature, body, results="y", opset=18, attributes=""):
    """MIL text whose first statement is on line 4."""
    return f"program(1.3)\n{{\nfunc main<ios{opset}>({signature}) {attributes} {{\n{body}\n}} -> ({results});\n}}"


def read(text, folder=None):
    return coreml.read_text(text, "model.mil", folder)


def package(module, folder):
    folder.mkdir()
    coreml.write_package(module, folder)
    return folder


def weights_folder(package):
    return package / "Data/com.apple.CoreML/weights"


def spec_of(package):
    import coremltools

    return coremltools.utils.load_spec(str(package))


def judged(package):
    """The package in coremltools' own IR, which type-checks each op."""
    from coremltools.converters.mil.frontend.milproto import load

    spec = spec_of(package)
    return load.load(spec, spec.specificationVersion, str(weights_folder(package)))


def plain(item):
    """An attribute, with weights as their bits."""
    if isinstance(item, UnknownWeight):
        return item.type, item.name
    if isinstance(item, Weight):
        return item.type, item.array().tolist() if item.type.dtype.kind == "string" else item.array().tobytes()
    if isinstance(item, dict):
        return {name: plain(value) for name, value in item.items()}
    return [plain(value) for value in item] if isinstance(item, list | tuple) else item


def structure(module):
    """All that a module holds but its locations, for comparing."""

    def block(block):
        return [(value.name, value.type) for value in block.arguments], [op(item) for item in block]

    def op(op):
        results = [(value.name, value.type) for value in op.results]
        return op.name, results, [value.name for value in op.operands], plain(op.attrs), [block(b) for b in op.regions]

    return plain(module.attrs), block(module.body)
