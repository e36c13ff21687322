"""Passes as users write, load and install them, mistakes included."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from repository import ROOT
from traced import reread, traced

import irt
from irt import Const, Rewrite, Scalar, Value, ops, rule
from irt.ir import F32
from irt.rewrite.passes import DEFINED

IRT_OPT = Path(sys.executable).with_name("irt-opt")
EXAMPLE = ROOT / "examples" / "custom_pass"
PASS = "@define_pass(Promise.EXACT)\ndef mine(context):\n    context.apply(r)\n"


@pytest.fixture(autouse=True)
def forget_passes():
    irt.available()
    before = dict(DEFINED)
    yield
    DEFINED.clear()
    DEFINED.update(before)


@rule
def quick_gelu(x: Value) -> Rewrite:
    return Rewrite(x * ops.sigmoid(1.702 * x), to=ops.silu(1.702 * x) / 1.702)


@rule
def two_scales(x: Value, a: Scalar, b: Scalar) -> Rewrite:
    return Rewrite(x * a / b, to=x * (a / b))


@rule
def strided_conv(x: Value, kernel: Const, step: int) -> Rewrite:
    def sliced(x, kernel, step):
        return ops.conv(ops.slice(x, (0,) * 4, x.shape, (1, 1, step, step)), kernel) if step > 1 else None

    return Rewrite(ops.conv(x, kernel, strides=(step, step)), to=sliced)


@rule
def negated_slice(x: Value, starts: tuple, stops: tuple) -> Rewrite:
    return Rewrite(ops.slice(-x, starts, stops), to=-ops.slice(x, starts, stops))


@rule
def leak(x: Value) -> Rewrite:
    return Rewrite(ops.leaky_relu(x=x, slope=0.1), to=ops.maximum(x, x * 0.1))


def conv(x, **attrs):
    return ops.conv(x, ops.constant(np.arange(4).reshape(2, 2, 1, 1), F32), **attrs)


def sliced(x, *steps):
    return ops.slice(-x, (0, 0, 0, 1), x.shape, *steps)


REWRITES = [
    (quick_gelu, lambda x: x * (1 / (1 + ops.exp(-(x * 1.702)))), lambda x: x * (1 / (2 + ops.exp(-(x * 1.702))))),
    (two_scales, lambda x: x * 3 / 7, lambda x: x * 3 / x),
    (strided_conv, lambda x: conv(x, strides=(2, 2)), lambda x: conv(x, strides=(2, 1))),
    (negated_slice, sliced, lambda x: sliced(x, (1, 1, 2, 1))),
    (leak, lambda x: ops.leaky_relu(x, float(np.float32(0.1))), lambda x: ops.leaky_relu(x, 0.2)),
]


@pytest.mark.parametrize("dialect", ["stablehlo", "mil"])
@pytest.mark.parametrize(("mine", "match", "miss"), REWRITES, ids=[each[0].name for each in REWRITES])
def test_a_rule_fires_as_its_author_expects(mine, match, miss, dialect):
    @irt.define_pass(irt.Promise.REASSOCIATING)
    def my_pass(context):
        context.apply(mine)

    for body, count in ((match, 1), (miss, 0)):
        module, report = reread(traced(body, "1x2x4x4xf32", dialect=dialect)), irt.Report()
        irt.optimize(module, "fuse-activations,my-pass" if mine is leak else "my-pass", report=report, check=True)
        assert report.passes[-1].rewrites == count


def pattern(rewrite):
    return f"@rule\ndef r(x: Value, c: Scalar):\n    return Rewrite({rewrite})\n{PASS}"


MISTAKES = {
    r"mine.py:4: .*cannot test, compare": pattern("x * c, to=x if c == 1 else x * c"),
    r"mine.py:4: .*ops.slice": pattern("-x[1:], to=x"),
    r"mine.py:4: .*such as squeeze": pattern("ops.squeeze(x, 0), to=x"),
    r"mine.py:2: .*`to` needs 'c'": pattern("x * 2, to=x * c"),
    r"`to` needs 'y'": pattern("x * c, to=lambda y: y"),
    r"rule 'r' failed on multiply: ZeroDivisionError.*mine.py:4": pattern("x * c, to=lambda: 1 / 0"),
    r"mine.py:6: .*marked with @rule": pattern("x * c, to=x").replace("@rule\n", ""),
    r"no pass: .*@define_pass": pattern("x * c, to=x").replace("@define_pass(Promise.EXACT)\n", ""),
    r"did you mean 'multiply'": "@rule(on='multipy')\ndef r(op): ...",
    r"op called gelu already": "@ops.fused()\ndef gelu(x): return x",
    r"needs its parentheses": "@ops.fused\ndef mish(x): return x",
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(message, tmp_path):
    (tmp_path / "mine.py").write_text(f"from irt import *\n{MISTAKES[message]}")
    with pytest.raises(irt.Error, match=message):
        irt.load_plugin(tmp_path / "mine.py")
        irt.optimize(reread(traced(lambda x: x * 2, "2xf32")), "mine")


def install(folder, entry_points):
    """The environment in which a distribution with these entry points is installed."""
    (info := folder / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join(["[irt.plugins]", *entry_points]))
    return os.environ | {"PYTHONPATH": str(folder)}


def test_an_installed_pass_is_found_beside_a_broken_plugin(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").write_text((EXAMPLE / "fuse_hard_swish.py").read_text())
    env = install(tmp_path, ["fuse-hard-swish = mine", "broken = gone.away"])
    done = subprocess.run([IRT_OPT, EXAMPLE / "hard_swish.mil", "--fuse-hard-swish"], env=env, capture_output=True)
    assert b"sigmoid_hard" in done.stdout, done.stderr


def test_ctrl_c_ends_native_work_at_once(tmp_path):
    """`sum` runs in C and never lets Python look at signals."""
    body = "print(flush=True)\n    sum(range(10**12))"
    (tmp_path / "slow.py").write_text(f"from irt import *\n{PASS.replace('context.apply(r)', body)}")
    command = [IRT_OPT, EXAMPLE / "hard_swish.mil", "--load", "slow.py", "--mine", "-o", "out.mil"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
    assert not (tmp_path / "out.mil").exists()
