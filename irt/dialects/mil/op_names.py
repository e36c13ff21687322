"""The MIL ops that are a vocabulary op under another name. Views and builders both read these tables."""

from __future__ import annotations

UNARY = {
    **{name: name for name in ("abs", "acos", "asin", "atan", "atanh", "ceil", "cos", "cosh", "erf", "exp", "floor")},
    **{name: name for name in ("relu", "sigmoid", "sign", "silu", "sin", "sinh", "softplus", "sqrt", "tan", "tanh")},
    "logical_not": "bitwise_not",
    "round": "round_even",
}
"""Ops of `x`. `log` and `rsqrt` are not here: they add an epsilon first."""

BINARY = {
    **{name: name for name in ("add", "maximum", "minimum", "mod")},
    **{name: name for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")},
    "sub": "subtract",
    "mul": "multiply",
    "real_div": "divide",
    "floor_div": "floor_divide",
    "pow": "power",
    "logical_and": "bitwise_and",
    "logical_or": "bitwise_or",
    "logical_xor": "bitwise_xor",
}
"""Ops of `x` and `y`. The logical ones take only booleans."""

REDUCTIONS = {
    **{name: name for name in ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_mean")},
    "reduce_log_sum_exp": "logsumexp",
}
"""Ops of `x`, `axes` and `keep_dims`."""

DEFAULT_EPSILONS = {"inverse": 1e-4, "rsqrt": 1e-12, "log": 1e-45}
"""What each op adds to `x` when it is given no `epsilon`."""

SCATTER_MODES = {"update": None, "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
"""A scatter's `mode`, and how the vocabulary combines in that mode."""
