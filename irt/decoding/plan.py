"""Which part of each value one step needs, and where it gets it: from an op, from a table or from the cache."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from irt import ops
from irt.decoding import causality
from irt.decoding.causality import Triangle
from irt.decoding.length import Sequence
from irt.decoding.parts import OWN, Node, Span
from irt.decoding.recipes import DEPENDS_ON_LENGTH, Recipe, Recipes
from irt.decoding.tables import Tables
from irt.errors import Decline, UnsupportedError, require
from irt.ir import Op, Value, is_float
from irt.shapes import Dim, all_fixed, estimate


class Source(enum.Enum):
    INPUT = enum.auto()
    TABLE = enum.auto()
    CACHE = enum.auto()


class Plan:
    """Raises `UnsupportedError` for a model that cannot be worked in steps, with the op that is the cause."""

    def __init__(self, sequence: Sequence) -> None:
        self.sequence, self.tables = sequence, Tables(sequence)
        self._recipe = functools.cache(Recipes(sequence, self.tables).of)
        self._triangle, self._is_stable = functools.cache(self._find_triangle), functools.cache(self._find_stable)
        self._ranges = causality.ranges_of_data(sequence.data)
        self.outputs = [self.own(x) for x in sequence.function.outputs]
        self.sources = self._in_order(self._needed())
        """Each node that is needed comes after those that it reads."""
        cached = (node for node, source in self.sources.items() if source is Source.CACHE)
        self.entries = list(dict.fromkeys(map(self.entry, cached)))
        for node in self.outputs:
            self._require_stable(node, None)
        for node, source in self.sources.items():
            if node.value in sequence.data and isinstance(source, Recipe):
                self._verify(node, source)

    def own(self, x: Value) -> Node:
        """The rows of an input or output that belong to a step's tokens."""
        axes = self.sequence.axes(x)
        if axes and [x.shape[axis] for axis in axes] != [self.sequence.length]:
            raise self._refusal(x, "an input or output does not have one row for each token")
        return Node(x, tuple(map(Span, axes)))

    def _refusal(self, x: Value, cause: str) -> UnsupportedError:
        op = x.op or self.sequence.function.op
        return UnsupportedError(f"the model cannot decode in steps because of its {op.name}: {cause}", op.location)

    @staticmethod
    def entry(node: Node) -> Node:
        """What a step stores in the cache, for a node that is read from it."""
        return Node(node.value, (node.part[0]._replace(window=OWN),))

    def _needed(self) -> dict[Node, Recipe | Source]:
        found: dict[Node, Recipe | Source] = {}
        pending = list(self.outputs)
        while pending:
            if (node := pending.pop()) not in found:
                with self._blaming(node.value):
                    found[node] = source = self._source(node)
                if isinstance(source, Recipe):
                    pending += source.reads
                elif source is Source.CACHE:
                    pending.append(self.entry(node))
        return found

    def _in_order(self, sources: dict[Node, Recipe | Source]) -> dict[Node, Recipe | Source]:
        """As in the original, but each constant and each history comes just before what first reads it."""
        places: dict[Op | None, int] = {op: place for place, op in enumerate(self.sequence.function.body)}
        late = {node for node, source in sources.items() if source is Source.CACHE or node.value.weight}
        ordered: dict[Node, Recipe | Source] = {}
        for node in sorted((node for node in sources if node not in late), key=lambda n: places.get(n.value.op, -1)):
            reads = source.reads if isinstance(source := sources[node], Recipe) else []
            ordered |= {each: sources[each] for each in (*reads, node)}
        return ordered | {node: sources[node] for node in self.outputs}

    @contextmanager
    def _blaming(self, x: Value) -> Iterator[None]:
        try:
            yield
        except Decline as declined:
            raise self._refusal(x, declined.cause) from None

    def _source(self, node: Node) -> Recipe | Source:
        x, part = node
        for span in part:
            self.sequence.per_token(x.shape[span.axis])
        if x not in self.sequence.varying:
            return self._recipe(node) if x.op else Source.INPUT
        if x not in self.sequence.data:
            return self._source_of_table(node)
        require(len(part) < 2 or node.is_square, "it sets positions against one another, and is no attention")
        is_history = len(part) == 1 and part[0].window != OWN and not self.sequence.padding(x.shape[part[0].axis])
        if is_history and not self._repeats_less(node):
            return Source.CACHE
        return self._recipe(node) if x.op else Source.INPUT

    def _source_of_table(self, node: Node) -> Recipe | Source:
        """A mask would be a large table, so it is computed from those of its rows and columns."""
        with suppress(Decline):
            if (len(node.part) == 2 and causality.is_light(node.value.op)) or self._repeats_less(node):
                return self._recipe(node)
        self.tables.whole(node.value)
        return Source.TABLE

    def _repeats_less(self, node: Node) -> bool:
        """Whether the node is but a smaller value repeated, as the keys are that a group of heads shares."""
        size = estimate(node.value.size)
        while (op := node.value.op) and _is_cheap(op) and len(node.part) == 1:
            try:
                node = self._recipe(node).reads[0]
            except Decline:
                break
            if estimate(node.value.size) < size:
                return len(node.part) == 1
        return False

    def _verify(self, node: Node, recipe: Recipe) -> None:
        for each in recipe.reads:
            self._require_stable(each, node)
        with self._blaming(node.value):
            self._require_causal(node, recipe)

    def _require_causal(self, node: Node, recipe: Recipe) -> None:
        if recipe.combines:
            assert node.value.op is not None
            squares = [self._triangle(each) for each in recipe.reads if each.is_square]
            require(squares, "it mixes positions")
            causality.require_causal(node.value.op, squares)

    def _find_triangle(self, node: Node) -> Triangle:
        x, part = node
        if x not in self.sequence.data and not x.is_weight:
            table = self.tables.by_position(node)
            if not node.is_square:
                return Triangle.of_table(table)
            return Triangle.of_square(table if part[0].window else table.swapaxes(0, 1))
        if not (node.is_square and (op := x.op)):
            return Triangle.uniform(self._ranges[x])
        recipe = self._recipe(node)
        if recipe.combines and causality.is_softmax(op):
            return causality.AFTER_SOFTMAX
        if recipe.combines or not any(each.is_square for each in recipe.reads):
            return Triangle.uniform(self._ranges[x])
        operands = list(map(self._triangle, recipe.reads))
        if len(operands) < len(op.operands):  # It is a choice that always falls the same way.
            return operands[-1]
        if op.name == "concat" and op.attrs["axis"] in (span.axis for span in part):  # What is added is no position.
            return operands[0]
        carried = causality.carried_through(op, op.results.index(x), operands)
        if op.name == "divide" and causality.is_zero(operands[0].later) and not recipe.reads[1].has_whole_context:
            # The divisor serves a whole row, so if it is 0 the original gives no answer either.
            return carried._replace(later=operands[0].later)
        return carried

    def _require_stable(self, node: Node, reader: Node | None) -> None:
        """What a token gets from a table must not depend on how many tokens follow it."""
        with self._blaming(x := node.value):
            if x in self.sequence.data or self._is_stable(node):
                return
            keys = [span for span in node.part if span.window is None]
            may_shift = reader and keys and _only_shifts_scores(reader.value, self.sequence.length)
            require(
                may_shift and self.tables.is_same_at_every_length(node, free=keys[0]),
                DEPENDS_ON_LENGTH,
            )

    def _find_stable(self, node: Node) -> bool:
        """The ops that lead to a table show it, or else its values at every length."""
        op = node.value.op
        if op is None or node.value not in self.sequence.varying or self._is_beginning(node, op):
            return True
        with suppress(Decline):
            recipe = self._recipe(node)
            self._require_causal(node, recipe)
            if recipe.reads and all(map(self._is_stable, recipe.reads)):
                return True
        return self.tables.is_same_at_every_length(node)

    def _is_beginning(self, node: Node, op: Op) -> bool:
        """Whether `op` counts, or cuts a constant off at the length, and each position keeps its elements of that."""
        for axis, window, stride in node.part:
            size = node.value.shape[axis]
            has_tail = window is None and self.sequence.padding(size)
            if has_tail or stride != self.sequence.per_token(size):
                return False
        if op.name == "slice":
            return op.operands[0].is_weight and all_fixed(op.attrs["starts"])
        return op.name == "arange"


def _is_cheap(op: Op) -> bool:
    """Whether `op` moves or scales its first operand, so that it can as well be done after the cache."""
    is_light = op.traits.movement or (op.traits.elementwise and op.traits.linear) or op.name in ("cast", "multiply")
    return is_light and bool(op.operands) and all(x.scalar is not None for x in op.operands[1:])


def _only_shifts_scores(total: Value, length: Dim) -> bool:
    """Whether `total` is a sum of scores of which only the softmax is used, which ignores a shift of a whole row."""

    def passes_on(op: Op, x: Value) -> bool:
        if op.name == "where":
            return op.operands[0] is not x and any((y.scalar or 0) < causality.SCORES.low for y in op.operands[1:])
        return op.name in ("add", "cast", "reshape", "transpose") and is_float(op.result)

    def ignores_shift(op: Op, x: Value) -> bool:
        if causality.is_softmax(op):
            return [x.shape[axis] for axis in ops.signature(op).mixed_axes] == [length]
        return passes_on(op, x) and all(ignores_shift(user, op.result) for user in op.result.users)

    return bool(total.producer("add")) and all(ignores_shift(user, total) for user in total.users)
