"""The StableHLO project's test cases, as modules whose inputs are arguments."""

import tarfile
from dataclasses import dataclass

import numpy as np

from irt import formats
from irt.ir import BF16, BOOL, F16, F32, Module, TensorType, Value
from irt.rewrite.calls import erase_unused_functions

TOLERANCES = {"float64": 1e-6, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


@dataclass
class Case:
    name: str
    module: Module
    inputs: list
    expected: list

    @property
    def has_coreml_types(self):
        """Whether the inputs and outputs are all f32, f16, bf16, booleans or integers of up to 32 bits."""
        dtypes = [value.dtype for value in (*self.module.main.inputs, *self.module.main.outputs)]
        return all(dtype in (F32, F16, BF16, BOOL) or (dtype.is_integer and dtype.bits <= 32) for dtype in dtypes)

    def check(self, outputs):
        """Assert that integers are as expected, and floats as close as their type allows."""
        assert len(outputs) == len(self.expected)
        for actual, expected in zip(outputs, self.expected):
            assert np.shape(actual) == expected.shape, self.name
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected, err_msg=self.name)
            else:
                tolerance = TOLERANCES.get(expected.dtype.name, 1e-4)
                wide = np.complex128 if expected.dtype.kind == "c" else np.float64
                actual, expected = np.asarray(actual).astype(wide), expected.astype(wide)
                np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=self.name)


def texts(corpus):
    """The MLIR text of each case, by name."""
    with tarfile.open(corpus / "stablehlo" / "op_suite.tar.xz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    return {name.rpartition("/")[2][:-5]: text for name, text in sorted(files.items()) if name.endswith(".mlir")}


def read_case(name, text):
    """The case with its inputs turned into arguments and its checks into outputs."""
    module = formats.loads(text, f"{name}.mlir")
    main, functions = module.main, {function.name: function for function in module.functions}

    def stored(call):
        return [np.array(value.op.attrs["value"].array()) for value in functions[call.attrs["callee"].name].outputs]

    calls = {op.attrs["callee"].name: op for op in main.body if op.name == "func.call"}
    checks = [op for op in main.body if op.attrs.get("call_target_name", "").startswith("check.")]
    answers = dict(zip(calls["expected"].results, stored(calls["expected"])))
    pairs = [sorted(check.operands, key=answers.__contains__) for check in checks]
    main.body.last.set_operands([actual for actual, _ in pairs])
    main.op.attrs.pop("res_attrs", None)
    for op in (*checks, calls["expected"]):
        op.erase()
    inputs = []
    if call := calls.get("inputs"):
        inputs = stored(call)
        for result in call.results:
            main.inputs.append(Value(TensorType(result.shape, result.dtype)))
            result.replace_uses(main.inputs[-1])
        call.erase()
    erase_unused_functions(module)
    return Case(name, module, inputs, [answers[answer] for _, answer in pairs])


def cases(corpus, every=1):
    """Each case in turn, or a sample of one in `every`."""
    for name, text in list(texts(corpus).items())[::every]:
        yield read_case(name, text)
