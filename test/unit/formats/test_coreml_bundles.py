"""Packages, compiled models and weight files, with coremltools as the judge."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from coreml_support import judged, package, plain, program, read, spec_of, structure, weights_folder

import irt.formats
from irt.dialects.mil import form
from irt.dialects.mil.schema import MIL_DTYPES
from irt.errors import InputError, UnsupportedError
from irt.formats import coreml
from irt.formats.coreml.blobs import BlobReader, BlobWriter, Reference
from irt.ir import F32, ArrayWeight, DerivedWeight, TensorType

WEIGHTS = np.arange(64, dtype=np.float32).reshape(8, 8)
LINEAR = program(
    "tensor<fp32, [1, 8]> x",
    f"tensor<fp32, [1, 8]> y = linear(weight = tensor<fp32, [8, 8]>({WEIGHTS.tolist()}), x = x);",
)


@pytest.fixture
def linear(tmp_path):
    return package(read(LINEAR), tmp_path / "é linear.mlpackage")


def converted(kind):
    """A model that coremltools made."""
    import coremltools as ct
    from coremltools.converters.mil import Builder as mb
    from coremltools.converters.mil.mil import get_new_symbol, types

    options = {"minimum_deployment_target": ct.target.iOS18, "skip_model_load": True}
    options["pass_pipeline"] = ct.PassPipeline.EMPTY
    if kind == "state":
        specs = [mb.StateTensorSpec((2,), types.fp16), mb.TensorSpec((2,), types.fp16)]

        @mb.program(input_specs=specs, opset_version=ct.target.iOS18)
        def source(cache, x):
            return mb.mul(x=mb.coreml_update_state(state=cache, value=mb.add(x=mb.read_state(input=cache), y=x)), y=x)

        return ct.convert(source, **options)

    @mb.program(input_specs=[mb.TensorSpec((1, 3, get_new_symbol(), get_new_symbol()))], opset_version=ct.target.iOS18)
    def source(x):
        return mb.reduce_mean(x=x, axes=[2, 3], name="scores")

    ranges = (1, 3, ct.RangeDim(2, 9, default=4), ct.RangeDim(3, 8, default=5))
    shape = ranges if "ranges" in kind else ct.EnumeratedShapes([(1, 3, 4, 5), (1, 3, 6, 7)], default=(1, 3, 6, 7))
    input = ct.ImageType("x", shape, color_layout=ct.colorlayout.BGR) if "image" in kind else ct.TensorType("x", shape)
    if "image" in kind:
        options["classifier_config"] = ct.ClassifierConfig(
            ["cat", 'a "dog"', "élan"] if "ranges" in kind else [3, 1, 2]
        )
    model = ct.convert(source, inputs=[input], **options)
    model.author, model.license, model.version, model.short_description = "Zoë", "MIT", "2", 'Line\n"two"'
    model.input_description["x"] = "A picture"
    model.user_defined_metadata["a key.with dots"] = "{}"
    return model


@pytest.mark.parametrize("kind", ["state", "ranges", "shapes", "image ranges", "image shapes"])
def test_the_description_survives_every_format(kind, tmp_path):
    model = converted(kind)
    original = model.get_spec()
    module = coreml.read_model(original, tmp_path)
    for index, copy in enumerate([module, read(coreml.write_text(module)), irt.formats.loads(str(module))]):
        written = package(copy, tmp_path / f"{index}.mlpackage")
        assert spec_of(written).description == original.description
        assert spec_of(written).specificationVersion == original.specificationVersion
        assert spec_of(written).mlProgram.functions == original.mlProgram.functions
        assert coreml.read_bundle(written).attrs[form.ATTRIBUTES]["buildInfo"]["coremltools-version"]


def test_several_functions_share_their_weights(tmp_path):
    function = LINEAR[LINEAR.index("func") : -1]
    module = read(f"program(1.3) {{ {function.replace('main', 'b')} {function.replace('main', 'a')} }}")
    module.attrs["irt.entry"] = "a"
    written = package(module, tmp_path / "m.mlpackage")
    description = spec_of(written).description
    assert ([function.name for function in description.functions], description.defaultFunctionName) == (["b", "a"], "a")
    assert set(judged(written).functions) == {"a", "b"}
    assert (weights_folder(written) / "weight.bin").stat().st_size == 128 + WEIGHTS.nbytes
    assert [function.name for function in coreml.read_bundle(written).functions] == ["b", "a"]
    module.functions[0].op.attrs[form.OPSET] = 17
    with pytest.raises(UnsupportedError, match="needs the opset of iOS 18"):
        package(module, tmp_path / "old.mlpackage")


def test_the_interface_is_one_that_core_ml_takes(tmp_path):
    body = """
    tensor<fp16, [?]> picked = select(a = x, b = scale, cond = mask);
    tensor<bool, [?]> y = greater(x = picked, y = scale);
    fp32 one = const()[val = fp32(1)];"""
    module = read(program("tensor<fp16, [?]> x, fp16 scale, tensor<bool, [1]> mask", body, "y, one", opset=15))
    written = package(module, tmp_path / "m.mlpackage")
    main = judged(written).functions["main"]
    assert [(value.name, value.op.op_type) for value in main.outputs] == [("y", "cast"), ("one", "identity")]
    description = spec_of(written).description
    arrays = [feature.type.multiArrayType for feature in (*description.input, *description.output)]
    assert [(array.dataType, array.shape) for array in arrays] == [(arrays[0].FLOAT32, [1])] * 3 + [(65568, [])] * 2
    assert [(size.lowerBound, size.upperBound) for size in arrays[0].shapeRange.sizeRanges] == [(1, 1024)]


def test_stored_shapes_follow_the_signature(tmp_path):
    def array(sizes, **attrs):
        module = read(program(f"tensor<fp32, {sizes}> x", f"tensor<fp32, {sizes}> y = relu(x = x);"))
        module.main.op.attrs["arg_attrs"][0] |= {f"mil.{name}": value for name, value in attrs.items()}
        return coreml.write_model(module, tmp_path).description.input[0].type.multiArrayType

    ranges = {"shape_ranges": [[1, 4], [2, 9]], "default_shape": [2, 3]}
    fixed, half = array("[4, 8]", **ranges), array("[4, ?]", **ranges)
    assert (fixed.shape, fixed.WhichOneof("ShapeFlexibility")) == ([4, 8], None)
    assert (half.shape, [(s.lowerBound, s.upperBound) for s in half.shapeRange.sizeRanges]) == (
        [4, 3],
        [(4, 4), (2, 9)],
    )
    listed = array("[4, ?]", shapes=[[1, 2], [4, 5], [4, 6]], default_shape=[1, 2])
    assert (listed.shape, [shape.shape for shape in listed.enumeratedShapes.shapes]) == ([4, 5], [[4, 5], [4, 6]])
    with pytest.raises(InputError, match=r"mil\.shapes must be a list of shapes"):
        array("[?]", shapes=3)


def test_parameters_that_coremltools_always_writes_are_filled_in(tmp_path):
    body = """
    tensor<fp16, [1, 1, 2, 2]> a = conv(weight = tensor<fp16, [1, 1, 1, 1]>([2]), x = x);
    tensor<fp16, [1, 1, 2, 2]> b = rsqrt(x = a);
    tensor<fp16, [1, 1, 2, 4]> y = pad(pad = tensor<int32, [2]>([1, 1]), x = b);"""
    written = package(read(program("tensor<fp16, [1, 1, 2, 2]> x", body)), tmp_path / "m.mlpackage")
    operations = spec_of(written).mlProgram.functions["main"].block_specializations["CoreML8"].operations
    for op in judged(written).functions["main"].operations:
        if op.op_type != "const":
            assert set(next(saved for saved in operations if saved.type == op.op_type).inputs) == set(op.inputs)


@pytest.mark.parametrize("opset", [16, 18])
def test_compressed_weights_mean_the_same_to_coremltools(opset, tmp_path):
    indices = np.arange(15).reshape(3, 5) % 4
    if opset == 18:
        arguments = (
            f"indices = tensor<uint2, [3, 5]>({indices.tolist()}), lut = tensor<fp32, [1, 1, 4, 1]>([0, 1, 2, 3])"
        )
        op = f"constexpr_lut_to_dense({arguments})"
    else:
        arguments = f"quantized_data = tensor<int8, [3, 5]>({(2 * indices + 1).tolist()}), zero_point = int8(1)"
        op = f"constexpr_affine_dequantize()[axis = int32(0), scale = fp32(0.5), {arguments}]"
    body = f"tensor<fp32, [3, 5]> w = {op}; tensor<fp32, [3, 5]> y = add(x = x, y = w);"
    written = package(read(program("tensor<fp32, [3, 5]> x", body, opset=opset)), tmp_path / "m.mlpackage")
    weight = judged(written).functions["main"].outputs[0].op.y.op
    assert weight.materialized_val_inference().tolist() == indices.tolist()
    saved = spec_of(written).mlProgram.functions["main"].block_specializations[f"CoreML{opset - 10}"].operations[0]
    assert len(saved.inputs) == (2 if opset == 18 else 0)


@pytest.mark.parametrize(
    "name", ["uint1", "uint2", "uint3", "uint4", "uint6", "int4", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
)
def test_blobs_are_those_of_coremltools(name, tmp_path):
    from coremltools.libmilstoragepython import _BlobStorageWriter

    dtype, rng = MIL_DTYPES[name], np.random.default_rng(0)
    arrays = [rng.integers(*dtype.limits, size, dtype.numpy, endpoint=True) for size in (1, 13, 64, 1027)]
    theirs = _BlobStorageWriter(str(tmp_path / "theirs.bin"))
    offsets = [getattr(theirs, f"write_{name}_data")(array) for array in arrays]
    del theirs
    reader = BlobReader(tmp_path)
    with BlobWriter(tmp_path, "packed.bin") as packed, BlobWriter(tmp_path, "copied.bin") as copied:
        for array, offset in zip(arrays, offsets):
            weight = reader.weight(Reference("@model_path/theirs.bin", offset), TensorType(array.shape, dtype))
            assert weight.array().tolist() == array.tolist()
            copied.store(weight)
            packed.store(ArrayWeight(array, dtype))
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1


def test_weights_are_streamed(tmp_path):
    size = 1 << 22
    splat = ArrayWeight(np.broadcast_to(np.float32(1), (4, size)))
    derived = [
        DerivedWeight(TensorType((size,), F32), lambda step=step: np.full(size, step, "f4"), [], step)
        for step in (0, 1, 2, 0)
    ]
    tracemalloc.start()
    with BlobWriter(tmp_path, "w.bin") as writer:
        references = [writer.store(weight) for weight in (splat, *derived)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(references)) == 4
    assert peak < 2.5 * 4 * size


def model_file(package):
    return weights_folder(package).parent / "model.mlmodel"


def edit_spec(change):
    def edit(package):
        spec = spec_of(package)
        change(spec)
        model_file(package).write_bytes(spec.SerializeToString())

    return edit


def edit_bytes(name, change):
    def edit(package):
        file = next(package.rglob(name))
        file.write_bytes(change(file.read_bytes()))

    return edit


def operations(spec):
    return spec.mlProgram.functions["main"].block_specializations["CoreML8"].operations


def edit_blob(field, value):
    return edit_spec(lambda spec: setattr(operations(spec)[0].attributes["val"].blobFileValue, field, value))


def rename_constant(spec):
    operations(spec)[0].outputs[0].name = operations(spec)[1].inputs["weight"].arguments[0].name = "a.b"


def add_mistyped_key(spec):
    """As fuzzing found: a dictionary with a key that is not of its key type."""
    info, string = spec.mlProgram.attributes["buildInfo"], operations(spec)[0].attributes["name"]
    info.type.dictionaryType.keyType.CopyFrom(string.type)
    info.type.dictionaryType.valueType.CopyFrom(string.type)
    info.immediateValue.dictionary.values.add(key=operations(spec)[0].attributes["val"], value=string)


def link_out(package):
    file = weights_folder(package) / "weight.bin"
    file.symlink_to(file.rename(package.parent / "outside.bin"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_blob("fileName", "@model_path/../../../outside.bin"), "leaves the model's folder"),
        (edit_blob("fileName", "@model_path/weights"), "is not a regular file"),
        (link_out, "leaves the model's folder"),
        (edit_blob("offset", 2**63), "is beyond the end"),
        (edit_blob("offset", 128), "no blob starts at offset 128"),
        (edit_bytes("weight.bin", lambda data: data[:-1]), "runs beyond the end.*truncated"),
        (edit_bytes("weight.bin", lambda data: b""), "truncated"),
        (edit_bytes("weight.bin", lambda data: data[:68] + b"\1" + data[69:]), "holds 256 bytes of fp16"),
        (edit_bytes("model.mlmodel", lambda data: data[:-9]), "truncated"),
        (edit_bytes("model.mlmodel", lambda data: b""), "truncated"),
        (edit_bytes("Manifest.json", lambda data: data[:99]), "Manifest.json is damaged or truncated"),
        (edit_bytes("Manifest.json", lambda data: data.replace(b"L/model", b"L/../../../m")), "leaves the model's"),
        (lambda package: model_file(package).unlink(), "model.mlmodel is missing"),
        (lambda package: (package / "Manifest.json").unlink(), "has neither"),
        (edit_spec(lambda spec: spec.neuralNetwork.SetInParent()), 'legacy neuralnetwork.*convert_to="mlprogram"'),
        (edit_spec(lambda spec: spec.pipeline.SetInParent()), "this is a pipeline Core ML model"),
        (edit_spec(add_mistyped_key), "expected a string, found a tensor"),
        (edit_spec(rename_constant), r"the name 'a\.b' is illegal"),
        (edit_spec(lambda spec: setattr(spec.description.input[0], "name", "z")), r"has the inputs \['z'\]"),
        (edit_spec(lambda spec: spec.description.output[0].type.multiArrayType.shape.append(2)), "gives it the shape"),
        (
            edit_spec(lambda spec: setattr(spec.description.input[0].type.multiArrayType, "dataType", 65552)),
            "type fp16",
        ),
    ],
)
def test_damaged_packages_are_refused(damage, message, linear):
    damage(linear)
    with pytest.raises(InputError, match=message) as caught:
        coreml.read_bundle(linear)
    assert str(linear) in str(caught.value.location)


def test_a_package_in_a_cache_of_links_is_read(linear, tmp_path):
    expected = structure(coreml.read_bundle(linear))
    (tmp_path / "blobs").mkdir()
    for file in [file for file in linear.rglob("*") if file.is_file()]:
        file.symlink_to(file.rename(tmp_path / "blobs" / file.name))
    assert structure(coreml.read_bundle(linear)) == expected


def test_edits_made_in_xcode_are_read(linear):
    manifest = json.loads((linear / "Manifest.json").read_text())
    for name, overlay in {
        "Metadata.json": {"MLModelAuthorKey": "Zoë", "MLModelCreatorDefinedKey": {"k": "v"}},
        "FeatureDescriptions.json": {"Inputs": {"x": {"MLFeatureShortDescription": "Features"}}},
    }.items():
        manifest["itemInfoEntries"][name] = {"path": f"com.apple.CoreML/{name}"}
        model_file(linear).with_name(name).write_text(json.dumps(overlay))
    (linear / "Manifest.json").write_text(json.dumps(manifest))
    module = coreml.read_bundle(linear)
    assert module.attrs == {"mil.metadata": {"author": "Zoë"}, "mil.user_metadata": {"k": "v"}}
    assert module.main.input_attrs[0]["mil.description"] == "Features"


def test_a_compiled_model_without_its_description_is_read_with_a_note(tmp_path):
    (tmp_path / "model.mil").write_text("\ufeff" + LINEAR, encoding="utf-8", newline="\r\n")
    module = coreml.read_bundle(tmp_path)
    assert structure(module) == structure(read(LINEAR))
    assert "coremldata.bin is missing" in module.notes[0]


def test_the_deepest_nesting_fits_into_a_package(tmp_path):
    def nested(blocks, lists):
        literal = f"{'list<' * lists}int32{', 1>' * lists}({'[' * lists}1{']' * lists})"
        return read(program("tensor<fp32, [1]> y", "f() () {" * blocks + f"g(a = {literal});" + "} -> ();" * blocks))

    assert coreml.read_bundle(package(nested(32, 8), tmp_path / "m.mlpackage")).main.body.first.regions
    for blocks, lists in ((33, 8), (32, 9)):
        with pytest.raises(InputError, match="deeper than the limit"):
            nested(blocks, lists)


def test_a_git_lfs_pointer_is_a_missing_weight(linear):
    edit_bytes("weight.bin", lambda data: b"version https://git-lfs.github.com/spec/v1\n")(linear)
    assert "git lfs pull" in coreml.read_bundle(linear).main.body.first.attrs["val"].why


@pytest.mark.parametrize("coremltools_first", [False, True])
def test_coremltools_is_not_imported_and_not_disturbed(coremltools_first, linear):
    script = f"""
import pathlib, sys
{"import coremltools" * coremltools_first}
from irt.formats import coreml
path = pathlib.Path(sys.argv[1])
module = coreml.read_bundle(path)
assert ("coremltools" in sys.modules) == {coremltools_first}
from coremltools.converters.mil.frontend.milproto import load
load.load(coreml.write_model(module, path.parent), 9, str(path.parent))
"""
    result = subprocess.run([sys.executable, "-c", script, linear], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_corpus_survives_every_format(corpus, tmp_path):
    paths = sorted((corpus / "mil").iterdir())
    assert paths
    for path in paths:
        module = irt.formats.load(path)
        for suffix in [".mil", ".mlir", *[".mlpackage"] * path.is_dir()]:
            module.save(copy := tmp_path / (path.name + suffix))
            assert structure(irt.formats.load(copy)) == structure(module), copy.name


def test_a_compiled_model_reads_like_its_package(corpus, tmp_path):
    def computation(module):
        def argument(item):
            if isinstance(item, list):
                return [plain(value.op.attrs["val"]) if value.producer("mil.const") else value.name for value in item]
            return [plain(item)]

        ops = [op for op in module.main.body if op.name not in ("mil.const", "func.return")]
        return [(op.name, op.result.type, {p: argument(a) for p, a in form.arguments(op).items()}) for op in ops]

    source, compiled = corpus / "mil/pkg_silero_vad_pal4.mlpackage", corpus / "mil/silero_vad_pal4.mlmodelc"
    module = coreml.read_bundle(compiled)
    assert computation(module) == computation(coreml.read_bundle(source))
    written = package(module, tmp_path / "m.mlpackage")
    assert judged(written).functions["main"].outputs[0].name == "vad_output"
    assert spec_of(written).description == spec_of(source).description
    assert (weights_folder(written) / "weight.bin").read_bytes() == (compiled / "weights/weight.bin").read_bytes()
