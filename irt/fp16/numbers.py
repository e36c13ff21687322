"""The limits of fp16, which the passes and the reports share."""

from __future__ import annotations

import numpy as np

from irt.ir import F16, Op

LARGEST: float = F16.limits[1]
"""The greatest finite number of fp16."""
SMALLEST = 0.99e-6
"""Below this, fp16 rounds a number by more than 2%."""
LEAST = 2.0**-23
"""What an epsilon that is too small becomes, where runs show that to change nothing."""
SQUARABLE = 128
"""fp16 holds the square of this with room to spare."""
COARSE = 32
"""From here on, fp16 is too coarse for an angle or a coordinate."""
MASK = -1e4
"""What hides a score from a softmax in fp16: six of these can be summed, and the exponential of one is 0."""
GREATEST_SCORE = -MASK / 4
"""The size up to which `MASK` hides a score."""
LEAST_MASK = 9e3
"""A negative constant of this size among scores is meant to hide them."""
ABSORBING = 2.0**27
"""Beside a mask of this size, fp32 loses the scores, so a row that it hides whole has equal weights."""
HEADROOM = 8
"""How many times as large as any that a run has shown a value is expected to get."""


def is_lost(number: object) -> bool:
    """Whether `number` is a float so small that fp16 changes what it means."""
    return isinstance(number, float) and 0 < abs(number) < SMALLEST and float(np.float16(number)) != number


def limit_of(op: Op) -> float:
    """The greatest result that `op` can give. The Neural Engine's products overflow at half the range."""
    return LARGEST / 2 if op.traits.contraction else LARGEST
