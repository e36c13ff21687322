import subprocess
import sys

from repository import ROOT

import irt


def test_a_sharded_training_step_keeps_its_results_and_shardings():
    script = ROOT / "test/support/sharded_steps.py"
    run = subprocess.run([sys.executable, script, "shardy", "gspmd"], capture_output=True, text=True, check=False)
    assert run.stdout.split("\n") == ["shardy agrees", "gspmd agrees", ""], run.stderr


def test_a_large_training_step_shrinks_and_keeps_its_annotations(corpus):
    original = irt.load(corpus / "stablehlo" / "pax_train_step.mlir")
    result = irt.optimize(original, "xla")
    assert sum(op.name != "stablehlo.constant" for op in result.body.walk()) < 19_000
    assert result.main.input_attrs == original.main.input_attrs
    assert result.main.output_attrs == original.main.output_attrs
    assert all(op.location for op in result.main.body.walk())
