"""Integers of 2 and 4 bits, as quantised weights have them. Python's integers are the judge."""

import itertools
import operator

import numpy as np
import pytest

import irt

ROUTES = ("", "cleanup", "convert{to=stablehlo}", "coreml{precision=keep}")


def towards_zero(a, b):
    return int(a / b) if b else None


SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "xori": operator.xor,
    "maxsi": max,
    "divsi": towards_zero,
    "cmpi slt,": operator.lt,
}
UNSIGNED = {
    "minui": min,
    "divui": towards_zero,
    "remui": lambda a, b: a % b if b else None,
    "cmpi ult,": operator.lt,
    "cmpi eq,": operator.eq,
}


def shifts(bits):
    def defined(shift):
        return lambda a, b: shift(a, b) if 0 <= b < bits else None

    return {"shrsi": defined(operator.rshift)}, {"shrui": defined(operator.rshift), "shli": defined(operator.lshift)}


def wrapped(number, bits, signed):
    low = -(1 << bits - 1) if signed else 0
    return (number - low) % (1 << bits) + low


@pytest.mark.parametrize("pipeline", ROUTES)
@pytest.mark.parametrize("bits", [2, 4])
def test_arithmetic_wraps_and_reads_signs_as_arith_says(bits, pipeline):
    pairs = list(itertools.product(range(-3, 1 << bits), repeat=2))
    cases = [
        (name, meaning, signed)
        for signed, own, shifting in zip((True, False), (SIGNED, UNSIGNED), shifts(bits))
        for name, meaning in (own | shifting).items()
    ]
    wide, narrow = f"tensor<{len(pairs)}xi32>", f"tensor<{len(pairs)}xi{bits}>"
    lines = [f"%{name} = arith.trunci %wide_{name} : {wide} to {narrow}" for name in "ab"]
    for index, (name, _, signed) in enumerate(cases):
        result = f"tensor<{len(pairs)}xi1>" if "cmpi" in name else narrow
        extension = "extsi" if signed and "cmpi" not in name else "extui"
        lines += [f"%r{index} = arith.{name} %a, %b : {narrow}"]
        lines += [f"%e{index} = arith.{extension} %r{index} : {result} to {wide}"]
    types, body = ", ".join([wide] * len(cases)), "\n".join(lines)
    returned = ", ".join(f"%e{index}" for index in range(len(cases)))
    text = f"func.func @main(%wide_a: {wide}, %wide_b: {wide}) -> ({types}) {{ {body} \n return {returned} : {types} }}"
    module = irt.loads(irt.formats.dumps(irt.optimize(irt.loads(text), pipeline), "mlir"))
    results = irt.run(module, dict(zip(("arg0", "arg1"), np.int32(pairs).T)), "numpy").values()
    for (name, meaning, signed), result in zip(cases, results, strict=True):
        for (a, b), got in zip(pairs, result.tolist()):
            if (exact := meaning(wrapped(a, bits, signed), wrapped(b, bits, signed))) is not None:
                assert got == wrapped(exact, bits, signed), (name, a, b)


@pytest.mark.parametrize("pipeline", ROUTES)
@pytest.mark.parametrize("count", [16, 1 << 16])
@pytest.mark.parametrize(("cast", "signed"), [("uitofp", False), ("sitofp", True)])
def test_a_weight_of_four_bits(cast, signed, count, pipeline):
    stored = np.arange(count) % 16 - 8
    text = f"""func.func @main(%x: tensor<{count}xf32>) -> tensor<{count}xf32> {{
      %stored = arith.constant dense<{stored.tolist()}> : tensor<{count}xi4>
      %weight = arith.{cast} %stored : tensor<{count}xi4> to tensor<{count}xf32>
      %y = arith.mulf %x, %weight : tensor<{count}xf32>
      return %y : tensor<{count}xf32>
    }}"""
    module = irt.loads(irt.formats.dumps(irt.optimize(irt.loads(text), pipeline), "mlir"))
    (got,) = irt.run(module, {"arg0": np.ones(count)}, "numpy").values()
    np.testing.assert_array_equal(got, wrapped(stored, 4, signed))
