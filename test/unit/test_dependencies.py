"""The private parts of other packages that irt uses. They may move in any release, so each package has an upper bound.

To raise a bound, install the new release and run these tests.
"""

import importlib
import re
import tomllib

import jax
import pytest
from repository import ROOT

PRIVATE = {
    "coremltools": {
        "coremltools.proto.MIL_pb2": "DataType Program",
        "coremltools.proto.Model_pb2": "Model ModelDescription",
        "coremltools.proto.FeatureTypes_pb2": "ArrayFeatureType ImageFeatureType",
        "coremltools.converters.mil.backend.mil.load": "MILProtoExporter.export",
        "coremltools.converters.mil.frontend.milproto.load": "load",
    },
    "iree-base-compiler": {
        "iree.compiler._mlir_libs._mlir": "globals.dialect_search_modules",
        "iree.compiler.tools.binaries": "find_tool",
    },
    "jaxlib": {
        "jaxlib.cpu._lapack": "initialize",
        "jaxlib.utils": "absl_set_min_log_level",
        "jaxlib.mlir._mlir_libs._mlir": "globals.dialect_search_modules",
        "jaxlib.mlir._mlir_libs._chlo": "register_dialect",
        "jaxlib.mlir._mlir_libs._jax_mlir_ext": "register_dialects",
        "jaxlib.mlir._mlir_libs._mlirHlo": "register_mhlo_dialect",
        "jaxlib.mlir._mlir_libs._sdy": "register_dialect",
        "jaxlib.mlir._mlir_libs._stablehlo": "register_dialect register_stablehlo_passes get_current_version "
        "get_smaller_version serialize_portable_artifact deserialize_portable_artifact",
    },
}
PARTS = [(module, name) for parts in PRIVATE.values() for module, names in parts.items() for name in names.split()]


def assert_has(thing, called, path):
    for name in path.split("."):
        assert hasattr(thing, name), f"irt uses the private {called}.{path}, which this release does not have"
        thing = getattr(thing, name)


@pytest.mark.parametrize(("module", "path"), PARTS)
def test_a_private_part_is_in_its_place(module, path):
    assert_has(importlib.import_module(module), module, path)


@pytest.mark.parametrize("field", ["_hlo", "_executable", "_platforms", "const_args"])
def test_a_lowered_function_has_its_private_fields(field):
    assert_has(jax.jit(abs).lower(1.0), "jax.stages.Lowered", f"_lowering.{field}")


def test_a_coremltools_model_has_its_proxy():
    import coremltools as ct

    model = ct.models.MLModel(ct.proto.Model_pb2.Model(), skip_model_load=True)
    assert_has(model, "coremltools.models.MLModel", "__proxy__")


@pytest.mark.parametrize("package", [*PRIVATE, "jax"])
def test_the_package_has_an_upper_bound(package):
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(re.match(rf"{package}>=.*,<\d", each) for each in required)


def test_every_private_import_is_listed():
    listed = {module for module, _ in PARTS}
    source = "".join(path.read_text() for path in (ROOT / "irt").rglob("*.py"))
    imports = re.findall(r"from ((?:jax|jaxlib|iree|coremltools)\b[\w.]*) import ([\w, ]+)", source)
    imported = {(module, f"{module}.{name.split()[0]}") for module, names in imports for name in names.split(",")}
    assert not [name for module, name in imported if "._" in name and listed.isdisjoint((module, name))]
