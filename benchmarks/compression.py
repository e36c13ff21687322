"""`palettize` beside coremltools' k-means, with the same groups: size, CPU time, memory and error.

    python benchmarks/compression.py MODEL --test FOLDER [--samples FOLDER] [--bits 4] [--no-peer]

MODEL is anything that irt reads. It goes through `ane-friendly` with the shapes of the test inputs, and each tool then
compresses that package in a process of its own. coremltools leaves embeddings and a tied head in fp16, and needs
scikit-learn. A test file may hold the source framework's first output as `expected`; otherwise MODEL is run for it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from processes import measure

GROUP = 16


def kmeans(source: str, destination: str, bits: str, channel_scales: str) -> None:
    import coremltools
    import coremltools.optimize.coreml as optimize

    model = coremltools.models.MLModel(source, skip_model_load=True)
    config = optimize.OpPalettizerConfig(
        mode="kmeans",
        nbits=int(bits),
        granularity="per_grouped_channel",
        group_size=GROUP,
        enable_per_channel_scale=channel_scales == "scaled",
    )
    weights = optimize.get_weights_metadata(model).items()
    layers = {name: config for name, each in weights if {op.op_type for op in each.child_ops} <= {"linear", "conv"}}
    optimize.palettize_weights(model, optimize.OptimizationConfig(op_name_configs=layers)).save(destination)


def main() -> None:
    import irt
    from irt.analysis.loss import Loss, gives_logits, loss_of
    from irt.compression.runs import Call, Model
    from irt.inputs import match_inputs

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--test", required=True, help="a folder of inputs to measure the error on")
    parser.add_argument("--samples", help="a folder of other inputs to calibrate on")
    parser.add_argument("--bits", default="4")
    parser.add_argument("--no-peer", dest="peer", action="store_false", help="leave coremltools out")
    args = parser.parse_args()
    tests, original = irt.read_samples(args.test), irt.load(args.model)

    def first_outputs(model: Model) -> list:
        function = model.expanded.main
        calls = [Call(function.name, [*match_inputs(function, test).values()], test.name) for test in tests]
        return [outputs[0] for outputs in model.outputs(calls)]

    has_answers = all("expected" in test for test in tests)
    answers = [test["expected"].array() for test in tests] if has_answers else first_outputs(Model(original))
    shapes = {name: array.shape for name, array in match_inputs(original.main, tests[0]).items()}
    with tempfile.TemporaryDirectory() as folder:
        dense, small = f"{folder}/dense.mlpackage", f"{folder}/small.mlpackage"
        irt.optimize(original, "ane-friendly", input_shapes=shapes).save(dense)
        pipeline = f"palettize{{bits={args.bits} group={GROUP}}}"
        ours = [Path(sys.executable).with_name("irt-opt"), dense, "-p", pipeline, "-o", small]
        commands = {"irt, no samples": ours}
        if args.samples:
            commands["irt, calibrated"] = [*ours, "--inputs", args.samples]
        for kind in ("plain", "scaled") if args.peer else ():
            commands[f"coremltools, {kind}"] = [sys.executable, __file__, "--kmeans", dense, small, args.bits, kind]
        print("| Tool | Package | CPU time | Memory | Error |\n|---|---|---|---|---|")
        for name, command in commands.items():
            cost, model = measure(command), Model(irt.load(small))
            size = sum(file.stat().st_size for file in Path(small).rglob("*") if file.is_file())
            is_logits = gives_logits(model.expanded.main.outputs[0])
            loss = sum((loss_of(*pair, is_logits) for pair in zip(first_outputs(model), answers)), Loss())
            print(f"| {name} | {size / 1e6:.1f} MB | {cost.cpu_seconds:.1f} s | {cost.megabytes:.0f} MB | {loss} |")


if __name__ == "__main__":
    kmeans(*sys.argv[2:]) if sys.argv[1:2] == ["--kmeans"] else main()
