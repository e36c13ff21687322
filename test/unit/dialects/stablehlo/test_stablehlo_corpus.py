"""Real graphs and the StableHLO project's own cases."""

import op_suite
import pytest
from stablehlo_support import op_counts, rebuilt, run

from irt import dialects, formats
from irt.errors import UnsupportedError


@pytest.mark.parametrize("name", ["flax_minilm", "torchmlir_minilm", "flax_resnet50"])
def test_a_model_is_written_back_no_larger_and_expands_fully(corpus, name):
    module = formats.load(corpus / "stablehlo" / f"{name}.mlir")
    assert op_counts(formats.loads(str(rebuilt(module)))).total() <= op_counts(module).total()
    dialects.expand(module)
    assert {op.name for op in module.ops() if "." in op.name} == {"func.return"}


def test_a_sample_of_the_op_suite(corpus):
    expanded = []
    for case in op_suite.cases(corpus, every=11):
        again = rebuilt(case.module)
        assert op_counts(again).total() <= op_counts(case.module).total(), case.name
        try:
            for module in (case.module, again):
                case.check(run(module, case.inputs, "numpy"))
        except UnsupportedError:
            expanded += [False] * case.has_coreml_types
        else:
            expanded += [True] * case.has_coreml_types
    assert sum(expanded) >= 0.95 * len(expanded) > 40
