"""The evidence on which ops are narrowed to fp16: the graph's constants, bounds, and runs."""

from irt.fp16.forms import WITH_STABLE_FORM, RmsNormForm, stable_form
from irt.fp16.graphs import float_operands, is_anchor, is_product, quick_ranges
from irt.fp16.masks import has_free_mask, is_soft_mask, is_switch, masked_operands
from irt.fp16.needs import Need, needs
from irt.fp16.numbers import ABSORBING, GREATEST_SCORE, HEADROOM, LARGEST, LEAST_MASK, MASK, SQUARABLE, limit_of
from irt.fp16.plan import Plan
from irt.fp16.survey import Spread, Survey, survey, survey_module
from irt.fp16.widths import computed_in, raised_epsilon, width

__all__ = [
    "ABSORBING", "GREATEST_SCORE", "HEADROOM", "LARGEST", "LEAST_MASK", "MASK", "SQUARABLE", "WITH_STABLE_FORM", "Need",
    "Plan", "RmsNormForm", "Spread", "Survey", "computed_in", "float_operands", "has_free_mask", "is_anchor",
    "is_product", "is_soft_mask", "is_switch", "limit_of", "masked_operands", "needs", "quick_ranges", "raised_epsilon",
    "stable_form", "survey", "survey_module", "width",
]  # fmt: skip
