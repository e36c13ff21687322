import itertools
from collections import defaultdict

from irt import Context, Function, Promise, UsageError, define_pass, ops
from irt.errors import unknown_name
from irt.ir import StateType, TensorType, Type, plain_name, spell_type
from irt.shapes import may_match
from irt.toolkit import DONATED_TO, Feature, called, inputs_of, outputs_of, set_outputs, unify_sizes

Pair = tuple[Feature, Feature]


def _leaves(name: str, features: list[Feature]) -> list[Feature]:
    """The feature called `name`, or else those of the tree that is."""
    prefix = plain_name(name) + "_"
    return called(name, features) or [x for x in features if any(path.startswith(prefix) for path in x.paths)]


def _named_pairs(function: Function, input: str, output: str) -> list[Pair]:
    inputs, outputs = _leaves(input, inputs_of(function)), _leaves(output, outputs_of(function))
    if inputs and not outputs:
        raise unknown_name("output", output, [y.name for y in outputs_of(function)])
    if inputs and len(inputs) != len(outputs):
        raise UsageError(f"'{input}' stands for {len(inputs)} inputs, but '{output}' for {len(outputs)} outputs")
    return list(zip(inputs, outputs))


def _common_ending(x: Feature, y: Feature) -> int:
    """How many words the names end in alike, as `cache_0_key` and `new_cache_0_key` do."""
    words = zip(*(reversed(each.name.split("_")) for each in (x, y)))
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], words)))


def _donated_pairs(function: Function, taken: list[Pair], context: Context) -> list[Pair]:
    """JAX gives a donated buffer to the first result of its type, which need not be its next value."""
    used = {feature for pair in taken for feature in pair}
    donated: dict[Type, list[Feature]] = defaultdict(list)
    for x in inputs_of(function):
        if x not in used and (DONATED_TO in x.attrs or x.attrs.get("jax.buffer_donor")):
            donated[x.value.type].append(x)
    pairs = []
    for type, inputs in donated.items():
        outputs = [y for y in outputs_of(function) if y.value.type == type and y not in used]
        if len(inputs) == len(outputs) == 1:
            pairs.append((inputs[0], outputs[0]))
            continue
        best = [_best_named(x, outputs) for x in inputs]
        if None not in best and len(set(best)) == len(best):
            outputs = [y for y in best if y]
        elif len(inputs) != len(outputs):
            names = ", ".join(y.name for y in outputs) or "none"
            raise UsageError(
                f"it is not clear which output is the next value of the donated '{inputs[0].name}' "
                f"(of its type are: {names}); name the pair, as in --states {inputs[0].name}=OUTPUT"
            )
        else:
            guess = f"'{inputs[0].name}' with '{outputs[0].name}'"
            context.note(function.op, f"{len(inputs)} donated arguments of one type are paired in order, from {guess}")
        pairs += zip(inputs, outputs)
    return pairs


def _best_named(x: Feature, outputs: list[Feature]) -> Feature | None:
    """The one of `outputs` whose name ends most like that of `x`."""
    scores = [_common_ending(x, y) for y in outputs]
    return outputs[scores.index(max(scores))] if any(scores) and scores.count(max(scores)) == 1 else None


def _check(pairs: list[Pair]) -> None:
    for x, y in pairs:
        old, new = x.value.type, y.value.type
        is_alike = isinstance(old, TensorType) and isinstance(new, TensorType) and old.dtype is new.dtype
        if not (is_alike and may_match(x.value.shape, y.value.shape)):
            types = f"'{x.name}' is a {spell_type(old)} and '{y.name}' a {spell_type(new)}"
            raise UsageError(f"a state keeps its type from call to call, but {types}")
    inputs = [x for x, _ in pairs]
    if twice := next((x for x in inputs if inputs.count(x) > 1), None):
        raise UsageError(f"'{twice.name}' is paired with two outputs")


def _make_states(function: Function, pairs: list[Pair], context: Context) -> None:
    """Each state is read as the function starts and written as it ends, so that no read can see a write."""
    changed = [(x, y) for x, y in pairs if y.value is not x.value]
    for x, _ in pairs:
        context.touch(function.retype_input(x.position, StateType(x.value.tensor), ops.read_state))
    for x, y in changed:
        assert isinstance(x.value.type, StateType)
        write = ops.write_state(x.value, ops.assume_shape(y.value, x.value.type.tensor.shape))
        function.body.place([write], before=function.body.terminator)
    for access in (op for x, _ in pairs for op in x.value.users):
        access.location = function.op.location
    paired = {y for _, y in pairs}
    set_outputs(function, [(y.value, y.attrs) for y in outputs_of(function) if y not in paired])
    unify_sizes(function)


@define_pass(Promise.EXACT, defines_interface=True)
def pair_states(
    context: Context, *, inputs: tuple[str, ...] = (), outputs: tuple[str, ...] = (), donated: bool = False
) -> None:
    """Make one state of each of `inputs` and the one of `outputs` that is its next value, in every public function.

    A name may be that of a tree, whose leaves are paired in order. `donated` also pairs JAX's donated arguments, each
    with a result of its type: the one that is named like it, or else in order.
    """
    if len(inputs) != len(outputs):
        raise UsageError(f"pair-states has {len(inputs)} inputs but {len(outputs)} outputs")
    functions = context.module.entry_points
    known = [x for function in functions for x in inputs_of(function)]
    for name in inputs:
        if not _leaves(name, known):
            raise unknown_name("input", name, {x.name for x in known})
    named: dict[Function, list[Pair]] = {each: [] for each in functions}
    for function, names in itertools.product(functions, zip(inputs, outputs)):
        named[function] += _named_pairs(function, *names)
    guessed = {each: _donated_pairs(each, named[each], context) if donated else [] for each in functions}
    if donated and not any(guessed.values()) and not inputs:
        raise UsageError("the model has no donated argument; give jax.jit donate_argnums, or name the pairs")
    for function in functions:
        _check(pairs := named[function] + guessed[function])
        if pairs and context.record(function.op, "pair-states"):
            for x, y in guessed[function]:
                context.remark(function.op, f"the next value of the donated '{x.name}' is taken to be '{y.name}'")
            _make_states(function, pairs, context)
