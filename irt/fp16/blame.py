"""Finding the ops at which the error of an output arises, by comparing each value of a wide run and a narrow one."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from irt import ops
from irt.analysis.closeness import without_fills
from irt.fp16.graphs import is_product
from irt.fp16.numbers import LARGEST, SMALLEST
from irt.fp16.runs import sketch
from irt.ir import Array, Function, Op, Value, is_float
from irt.ir.weights import magnitude

_KEPT = 1 << 24
"""About how many elements a trace keeps of all values together."""
_NOISE = 2e-3
"""The error that a few roundings to fp16 cause."""
_CLOSE = 1e-2
_JUMP = 4
"""An op whose error is this many times that of its operands is where the error arises."""
_LIGHT_STEPS = 6


def error_of(found: Array, right: Array, least_scale: float = 0) -> float:
    """The relative L2 error over the elements that should be finite, each taken to be at least `least_scale` large."""
    if found.shape != right.shape or right.dtype.kind == "U":
        return 0 if np.array_equal(found, right) else math.inf
    kind = np.result_type(found, right, np.float32)
    found, right = found.astype(kind, copy=False).reshape(-1), right.astype(kind, copy=False).reshape(-1)
    found, right = without_fills(found, right)
    if not (counted := np.isfinite(right)).all():
        found, right = found[counted], right[counted]
    unit = max(magnitude(np.abs(right) if kind.kind == "c" else right), least_scale, np.finfo(kind).tiny ** 0.5)
    gap, size = (float(np.linalg.norm(each / unit)) for each in (found - right, right))
    return gap and gap / max(size, least_scale / unit * right.size**0.5, 1e-9) if math.isfinite(gap) else math.inf


class Trace:
    """A sketch of each value in a wide run, and its error in the latest narrow one. A loop's worst turn counts."""

    def __init__(self, function: Function, ties: float) -> None:
        self.outputs = function.outputs
        self.ties = ties
        """The share of an op's decisions that may fall the other way, and are then put right for what follows."""
        self.errors: dict[Value, float] = {}
        self.unheld: set[Value] = set()
        """The values that overflow or vanish in fp16."""
        self._size = max(_KEPT // sum(1 for _ in function.body.walk()), 2048)
        self._sketches: dict[tuple[Value, int], tuple[Array, int]] = {}
        self._decisions: dict[tuple[Op, int], list[Array]] = {}
        self._turns, self._recorded = Counter[Op](), Counter[Op]()

    def record(self, step: Op, operands: Sequence[Array], results: list[Array]) -> list[Array]:
        """The hook of the wide run."""
        turn = self._recorded[step]
        self._recorded[step] += 1
        if any(map(is_float, step.operands)) and ops.error_flow(step) is ops.ErrorFlow.DISCRETE:
            self._decisions[step, turn] = results
        for x, array in zip(step.results, results):
            self._sketches[x, turn] = some, _ = sketch(array, self._size // (turn + 1) + 64), _count_not_finite(array)
            if is_float(x) and (magnitude(array) > LARGEST or _vanishes(some)):
                self.unheld.add(x)
        return results

    def restart(self) -> None:
        self._turns.clear()
        self.errors.clear()

    def compare(self, step: Op, results: list[Array]) -> list[Array]:
        """For the hook of a narrow run."""
        turn = self._turns[step]
        self._turns[step] += 1
        if (right := self._decisions.get((step, turn))) and self._are_near_ties(step, results, right):
            results = right
        for x, array in zip(step.results, results):
            some, not_finite = self._sketches.get((x, turn), (None, 0))
            is_spoilt = _count_not_finite(array) > not_finite
            error = math.inf if some is None or is_spoilt else error_of(sketch(array, len(some)), some)
            self.errors[x] = max(error, self.errors.get(x, 0))
        return results

    def _are_near_ties(self, step: Op, results: list[Array], right: list[Array]) -> bool:
        is_close = all(self.errors.get(x, 0) <= _CLOSE for x in step.operands)
        return is_close and results[-1].shape == right[-1].shape and np.mean(results[-1] != right[-1]) <= self.ties


def _count_not_finite(array: Array) -> int:
    return int(array.size - np.isfinite(array).sum()) if array.dtype.kind in "fc" else 0


def _vanishes(values: Array) -> bool:
    """Whether fp16 would lose a good part of the elements that are not 0."""
    sizes = np.abs(values[values != 0])
    return bool(sizes.size and np.mean(sizes < 16 * SMALLEST) > 0.1)


def _sources(x: Value) -> list[Value]:
    """What `x` is computed from, also across the border of a loop or a branch."""
    if (op := x.op) is None:
        return []
    position = op.results.index(x)
    inner = [region.results[position] for region in (op.regions[1:] if op.name == "while_loop" else op.regions)]
    return op.inputs() + inner + (op.regions[0].results if op.name == "while_loop" else [])


def culprits(outputs: Iterable[Value], errors: Mapping[Value, float]) -> list[Op]:
    """The ops behind `outputs` whose error is far above that of their operands."""
    pending, seen, found = [(x, math.inf) for x in outputs], set[Value](), []
    while pending:
        x, later = pending.pop()
        if x.op and x not in seen:
            seen.add(x)
            error = min(errors.get(x, later), 1)
            sources = (y for y in _sources(x) if y.op and not y.is_weight)
            carriers = [y for y in sources if errors.get(y, error) > max(error / _JUMP, _NOISE)]
            pending += [(y, error) for y in carriers]
            found += [] if carriers else [x.op]
    return found


def leading_to(blamed: Iterable[Op], reach: float) -> list[Op]:
    """The ops `blamed` and those that lead to them, through at most `reach` products and a few light ops for each."""
    allowance = dict.fromkeys(blamed, (reach, (reach + 1) * _LIGHT_STEPS))
    found, pending = dict[Op, None](), list(allowance)
    for op in pending:
        products, steps = allowance[op]
        if steps and products >= is_product(op):
            found[op] = None
            for source in (y.op for x in op.results for y in _sources(x) if y.op and y.op not in allowance):
                allowance[source] = products - is_product(op), steps - (not op.traits.movement)
                pending.append(source)
    return list(found)


def spoilt_users(blamed: Iterable[Op], trace: Trace, reach: float) -> list[Op]:
    """The ops after those `blamed` that would be handed a value that fp16 cannot hold."""
    found = dict.fromkeys(blamed)
    pending = list(found)
    for op in pending:
        users = (user for x in op.results if x in trace.unheld for user in x.users)
        for user in (user for user in users if user not in found and (reach or not is_product(user))):
            found[user] = None
            pending.append(user)
    return [op for op in found if reach or not is_product(op)]
