"""Converting to MIL, and running the result on the original's inputs."""

import numpy as np

from irt import dialects, ops, targets
from irt.dialects.mil import form
from irt.dialects.mil.departures import DEPARTURES
from irt.dialects.mil.verifier import verify
from irt.errors import UnsupportedError
from irt.ir import F32, I32
from irt.manager import PassManager
from irt.targets.numpy import Interpreter

RNG = np.random.default_rng(0)


def converted(module, opset=18):
    """A verified copy of `module` in MIL's dialect form."""
    module = module.copy()
    dialects.convert(module, "mil")
    dialects.view(module)
    for function in module.functions:
        function.op.attrs[form.OPSET] = opset
    PassManager(module).lower()
    verify(module)
    return module


def _pessimistically(op, arrays):
    """With all of Core ML's reported departures at once."""
    departure = next((each for each in DEPARTURES if each.affects(op)), None)
    return departure.evaluate(op, arrays) if departure else ops.evaluate(op, arrays)


def run(module, arrays, pessimistic=False):
    """The outputs on NumPy. Each of `arrays` is cast to the type that the module takes it in."""
    inputs = zip(module.main.inputs, arrays, strict=True)
    named = {f"arg{i}": np.asarray(array).astype(value.dtype.numpy) for i, (value, array) in enumerate(inputs)}
    if pessimistic:
        return list(Interpreter(dialects.expanded(module).main, evaluate=_pessimistically)(named).values())
    return list(targets.run(module, named, "numpy").values())


def outcome(case, opset=18):
    """Whether a case of the op suite is right, refused or wrong in MIL, and the reason if it is not right."""
    try:
        module = converted(case.module, opset)
    except UnsupportedError as error:
        return "refused", error.cause.splitlines()[-1].split(": ", 1)[-1]
    try:
        case.check(run(module, case.inputs))
        case.check(run(module, case.inputs, pessimistic=True))
    except AssertionError as error:
        return "wrong", str(error)
    return "right", ""


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def weight(*shape):
    return ops.constant(np.sin(np.arange(np.prod(shape)) + 1.0).reshape(shape), F32)


def halves(x):
    """The bits of `x` in parts that can pass through the interface."""
    if not x.dtype.is_integer or x.dtype.bits <= 16:
        return [x]
    return [ops.cast(ops.shift_right_logical(x, place) & 0xFFFF, I32) for place in range(0, x.dtype.bits, 16)]


def names(module):
    written = [op.name for op in module.main.body.walk() if op.name not in ("mil.const", "mil.yield", "func.return")]
    return " ".join(name.removeprefix("mil.") for name in written)


def assert_same_values(original, module, arrays):
    for actual, expected in zip(run(module, arrays), run(original, arrays), strict=True):
        assert actual.shape == expected.shape
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected)
        else:
            tolerance = {"float16": 4e-3, "bfloat16": 2e-2}.get(expected.dtype.name, 2e-5)
            floor = 0 if expected.ndim == 1 else tolerance
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=tolerance, atol=floor)
