"""Repair a package whose RMS norm overflows in fp16, as those of Llama-style models do.

With a path, this repairs that package. Without, it makes one from the ops that coremltools gives PyTorch's RMS norm.
"""

import sys

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb

import irt

if len(sys.argv) > 1:
    irt.optimize(sys.argv[1], "coreml").save("repaired.mlpackage")
    sys.exit()


@mb.program([mb.TensorSpec((1, 64))], opset_version=ct.target.iOS18)
def rms_norm(hidden):
    mean_square = mb.reduce_mean(x=mb.pow(x=hidden, y=2.0), axes=[-1], keep_dims=True)
    return mb.mul(x=hidden, y=mb.rsqrt(x=mb.add(x=mean_square, y=1e-5)), name="normal")


model = ct.convert(rms_norm, minimum_deployment_target=ct.target.iOS18, skip_model_load=True)
model.save("original.mlpackage")
repaired = irt.optimize(model, "coreml")  # An MLModel again.
repaired.save("repaired.mlpackage")

# Real activations reach the thousands, and fp16 cannot hold the square of 256.
hidden = np.linspace(-3000, 3000, 64, dtype=np.float32)[None]
expected = hidden / np.sqrt(np.mean(hidden**2))
errors = {}
for name in ("original", "repaired"):
    normal = irt.run(irt.load(f"{name}.mlpackage"), {"hidden": hidden}, backend="numpy")["normal"]
    errors[name] = np.linalg.norm(normal - expected) / np.linalg.norm(expected)
    print(f"{name}: relative error {errors[name]:.1e}")
assert errors["repaired"] < 1e-2 < errors["original"]
