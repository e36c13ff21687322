from irt import Context, Decline, Function, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import Array, Block
from irt.shapes import Dim, at_most
from irt.toolkit import insert_copy, is_fixed, replace_with_sizes, unify_sizes


def _steps_to(block: Block, results: list[Value]) -> tuple[list[Op], set[Value]]:
    """The ops of `block` that `results` need, in order, and the other values that those read."""
    needed, steps = set(results), []
    for op in reversed(list(block)):
        if needed.intersection(op.results):
            require(op.traits.vocabulary and op.traits.pure, f"its length depends on {op.name}")
            require(not op.sizes(), "its length depends on a size that is known only at run time")
            needed = needed.difference(op.results).union(op.operands)
            steps.append(op)
    return steps[::-1], needed


def _counters(loop: Op) -> list[int]:
    """The positions of the carried values that decide when `loop` ends."""
    condition, body = loop.regions
    read = _steps_to(condition, condition.results)[1]
    found: list[int] = []
    while len(found) < len(more := [i for i, x in enumerate(zip(condition.arguments, body.arguments)) if read & {*x}]):
        found = more
        read |= _steps_to(body, [body.results[position] for position in found])[1]
    return found


def _known(x: Value) -> Array:
    require(is_fixed(x), "its length depends on a value that is known only at run time")
    return ops.known_weight(x).array()


class _Formula:
    """Computes some results of a region from its arguments at the positions `counters`."""

    def __init__(self, block: Block, counters: list[int], results: list[Value]) -> None:
        self._arguments, self._results = [block.arguments[position] for position in counters], results
        self._steps, read = _steps_to(block, results)
        self._constants = {x: _known(x) for x in read.difference(self._arguments)}

    def __call__(self, arrays: list[Array]) -> list[Array]:
        known = self._constants | dict(zip(self._arguments, arrays))
        for op in self._steps:
            known.update(zip(op.results, ops.evaluate(op, [known[x] for x in op.operands])))
        return [known[x] for x in self._results]


def _trip_count(loop: Op, max_ops: int) -> int:
    """How often the body runs, found by running just the part of the loop that counts."""
    (condition, body), counters = loop.regions, _counters(loop)
    require(all(op.traits.pure or op.is_terminator for op in condition), "its condition has an effect")
    state = [_known(loop.operands[position]) for position in counters]
    goes_on = _Formula(condition, counters, condition.results)
    advance = _Formula(body, counters, [body.results[position] for position in counters])
    for trips in range(max_ops // sum(1 for _ in body.walk()) + 1):
        if not goes_on(state)[0]:
            return trips
        state = advance(state)
    raise Decline(f"unrolled, it would have more than {max_ops:,} ops")


def _blocks_run(op: Op, max_ops: int) -> list[Block]:
    """The regions of a loop or a choice of branches, as often as they run."""
    if op.name == "while_loop":
        return [op.regions[1]] * _trip_count(op, max_ops)
    require(is_fixed(op.operands[0]), "its branch is chosen at run time")
    return [ops.chosen_branch(op, _known(op.operands[0]))]


def _flatten(op: Op, blocks: list[Block], context: Context) -> None:
    function, previous = Function.around(op), op.previous
    values = op.operands if op.name == "while_loop" else []
    for block in blocks:
        values = insert_copy(block, values, before=op)
    copy = op.previous
    while copy and copy is not previous:
        context.touch(copy.walk())
        copy = copy.previous
    context.touch(user for result in op.results for user in result.users)
    replace_with_sizes(op, values)
    context.settle()
    if any(step.sizes() for step in op.walk()):
        unify_sizes(function)


def _written_span(op: Op) -> tuple[int, Dim] | None:
    """The axis and the start, if `op` writes at a known place along one axis and fills the others."""
    x, update, *starts = op.operands
    axes = [axis for axis in range(x.rank) if update.shape[axis] != x.shape[axis]]
    if len(axes) != 1 or (start := starts[axes[0]].scalar) is None:
        return None
    return (axes[0], start) if start >= 0 and at_most(start + update.shape[axes[0]], x.shape[axes[0]]) else None


@rule(on=ops.dynamic_update_slice)
def stacked_results(op: Op) -> Value | None:
    """A scan writes its results row by row. Unrolled, that would copy the whole tensor for each row."""
    follower = op.result.only_user
    if not (span := _written_span(op)) or (follower and follower.name == op.name and _written_span(follower)):
        return None
    axis, x, pieces = span[0], op.result, []
    while (write := x.producer(op.name)) and (write is op or x.only_user) and (span := _written_span(write)):
        if span[0] != axis:
            break
        pieces.append((span[1], write.operands[1]))
        x = write.operands[0]
    joined: list[Value] = []
    end: Dim = 0
    for start, piece in sorted(pieces, key=lambda each: int(each[0])):
        require(at_most(end, start), "its writes overlap")
        joined += [ops.slice_axis(x, axis, end, start), piece]
        end = start + piece.shape[axis]
    return ops.concat(*joined, ops.slice_axis(x, axis, end, x.shape[axis]), axis=axis)


@define_pass(Promise.EXACT)
def unroll_loops(context: Context, *, max_ops: int = 50_000) -> None:
    """Replace each loop of known length by copies of its body, unless those would have more than `max-ops` ops.

    The length is found by running the part of the loop that counts, so it may count in any way. A choice of branches
    whose selector is known becomes its branch. The rows that a scan writes one by one become one concatenation.
    """
    tried: set[Op] = set()
    changed = False
    # Outer loops come first: an inner one may count up to the outer one's counter.
    while pending := [op for op in context.module.ops() if op.name in ("while_loop", "case") and op not in tried]:
        gone: set[Op] = set()
        for op in (op for op in pending if op not in gone):
            tried.add(op)
            try:
                blocks = _blocks_run(op, max_ops)
            except Decline as declined:
                context.remark(op, declined.cause)
                continue
            if context.record(op, "unroll"):
                gone.update(op.walk())
                _flatten(op, blocks, context)
                changed = True
    if changed:
        context.apply(stacked_results)
