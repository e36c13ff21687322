"""The bounds that a model's description puts on the sizes of its flexible inputs."""

from __future__ import annotations

from irt.dialects.dialect import named_sizes
from irt.dialects.mil.form import DEFAULT_SHAPE, SHAPE_RANGES, SHAPES
from irt.ir import DYNAMIC, Function, fits, sizes_in
from irt.shapes import Dim, Ints, Shape


def input_sizes(function: Function) -> list[Shape]:
    """Enumerated shapes go together by position, so two axes that list the same sizes are one size."""
    listed: dict[Ints, Dim] = {}
    shapes = []
    for name, x, attrs in zip(function.input_names, function.inputs, function.input_attrs):
        declared, default = sizes_in(x.type), attrs.get(DEFAULT_SHAPE, ())
        choices = [shape for shape in attrs.get(SHAPES, ()) if fits(shape, declared)]
        if DYNAMIC in declared and choices:
            columns = list(zip(*choices))
            named = named_sizes(name, declared, [[min(sizes), max(sizes)] for sizes in columns], default or choices[0])
            pairs = zip(columns, named)
            shapes.append(tuple(size if isinstance(size, int) else listed.setdefault(key, size) for key, size in pairs))
        else:
            shapes.append(named_sizes(name, declared, attrs.get(SHAPE_RANGES) or [[1, -1]] * len(declared), default))
    return shapes
