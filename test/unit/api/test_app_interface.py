"""Images, labels, states and shapes. coremltools judges the descriptions, and JAX or NumPy the values."""

import os
import re

import coremltools as ct
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from coreml_support import judged, spec_of, weights_folder
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types

import irt
from irt.tools import opt

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(size=(3, 3, 3, 8)).astype(np.float32) / 5
HEAD = RANDOM.normal(size=(8, 4)).astype(np.float32)
TABLE = RANDOM.normal(size=(50, 64)).astype(np.float32)
MATRIX = RANDOM.normal(size=(64, 2048)).astype(np.float32) / 8
LABELS = ["tabby, a cat", "dog", 'the "Émeu"', "dog's dinner"]
PHOTO = RANDOM.integers(0, 256, (1, 3, 8, 12)).astype(np.float32)
BIAS = [-1.0, -0.5, 0.25]
EXAMPLE = np.zeros((1, 8, 12, 3), np.float32)


def classifier(image):
    features = jax.lax.conv_general_dilated(image, KERNEL, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.nn.softmax(jax.nn.relu(features).mean((1, 2)) @ HEAD)


def encoder(ids, mask):
    return jnp.tanh(jnp.asarray(TABLE)[ids] @ MATRIX) * jnp.clip(mask, 0, 1)[..., None]


def step(x, cache):
    cache = {"keys": cache["keys"] + x, "values": cache["values"] * 0.5 - x}
    return {"y": jnp.tanh(cache["keys"] * cache["values"]), "new": cache}


CACHE = {"keys": np.zeros(4, np.float32), "values": np.zeros(4, np.float32)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlpackage"


def by_coremltools(shapes, body, target=ct.target.iOS18, **options):
    """A model with inputs called `image`, `ids` or `x` and the output `output0`."""
    ((name, spec),) = shapes.items()
    function = {"image": lambda image: body(image), "ids": lambda ids: body(ids), "x": lambda x: body(x)}[name]
    program = mb.program(input_specs=[spec], opset_version=target)(function)
    program.functions["main"].set_output_types(options.pop("outputs", None))
    return ct.convert(
        program,
        minimum_deployment_target=target,
        compute_precision=ct.precision.FLOAT32,
        skip_model_load=True,
        **options,
    )


def description(spec):
    """Without the keys in which coremltools records itself."""
    keys = spec.description.metadata.userDefined
    for key in [key for key in keys if key.startswith("com.github.apple.coremltools")]:
        del keys[key]
    if not spec.description.metadata.ListFields():
        spec.description.ClearField("metadata")
    return str(spec.description)


def outputs(path, function=None, **inputs):
    module = irt.load(path)
    module.entry = function
    return irt.run(module, inputs, "numpy")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("labels", [LABELS, [3, 1, 4, 15]], ids=["strings", "integers"])
def test_one_call_makes_the_classifier_that_coremltools_describes(labels, path):
    image = ct.ImageType("image", (1, 3, 8, 12), scale=1 / 127.5, bias=BIAS, color_layout=ct.colorlayout.BGR)
    irt.to_coreml(
        classifier,
        EXAMPLE,
        path=path,
        image_inputs=[image],
        class_labels=labels,
        metadata={"author": "A. Person", "license": "MIT", "version": "1.2", "description": "Pets", "task": "pets"},
        descriptions={"image": "A photo, upright", "classLabel": "The likeliest pet"},
        check=True,
    )
    model = by_coremltools(
        {"image": mb.TensorSpec((1, 3, 8, 12))},
        lambda x: mb.softmax(x=mb.linear(x=mb.reduce_mean(x=x, axes=[2, 3]), weight=HEAD.T[:, :3])),
        inputs=[image],
        classifier_config=ct.ClassifierConfig(labels),
    )
    model.author, model.license, model.version, model.short_description = "A. Person", "MIT", "1.2", "Pets"
    model.user_defined_metadata["task"] = "pets"
    model.input_description["image"], model.output_description["classLabel"] = "A photo, upright", "The likeliest pet"
    assert description(spec_of(path)) == description(model.get_spec())

    ours, theirs = (each.mlProgram.functions["main"].block_specializations["CoreML8"].operations[-1]
                    for each in (spec_of(path), model.get_spec()))  # fmt: skip
    assert (ours.type, ours.inputs["classes"], ours.outputs) == (theirs.type, theirs.inputs["classes"], theirs.outputs)
    expected = classifier(PHOTO.transpose(0, 2, 3, 1) / 127.5 + np.float32(BIAS))
    found = outputs(path, image=PHOTO)
    assert_close(found["classLabel_probs"], expected)
    assert found["classLabel"] == expected.argmax()
    assert "transpose" not in irt.inspect(irt.load(path)).ops


@pytest.mark.parametrize(
    ("shape", "to_tensor"),
    [
        ((1, 3, 8, 12), lambda x: x),
        ((8, 12, 3), lambda x: x[0].transpose(1, 2, 0)),
        ((1, 8, 12, 1), lambda x: x.transpose(0, 2, 3, 1)),
        ((8, 12), lambda x: x[0, 0]),
    ],
)
def test_images_go_in_and_out_in_any_layout(shape, to_tensor, path):
    def filter(x):
        return 1 - jnp.cumsum(x, x.shape.index(12)) / 6

    irt.to_coreml(filter, np.zeros(shape, np.float32), path=path, check=True,
                  image_inputs=irt.ImageType(scale=1 / 255), image_outputs=irt.ImageType(scale=255))  # fmt: skip
    photo = PHOTO if 3 in shape else PHOTO[:, :1]
    layout = ct.colorlayout.RGB if 3 in shape else ct.colorlayout.GRAYSCALE
    model = by_coremltools(
        {"x": mb.TensorSpec(photo.shape)},
        lambda x: mb.relu(x=x, name="output0"),
        inputs=[ct.ImageType("x", photo.shape, color_layout=layout)],
        outputs=[ct.ImageType(color_layout=layout)],
    )
    assert description(spec_of(path)) == description(model.get_spec())
    expected = np.clip(255 * filter(to_tensor(photo) / 255), 0, 255)
    np.testing.assert_allclose(to_tensor(outputs(path, x=photo)["output0"]), expected, atol=1)


def test_samples_are_those_of_the_model_as_it_was_given(path):
    seen = []

    @irt.define_pass(irt.Promise.EXACT)
    def look_at_the_samples(context):
        seen.extend(sample["image"] for sample in context.settings.samples)

    sample = {"image": PHOTO.transpose(0, 2, 3, 1) / 255 + np.float32(BIAS)}
    image = irt.ImageType(scale=1 / 255, bias=BIAS)
    irt.to_coreml(classifier, EXAMPLE, pipeline="look-at-the-samples", image_inputs=image, inputs=sample, check=True)
    del irt.rewrite.passes.DEFINED["look-at-the-samples"]
    np.testing.assert_allclose(seen, [PHOTO], atol=1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs", "ios"),
    [
        ((1, irt.RangeDim(16, 512)), (1, ct.RangeDim(16, 512)), 18),
        ((1, ct.RangeDim(16, 512, 128)), (1, ct.RangeDim(16, 512, 128)), 18),
        ("1:4x16:512", (ct.RangeDim(1, 4), ct.RangeDim(16, 512)), 17),
        ([(1, 64), (1, 32), (2, 32)], ct.EnumeratedShapes([(1, 64), (1, 32), (2, 32)]), 17),
    ],
)
def test_flexible_shapes_are_described_as_by_coremltools(ours, theirs, ios, path):
    example, target = np.zeros((1, 32), np.float32), getattr(ct.target, f"iOS{ios}")
    irt.to_coreml(
        lambda x: jnp.tanh(x), example, path=path, input_shapes={"x": ours}, deployment_target=ios, check=True
    )
    spec = mb.TensorSpec((get_new_symbol(), get_new_symbol()))
    model = by_coremltools(
        {"x": spec}, lambda x: mb.tanh(x=x, name="output0"), target, inputs=[ct.TensorType("x", theirs)]
    )
    assert description(spec_of(path)) == description(model.get_spec())


def test_an_image_of_several_sizes_keeps_them_in_a_classifier(path):
    shapes = {"image": [(1, 8, 12, 3), (1, 16, 10, 3)]}
    irt.to_coreml(
        classifier, EXAMPLE, path=path, image_inputs=irt.ImageType(), class_labels=LABELS, input_shapes=shapes
    )
    sizes = spec_of(path).description.input[0].type.imageType.enumeratedSizes.sizes
    assert [(size.height, size.width) for size in sizes] == [(8, 12), (16, 10)]


@pytest.mark.parametrize("pipeline", ["coreml", "ane-friendly"])
def test_each_shape_gets_a_function_over_the_same_weights(pipeline, tmp_path):
    ids, paths = RANDOM.integers(0, 50, (1, 32), np.int32), [tmp_path / f"{n}.mlpackage" for n in (1, 3)]
    irt.to_coreml(encoder, ids, ids % 2, path=paths[0], pipeline=pipeline)
    shapes = dict.fromkeys(("ids", "mask"), "1x16,1x1,1x32")
    irt.to_coreml(encoder, ids, ids % 2, path=paths[1], pipeline=pipeline, input_shapes=shapes, check=True)
    described = spec_of(paths[1]).description
    assert [each.name for each in described.functions] == ["main_1x16", "main_1x1", "main_1x32"]
    assert (described.defaultFunctionName, len(judged(paths[1]).functions)) == ("main_1x16", 3)
    one, three = ((weights_folder(each) / "weight.bin").stat().st_size for each in paths)
    assert three < 1.01 * one
    for n in (1, 16, 32):
        (found,) = outputs(paths[1], f"main_1x{n}", ids=ids[:, :n], mask=ids[:, :n] % 2).values()
        assert_close(found, encoder(ids[:, :n], ids[:, :n] % 2))


def exported_encoder(folder, function=encoder):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n"), np.int32)
    (file := folder / "encoder.mlir").write_text(jax.export.export(jax.jit(function))(spec, spec).mlir_module())
    return str(file)


def ranges_of(path):
    arrays = {each.name: each.type.multiArrayType for each in spec_of(path).description.input}
    return {
        name: ([(each.lowerBound, each.upperBound) for each in array.shapeRange.sizeRanges], list(array.shape))
        for name, array in arrays.items()
    }


def test_an_input_follows_the_one_that_shares_its_sizes(path, tmp_path, capsys):
    command = [exported_encoder(tmp_path), "-o", str(path), "--check", "--input-shape"]
    assert opt.main([*command, "ids=1x16:512"]) == 0
    assert ranges_of(path) == dict.fromkeys(("ids", "mask"), ([(1, 1), (16, 512)], [1, 16]))
    assert opt.main([*command, "ids=1x8,2x4"]) == 0
    shapes = [[list(x.type.multiArrayType.shape) for x in each.input] for each in spec_of(path).description.functions]
    assert shapes == [[[1, 8]] * 2, [[2, 4]] * 2]
    assert opt.main([*command, "ids=1x8,1x4", "--deployment-target=ios17"]) == 0
    assert ranges_of(path) == dict.fromkeys(("ids", "mask"), ([(1, 1), (4, 8)], [1, 8]))
    assert "'ids' takes the range 1x4:8: before iOS 18" in capsys.readouterr().err


def test_what_is_promised_of_an_input_holds_at_each_shape(tmp_path):
    options = {"input_shapes": {"ids": "1x8,1x4"}, "assume_range": {"ids": (0, 49)}, "check": True}
    module = irt.optimize(exported_encoder(tmp_path), "coreml", **options)
    assert len(module.functions) == 2
    assert "mil.select" not in str(module)


@pytest.mark.parametrize(
    ("signature", "body", "ranges", "default"),
    [
        (
            "x: <1x1x[n]xf32>",
            "conv(x, full((2, 1, 400), 0.5, f32), strides=(160,))",
            [1, 1, (400, 409600)],
            [1, 1, 400],
        ),
        ("x: <[n]xf32>", "tanh(reshape(x, (-1, 6)))", [(6, 6144)], [6]),
        ("x: <[b]x[n]x4xf32>", "matmul(x, x, transpose_b=True)", [(1, 1024), (1, 1024), 4], [1, 1, 4]),
        ("x: <[b]x64x[n]x4xf32>", "matmul(x, x, transpose_b=True)", [(1, 322), 64, (1, 322), 4], [1, 64, 1, 4]),
    ],
)
def test_an_unbounded_size_gets_bounds_at_which_the_model_runs(signature, body, ranges, default, path):
    module = irt.optimize(irt.loads(f"main({signature}):\n  return {body}"), "convert{to=mil}")
    module.save(path)
    assert ranges_of(path)["x"] == ([each if isinstance(each, tuple) else (each, each) for each in ranges], default)
    assert any("--input-shape x=" in note for note in module.notes)
    assert outputs(path, x=np.ones(default, np.float32))["output0"].size


def test_the_check_keeps_within_the_bounds_of_the_package(path, tmp_path):
    (source := tmp_path / "in.irt").write_text(
        "main(x: <1x1x[n]xf32>):\n  return conv(x, random(<2x1x400xf32>, seed=1))"
    )
    assert opt.main([str(source), "-p", "coreml", "--check", "-o", str(path)]) == 0


@pytest.mark.parametrize(
    ("function", "states"),
    [(step, {"cache": "new"}), (jax.jit(step, donate_argnames="cache"), "donated")],
    ids=["named", "donated"],
)
def test_a_state_is_carried_from_call_to_call(function, states, path):
    x = np.float32([0.5, -1, 0.25, 2])
    irt.to_coreml(function, x, CACHE, path=path, states=states, check=True)
    described = spec_of(path).description
    program = mb.program(input_specs=[mb.StateTensorSpec((4,), types.fp16)], opset_version=ct.target.iOS18)
    theirs = ct.convert(program(lambda cache_keys: mb.read_state(input=cache_keys)),
                        minimum_deployment_target=ct.target.iOS18, skip_model_load=True)  # fmt: skip
    assert described.state[0] == theirs.get_spec().description.state[0]
    names = [[each.name for each in group] for group in (described.input, described.state, described.output)]
    assert names == [["x"], ["cache_keys", "cache_values"], ["y"]]
    cache, held = CACHE, {}
    for _ in range(3):
        expected, found = step(x, cache), outputs(path, x=x, **held)
        cache, held = expected["new"], {name: found[f"{name}_next"] for name in names[1]}
        assert_close(found["y"], expected["y"])


def test_a_donation_that_could_mean_either_output_is_not_guessed():
    function = jax.jit(lambda x, total: (x * total, x + total), donate_argnums=1)
    with pytest.raises(irt.UsageError, match="not clear which output is the next value of the donated 'total'"):
        irt.to_coreml(function, CACHE["keys"], CACHE["keys"], states="donated")


def test_the_flags(path, tmp_path, capsys):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 8, 12, 3"), np.float32)
    (source := tmp_path / "in.mlir").write_text(jax.export.export(jax.jit(classifier))(spec).mlir_module())
    (labels := tmp_path / "labels.txt").write_text("\r\n".join([*LABELS, ""]), encoding="utf-8")
    flags = [
        "--image-input=scale=1/255 bias=-1,-0.5,0.25",
        "--class-labels",
        str(labels),
        "--metadata",
        "author=Me, a=b",
    ]
    flags += ["--description", "image=A {photo}", "-p", "ane-friendly", "--check", "--stats"]
    assert opt.main([str(source), *flags, "-o", str(path)]) == 0
    assert {"image-input", "class-labels", "describe"} <= set(capsys.readouterr().err.split())
    described = spec_of(path).description
    assert (described.metadata.author, described.input[0].shortDescription) == ("Me, a=b", "A {photo}")
    assert all(label.replace('"', '\\"') in irt.formats.dumps(irt.load(path), "mil").decode() for label in LABELS)
    expected = classifier(PHOTO.transpose(0, 2, 3, 1) / 255 + np.float32(BIAS))
    assert_close(outputs(path, image=PHOTO)["classLabel_probs"], expected)


def test_the_check_still_fails_a_wrong_pass():
    @irt.define_pass(irt.Promise.EXACT)
    def forget_the_bias(context):
        add = next(op for op in context.module.ops() if op.name == "add")
        context.replace(add, add.operands[0])

    with pytest.raises(irt.CheckError):
        irt.to_coreml(classifier, EXAMPLE, pipeline="forget-the-bias", check=True,
                      image_inputs=irt.ImageType(scale=1 / 255, bias=BIAS), class_labels=LABELS)  # fmt: skip
    del irt.rewrite.passes.DEFINED["forget-the-bias"]


_LISTING = """
main(image: <1x3x5x3xf32>, ids: <1x[n]xi32>, total: <2xf32>):
  return tanh(image), ids + 1, total * 2, total + 1
"""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_inputs": irt.ImageType()}, "name the input that is meant: one of image, ids, total"),
        ({"image_inputs": irt.ImageType("imag")}, "did you mean 'image'"),
        ({"image_inputs": irt.ImageType("image")}, "give channel-first=true or false"),
        ({"image_inputs": irt.ImageType("total")}, "is not one image with 3 or 1 channels"),
        ({"image_inputs": irt.ImageType("image", bias=[1, 2], channel_first=True)}, "one finite number, or 3"),
        ({"image_inputs": irt.ImageType("image", scale=0, channel_first=True)}, "cannot be 0"),
        ({"image_inputs": irt.ImageType("image", color_layout="CMYK")}, "color-layout"),
        ({"image_inputs": [irt.ImageType("image", channel_first=True)] * 2}, "is an image already"),
        ({"image_outputs": [irt.ImageType("output0", channel_first=True)] * 2}, "is an image already"),
        ({"image_inputs": "scale=1},cse{"}, "cannot read the options of an image"),
        ({"class_labels": os.devnull}, "it holds no labels"),
        ({"image_inputs": [3]}, "takes an irt.ImageType"),
        ({"class_labels": ["a", "b", "c"]}, "there are 3 labels, and no output is one row of as many scores"),
        ({"class_labels": ["a", "b"]}, "the labels fit the outputs output2, output3"),
        ({"class_labels": ["a", 1]}, "all strings or all integers"),
        ({"class_labels": "missing.txt"}, "cannot read it"),
        ({"states": {"total": "output0"}}, "a state keeps its type from call to call"),
        ({"states": {"totl": "output2"}}, "did you mean 'total'"),
        ({"states": {"ids": "output1"}}, "a state of Core ML has a fixed shape"),
        ({"states": {"total": "output2"}, "deployment_target": 17}, "Core ML has states from iOS 18"),
        ({"states": "donated"}, "no donated argument"),
        ({"descriptions": {"nothing": "text"}}, "unknown input or output 'nothing'"),
        ({"input_shapes": {"ids": "1x9:3"}}, "must go up from at least 1"),
        ({"input_shapes": {"ids": "1x1:3,1x5"}}, "a range or several shapes, but not both"),
        ({"input_shapes": {"ids": "1:2x5"}}, "cannot have the shape 2x5"),
        ({"input_shapes": {"ids": "1x5,1x5x1"}}, "cannot have the shape 1x5x1"),
        ({"input_shapes": {"ids": "1xn"}}, "is no shape for 'ids'"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(irt.Error, match=message):
        irt.optimize(irt.loads(_LISTING), "convert{to=mil}", **options)


def test_an_image_attribute_on_a_channels_last_input_is_not_dropped(path):
    module = irt.loads("""func.func @main(%x: tensor<1x8x8x3xf32> {mil.image = "RGB"}) -> tensor<1x8x8x3xf32> {
      %y = stablehlo.tanh %x : tensor<1x8x8x3xf32>
      return %y : tensor<1x8x8x3xf32>
    }""")
    with pytest.raises(irt.InputError, match=r"an image is 1 x 3 x height x width.*--image-input"):
        module.save(path)
    irt.optimize(module, "coreml", image_inputs=irt.ImageType()).save(path)
    assert spec_of(path).description.input[0].type.imageType.width == 8


@pytest.mark.parametrize("start", [0, 2047, -2049, 100_001, -4_000_000])
def test_a_counter_stays_exact_in_its_state(start, path):
    def count(x, total):
        return {"y": x + total, "next": total + x}

    irt.to_coreml(count, np.int32([1]), np.int32([0]), path=path, states={"total": "next"}, check=start == 0)
    held = {}
    for x, total in ((start, start), (1, start + 1), (2, start + 3)):
        found = outputs(path, x=np.int32([x]), **held)
        held = {"total": found["total_next"]}
        assert (found["y"].tolist(), held["total"].dtype) == ([total], np.float16)


def test_a_closed_over_ref_is_explained():
    total = jax.new_ref(jnp.zeros(2))

    def add(x):
        total[...] += x
        return total[...]

    with pytest.raises(irt.UsageError, match="closes over a Ref"):
        irt.to_coreml(add, np.ones(2, np.float32))


def test_inputs_that_broadcast_together_get_the_same_bounds(path):
    body = "conv(x * mask, full((2, 1, 400), 0.5, f32))"
    irt.loads(f"main(x: <1x1x[n]xf32>, mask: <1x1x[n]xf32>):\n  return {body}").save(path)
    assert ranges_of(path) == dict.fromkeys(("x", "mask"), ([(1, 1), (1, 1), (400, 409600)], [1, 1, 400]))


def test_the_flag_that_a_note_names_can_be_given(path, tmp_path, capsys):
    command = [exported_encoder(tmp_path, lambda *inputs: encoder(*inputs)), "-o", str(path)]
    assert opt.main(command) == 0
    chosen, flags = ranges_of(path), re.findall(r"--input-shape \S+", capsys.readouterr().err)
    assert opt.main([*command, *" ".join(flags).split()]) == 0
    assert (len(flags), ranges_of(path), "--input-shape" in capsys.readouterr().err) == (2, chosen, False)


def test_a_reference_is_for_the_model_as_it_was_given():
    options = {"image_inputs": irt.ImageType(scale=1 / 255), "class_labels": LABELS}
    irt.to_coreml(classifier, EXAMPLE, reference=classifier, **options)
    with pytest.raises(irt.CheckError):
        irt.to_coreml(classifier, EXAMPLE, reference=lambda x: classifier(x)[:, ::-1], **options)


@pytest.mark.parametrize("shapes", ["2x4", "2x4,1x8"])
def test_fixed_shapes_reach_every_input_and_run_on_xla(shapes, tmp_path):
    module = irt.optimize(exported_encoder(tmp_path), "xla", input_shapes={"ids": shapes})
    ids = RANDOM.integers(0, 50, (2, 4), np.int32)
    assert [x.shape for x in module.main.inputs] == [(2, 4)] * 2
    assert_close(irt.run(module, {"ids": ids, "mask": ids % 2}, "xla")["output0"], encoder(ids, ids % 2))


def any_photo():
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, h + 2, w + 2, 3"), np.float32)


@pytest.mark.parametrize(
    ("function", "options"),
    [(classifier, {"class_labels": LABELS}), (lambda image: jax.nn.relu(image), {"image_outputs": irt.ImageType()})],
)
def test_an_output_of_one_example_fixes_the_batch_across_calls(function, options, path):
    irt.to_coreml(function, any_photo(), path=path, **options)
    batch = spec_of(path).description.input[0].type.multiArrayType.shapeRange.sizeRanges[0]
    assert (batch.lowerBound, batch.upperBound) == (1, 1)


def test_a_note_on_an_image_names_no_shape_that_the_flag_would_refuse():
    report = irt.Report()
    module = irt.to_coreml(classifier, any_photo(), image_inputs=irt.ImageType(scale=1 / 255), report=report)
    assert any("a height of 3:" in note.message and "image=" not in note.message for note in report.notes)
    assert re.fullmatch(r"RGB image fp32\[1, 3, \?, \?\] within 1x3x3:\d+x3:\d+", irt.inspect(module).inputs["image"])


def test_a_label_that_repeats_gets_a_note():
    report = irt.Report()
    irt.to_coreml(classifier, EXAMPLE, class_labels=["crane", "cat", "crane", "dog"], report=report)
    assert any(note.message.endswith("repeats: 'crane'") for note in report.notes)


def test_each_use_of_the_flag_adds_its_states(path, tmp_path, capsys):
    (source := tmp_path / "in.irt").write_text("main(a: <2xf16>, b: <2xf16>):\n  return a + b, a * b, a - b\n")
    command = [str(source), "-o", str(path), "--states", "a=output0", "--states"]
    assert opt.main([*command, "b=output1"]) == 0
    assert [state.name for state in spec_of(path).description.state] == ["a", "b"]
    assert opt.main([*command, "a=output1"]) == 2
    assert "'a' is paired twice" in capsys.readouterr().err
