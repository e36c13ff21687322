"""Each MIL op means what Apple says, with sizes that are static, flexible, or flexible and then fixed."""

import functools

import numpy as np
import pytest
from mil_cases import CASES
from mil_programs import PROGRAM_OPS

from irt import dialects, ops
from irt.dialects import expanded
from irt.dialects.mil import form, schema
from irt.dialects.mil.expansions import EXPANSIONS, UNSUPPORTED
from irt.dialects.mil.limits import LIMITS
from irt.dialects.mil.verifier import verify
from irt.ir import DTYPES, DYNAMIC, ArrayWeight, Block, DType, Function, Module, Op, TensorType
from irt.manager import PassManager
from irt.targets.numpy import Interpreter

SIZE_ARGUMENTS = {"shape", "reps", "pad", "begin", "end", "size", "start", "step", "one_hot_vector_size"}
MASKS = {"mask", "data_mask", "indices_mask"}
EACH = pytest.mark.parametrize("index", range(len(CASES)), ids=[f"{case.name}-{i}" for i, case in enumerate(CASES)])


def array(argument):
    found = np.asarray(argument)
    return found.astype({"float64": np.float32, "int64": np.int32}.get(found.dtype.name, found.dtype))


def inferred(case):
    """What coremltools says that the op gives."""
    from coremltools import target
    from coremltools.converters.mil import Builder
    from coremltools.converters.mil.mil import Function, types

    def given(name, item):
        if isinstance(item, tuple | str | bool):
            return item
        return item.astype(types.np_uint1_dtype) if name in MASKS and case.opset >= 18 else array(item)[()].copy()

    with Function({}, opset_version=getattr(target, f"iOS{case.opset}")):
        results = getattr(Builder, case.name)(**{name: given(name, item) for name, item in case.arguments.items()})
    results = list(results) if isinstance(results, list | tuple) else [results]
    values = results[0].op.materialized_val_inference() if "constexpr" in case.name else tuple(r.val for r in results)
    values = values if isinstance(values, tuple) else [values]
    assert all(value is not None for value in values)
    return [np.asarray(value, types.nptype_from_builtin(result.dtype)) for value, result in zip(values, results)]


@functools.cache
def expected(index):
    found = CASES[index].expected
    return inferred(CASES[index]) if found is None else found if isinstance(found, list) else [found]


def model(index, flexible=False):
    """The module of a case, and its inputs. In a flexible one, each size that is not 1 is dynamic."""
    case, inputs, body = CASES[index], [], Block()
    params = schema.params(case.name, case.opset) or {}

    def type_of(values, dynamic):
        return TensorType(
            tuple(DYNAMIC if dynamic and size > 1 else size for size in values.shape), DType.of(values.dtype)
        )

    def argument(name, item):
        if isinstance(item, tuple):
            parts = [argument(name, part) for part in item]
            return [
                body.insert(form.create("const", {"val": part}, [part.type])).result
                if isinstance(part, ArrayWeight)
                else part
                for part in parts
            ]
        if not isinstance(item, np.ndarray) or name not in params or params[name].const:
            return ArrayWeight(array(item), DTYPES["ui1"] if name in MASKS and case.opset >= 18 else None)
        inputs.append(item)
        has_fixed_length = name in SIZE_ARGUMENTS or (name == "indices" and case.name.endswith("_nd"))
        body.arguments += Block([type_of(item, flexible and not has_fixed_length)]).arguments
        return body.arguments[-1]

    arguments = {name: argument(name, item) for name, item in case.arguments.items()}
    dynamic = (flexible and inputs and case.name != "shape") or sized_at_run_time(case)
    types = [type_of(values, dynamic) for values in expected(index)]
    if len(types) == 2 and "sparse" in case.name:
        types[0] = TensorType(types[0].shape, DTYPES["ui1"])
    body.insert(Op("func.return", body.insert(form.create(case.name, arguments, types)).results))
    module = Module("mil")
    module.add(Function.create("main", body)).op.attrs[form.OPSET] = case.opset
    return module, inputs


def sized_at_run_time(case):
    given = {name for name, item in case.arguments.items() if isinstance(item, np.ndarray)}
    return case.name == "non_zero" or (
        given & SIZE_ARGUMENTS and not case.name.startswith(("constexpr", "slice_update"))
    )


def assert_computes(module, inputs, index):
    outputs = Interpreter(expanded(module).main)({f"arg{i}": item for i, item in enumerate(inputs)})
    for actual, wanted in zip(outputs.values(), expected(index), strict=True):
        tolerance = 2e-3 if wanted.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)


@EACH
def test_meaning(index):
    assert_computes(*model(index), index)


@pytest.mark.parametrize("index", [i for i, case in enumerate(CASES) if case.flexible])
def test_meaning_with_flexible_sizes(index):
    assert_computes(*model(index, flexible=True), index)


@EACH
def test_fixed_inputs_make_results_static_in_mil(index):
    module, inputs = model(index, flexible=True)
    for value, item in zip(module.main.inputs, inputs):
        value.type = ops.constant(item).type
    dialects.view(module)
    if not sized_at_run_time(CASES[index]):
        assert [value.shape for value in module.main.outputs] == [wanted.shape for wanted in expected(index)]
    assert_computes(module, inputs, index)


@EACH
def test_a_view_builds_back_to_one_valid_op(index):
    module, inputs = model(index)
    breaks_a_limit = any(isinstance(breach.culprit, Op) for breach in LIMITS.breaches(module))
    dialects.view(module)
    PassManager(module).lower()
    verify(module)
    computing = [op for op in module.ops() if op.name not in ("mil.const", "mil.identity", "func.return")]
    assert len(computing) <= (3 if breaks_a_limit else 1)
    assert_computes(module, inputs, index)


def test_every_supported_op_has_a_case():
    supported = {name.removeprefix("mil.") for name in EXPANSIONS} - set(UNSUPPORTED)
    assert supported == {case.name for case in CASES} | PROGRAM_OPS
