"""The options that give a model the interface of an app, and the passes that they stand for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypedDict

import numpy as np

from irt.dialects.mil import form
from irt.errors import UsageError
from irt.ir import Module
from irt.manager.pipeline import NativeStep, Step, parse_pipeline
from irt.manager.running import PassManager
from irt.rewrite.passes import Pass
from irt.rewrite.registry import find
from irt.settings import Settings


@dataclass(frozen=True)
class ImageType:
    """An input or output that is an image. coremltools' class of this name serves too.

    An input gives the model `pixels * scale + bias`, and an output gives the app `output * scale + bias`. What is left
    out is told from the model: its only input or output, RGB or grayscale, and where the channels are.
    """

    name: str | None = None
    scale: float | Sequence[float] = 1
    bias: float | Sequence[float] | None = None
    color_layout: Literal["RGB", "BGR", "GRAYSCALE", "GRAYSCALE_FLOAT16"] | None = None
    channel_first: bool | None = None


class Interface(TypedDict, total=False):
    """The interface that an app needs. Each option adds passes to the pipeline."""

    image_inputs: ImageType | Sequence[ImageType]
    image_outputs: ImageType | Sequence[ImageType]
    class_labels: Sequence[str] | Sequence[int] | str | os.PathLike[str]
    """The labels, or the path of a file with one on each line."""
    states: Mapping[str, str] | Literal["donated"]
    """For each input that is to be a state, the output that is its next value; or JAX's donated arguments."""
    metadata: Mapping[str, str]
    """`author`, `license`, `version`, `description`, and any keys of your own."""
    descriptions: Mapping[str, str]
    """Of inputs, outputs and states."""


def with_interface(
    pipeline: Sequence[Step | NativeStep], module: Module, options: Mapping[str, Any], settings: Settings
) -> list[Step | NativeStep]:
    """`pipeline`, with the passes that the `Interface` among `options` asks for, and that for a list of shapes."""
    steps = [_image(kind, image) for kind in ("input", "output") for image in _listed(options.get(f"image_{kind}s"))]
    if (states := options.get("states")) is not None:
        steps.append(_states(states))
    if (labels := options.get("class_labels")) is not None:
        steps.append(_labels(labels))
    # A classifier keeps enumerated shapes, since coremltools makes none with several functions.
    shapes = options.get("input_shapes") if labels is None else None
    if shapes and _lists_shapes(shapes) and (settings.deployment_target or form.opset(module.main)) >= 18:
        steps.append(_step("function-per-shape"))
    steps += pipeline
    for option, key in (("metadata", "field"), ("descriptions", "feature")):
        steps += [
            _step("describe", **{key: name}, text=str(text)) for name, text in (options.get(option) or {}).items()
        ]
    return steps


def with_new_interface(
    module: Module, steps: Sequence[Step | NativeStep], settings: Settings
) -> tuple[Module, list[Step | NativeStep], Settings]:
    """What a check starts from: `module` after those of `steps` that define its interface, and the other steps."""
    defining = [step for step in steps if isinstance(step, Step) and step.definition.defines_interface]
    manager = PassManager(module.copy() if defining else module, settings)
    for step in defining:
        manager.run(step)
    return manager.module, [step for step in steps if step not in defining], manager.settings


def _lists_shapes(shapes: Mapping[str, Any]) -> bool:
    from irt.inputs.shapes import read_shapes

    return any(len(read_shapes(name, each)) > 1 for name, each in shapes.items())


def _listed(items: Any) -> Sequence[Any]:
    return items if isinstance(items, list | tuple) else [] if items is None else [items]


def _step(name: str, /, **options: Any) -> Step:
    """Its options are given as they are, since a name or a label may hold what the text of a pipeline cannot."""
    definition = find(name)
    assert isinstance(definition, Pass)
    texts = {key: ",".join(map(str, item)) if isinstance(item, tuple) else str(item) for key, item in options.items()}
    spelt = " ".join(f"{key}={shlex.quote(text)}" for key, text in texts.items())
    return Step(definition, options, f"{name}{{{spelt}}}" if options else name)


def _image(kind: str, image: Any) -> Step | NativeStep:
    """A string holds the options of the pass, as on the command line."""
    if not isinstance(image, str):
        try:
            layout = getattr(image.color_layout, "name", image.color_layout)
            given = {"name": image.name, "color-layout": layout, "channel-first": image.channel_first}
            for key in ("scale", "bias"):
                if (numbers := getattr(image, key)) is not None:
                    given[key] = ",".join(map(str, np.ravel(numbers).tolist()))
        except AttributeError:
            raise UsageError(f"option 'image_{kind}s' takes an irt.ImageType, or a list of them") from None
        texts = {key: str(item).lower() if isinstance(item, bool) else item for key, item in given.items()}
        image = " ".join(f"{key}={shlex.quote(text)}" for key, text in texts.items() if text is not None)
    if {"{", "}"} & set(image):
        raise UsageError(f"cannot read the options of an image at '{image}'; write them as 'name=x scale=1/255'")
    (step,) = parse_pipeline(f"image-{kind}{{{image}}}")
    return step


def _states(states: Any) -> Step:
    if isinstance(states, Mapping):
        return _step("pair-states", inputs=tuple(states), outputs=tuple(states.values()))
    if states != "donated":
        raise UsageError(f"the states are 'donated', or an output's name for each input's, not {states!r}")
    return _step("pair-states", donated=True)


def _labels(labels: Any) -> Step:
    if isinstance(labels, str | os.PathLike):
        return _step("class-labels", file=os.fspath(labels))
    plain = (
        int(each) if isinstance(each, Integral) else str(each) if isinstance(each, str) else each for each in labels
    )
    return _step("class-labels", labels=tuple(plain))
