import subprocess
import sys
from pathlib import Path


def test_a_sharded_training_step_keeps_its_results_and_shardings():
    script = Path(__file__).with_name("sharded_steps.py")
    run = subprocess.run([sys.executable, script, "shardy", "gspmd"], capture_output=True, text=True, check=False)
    assert run.stdout.split("\n") == ["shardy agrees", "gspmd agrees", ""], run.stderr
