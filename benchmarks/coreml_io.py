"""Times reading and writing an .mlpackage, against coremltools loading it into its IR and saving it.

python benchmarks/coreml_io.py MODEL.mlpackage
"""

import os
import subprocess
import sys
import tempfile

RUNS = 3
COREMLTOOLS = """
import sys, coremltools as ct
from coremltools.converters.mil.frontend.milproto import load
model = ct.models.MLModel(sys.argv[1], skip_model_load=True)
version = model.get_spec().specificationVersion
program = load.load(model.get_spec(), version, model.weights_dir)
options = dict(minimum_deployment_target=ct.target(version), pass_pipeline=ct.PassPipeline.EMPTY, skip_model_load=True)
ct.convert(program, convert_to="mlprogram", **options).save(sys.argv[3])
"""
COMMANDS = {"irt-opt": ["irt-opt"], "coremltools": [sys.executable, "-c", COREMLTOOLS]}


def measure(command: list[str], package: str) -> tuple[float, int]:
    """The CPU seconds and the peak memory in MB of one whole process."""
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen([*command, package, "-o", f"{folder}/out.mlpackage"], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        seconds, megabytes = min(measure(command, sys.argv[1]) for _ in range(RUNS))
        print(f"{name:12} {seconds:5.2f} s of CPU {megabytes:5} MB")
