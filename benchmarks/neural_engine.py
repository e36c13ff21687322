"""What `ane-friendly` makes of models, beside coremltools' packages of the same models.

    python benchmarks/neural_engine.py FOLDER NAME... [--pipeline 'ane-friendly{query-chunk=0}'] [--chip m1]

For each NAME the folder holds NAME.mlpackage from coremltools, and NAME.npz with the inputs in order and PyTorch's
output as `expected`. irt starts from NAME.mlirbc if there is one, and from the package if not.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import irt


def figures(package: Path, sample: Path, chip: str) -> list[str]:
    module, arrays = irt.load(package), dict(np.load(sample))
    expected, found = arrays.pop("expected"), irt.inspect(module, chip=chip)
    (actual,) = irt.run(module, {f"arg{i}": x for i, x in enumerate(arrays.values())}, "numpy").values()
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    counts = (found.ops.total(), len(found.cpu_ops), found.hand_overs)
    products = sum(op.type in ("linear", "matmul", "conv") for op in found.cpu_ops)
    return [*(f"{n:,}" for n in counts), str(products), f"{found.cost.bytes_shuffled / 1e6:.1f}", f"{error:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--pipeline", default="ane-friendly{query-chunk=0}")
    parser.add_argument("--chip", default="m1")
    args = parser.parse_args()
    print("| Model | From | Ops | On the CPU | Hand-overs | Products on the CPU | MB shuffled | Error |")
    for name in args.names:
        theirs, source, sample = (args.folder / f"{name}.{suffix}" for suffix in ("mlpackage", "mlirbc", "npz"))
        with tempfile.TemporaryDirectory() as scratch:
            ours = Path(scratch, "model.mlpackage")
            irt.optimize(source if source.exists() else theirs, args.pipeline, chip=args.chip).save(ours)
            for maker, package in (("coremltools", theirs), ("irt", ours)):
                print("|", " | ".join([name, maker, *figures(package, sample, args.chip)]), "|", flush=True)


if __name__ == "__main__":
    main()
