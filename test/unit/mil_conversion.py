"""Converting to MIL, and running the result on the original's inputs."""

import numpy as np

from irt import dialects, targets
from irt.dialects.mil import form
from irt.dialects.mil.verifier import verify
from irt.errors import UnsupportedError


def converted(module, opset=18):
    """A verified copy of `module` in MIL's dialect form."""
    module = module.copy()
    dialects.convert(module, "mil")
    dialects.view(module)
    for function in module.functions:
        function.op.attrs[form.OPSET] = opset
    dialects.build(module)
    verify(module)
    return module


def run(module, arrays):
    """The outputs on NumPy. Each of `arrays` is cast to the type that the module takes it in."""
    inputs = zip(module.main.inputs, arrays, strict=True)
    named = {f"arg{i}": np.asarray(array).astype(value.dtype.numpy) for i, (value, array) in enumerate(inputs)}
    return list(targets.run(module, named, "numpy").values())


def outcome(case, opset=18):
    """Whether a case of the op suite is right, refused or wrong in MIL, and the reason if it is not right."""
    try:
        module = converted(case.module, opset)
    except UnsupportedError as error:
        return "refused", error.cause.splitlines()[-1].split(": ", 1)[-1]
    try:
        case.check(run(module, case.inputs))
    except AssertionError as error:
        return "wrong", str(error)
    return "right", ""
