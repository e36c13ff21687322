"""Symbolic sizes against Python's integers."""

import operator
import random

import pytest

from irt import Decline, InputError
from irt.shapes import Assignment, at_most, bounds_of, dims, exact_quotient, reshape_groups, symbolic, variables_of

A, B = symbolic("a", 1, 12), symbolic("b", 0)
STEPS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.maximum, max),
    (dims.minimum, min),
]


def formula(rng, depth):
    """A size, and the same formula as a function of integers."""
    if not depth:
        number = rng.randint(-3, 9)
        return rng.choice([(A, lambda a, b: a), (B, lambda a, b: b), (number, lambda a, b: number)])
    (x, f), (y, g) = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    if rng.random() < 0.35:
        divide, (y, g) = rng.choice([operator.floordiv, operator.mod]), (n := rng.randint(1, 6), lambda a, b: n)
        y, g = (A, lambda a, b: a) if rng.random() < 0.2 else (y, g)
        return divide(x, y), lambda a, b: divide(f(a, b), g(a, b))
    on_sizes, on_integers = rng.choice(STEPS)
    return on_sizes(x, y), lambda a, b: on_integers(f(a, b), g(a, b))


def test_a_size_has_the_value_of_its_formula_and_lies_within_its_bounds():
    rng = random.Random(0)
    (a,), (b,) = variables_of([A]), variables_of([B])
    for _ in range(1500):
        size, compute = formula(rng, 3)
        low, high = bounds_of(size)
        for values in [(1, 0), (12, 0), (1, 1000), *((rng.randint(1, 12), rng.randint(0, 20)) for _ in range(3))]:
            assert low <= Assignment(zip((a, b), values)).resolve(size) == compute(*values) <= high, (size, values)


def test_what_is_provably_equal():
    assert (A + B) * (A - B) == A * A - B * B and (4 * A * B) // (2 * A) == 2 * B and (2 * A + 1) % 2 == 1
    assert (B // 2) // 3 == B // 6 and dims.maximum(A, 1) == A and exact_quotient(A * B + A, B + 1) == A
    assert A != B and symbolic("a", 1, 12) != A and exact_quotient(A, 2) is None


def test_a_question_that_the_bounds_leave_open_declines():
    assert A <= 12 and A > 0 and at_most(B // 2, B) and not at_most(A, B)
    for question in (lambda: A < 12, lambda: A <= B, lambda: int(A), lambda: range(A), lambda: A * 0.5):
        with pytest.raises(Decline):
            question()


def test_axes_are_followed_through_a_reshape():
    assert reshape_groups((A, B, 8), (A * B, 2, 4)) == [(range(2), range(1)), (range(2, 3), range(1, 3))]
    assert reshape_groups((A, B), (B, A)) == [(range(2), range(2))]


def test_sizes_of_a_run_must_fit():
    sizes = Assignment()
    sizes.learn([2 * A + 1], [7])
    assert sizes.resolve(A) == 3
    for declared, actual in (([A, A], [2, 3]), ([2 * A], [5]), ([A], [13])):
        with pytest.raises(InputError):
            Assignment().learn(declared, actual)


def test_a_quotient_by_zero_is_zero_as_it_is_for_integers():
    assert A // 0 == dims.floordiv(5, 0) == 0
    assert bounds_of(A // (B - B) + B - A) == (-12, float("inf"))
