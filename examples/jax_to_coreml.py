"""Convert a JAX function to a Core ML package, and run the package here to compare the two."""

import numpy as np
from transformer import TOKEN_IDS, transformer

import irt

report = irt.Report()
irt.to_coreml(transformer, TOKEN_IDS, path="transformer.mlpackage", output_names=["logits"], report=report)
print(f"{report.before.ops.total()} StableHLO ops became {report.after.ops.total()} MIL ops")

# The NumPy backend rounds every result to fp16, as the package is written.
logits = irt.run(irt.load("transformer.mlpackage"), {"token_ids": TOKEN_IDS}, backend="numpy")["logits"]
expected = transformer(TOKEN_IDS)
error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
print(f"relative error in fp16: {error:.1e}")
assert error < 1e-2
