"""PyTorch's own decompositions, for the ops that have no view. PyTorch is imported only once such an op is met.

An op is traced alone, on tensors without data. A symbolic size is one that PyTorch may assume nothing of, so the steps
hold at every size.
"""

from __future__ import annotations

import functools
import importlib.util
import logging
import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from irt import ops
from irt.dialects.aten import form
from irt.dialects.aten.binding import MEANINGS, as_stated
from irt.errors import Decline, InvalidOp, require
from irt.ir import DYNAMIC, DType, Op, TensorType, Value
from irt.shapes import Dim, SymDim, bounds_of

_DEEPEST = 8
_FAULTY = ("aten::multilabel_margin_loss_forward",)
"""Their decompositions disagree with PyTorch's own kernels."""
_ADVICE = "irt.define_torch_op can give it a meaning"


def decomposed(op: Op) -> list[Value]:
    require(
        importlib.util.find_spec("torch"),
        f"irt has no view of it; install torch to use its decomposition, or {_ADVICE}",
    )
    require(op.results, f"it only has an effect; {_ADVICE}")
    import torch

    (namespace, _, name), given = op.name.removeprefix("aten.").rpartition("."), form.arguments(op)
    given.pop(form.IN_PLACE, None)
    overloads, overload = (
        getattr(getattr(torch.ops, namespace or "aten"), name, None),
        given.pop(form.OVERLOAD) or "default",
    )
    if overloads is None or overload not in overloads.overloads():
        raise Decline(f"neither irt nor the installed PyTorch knows it; {_ADVICE}")
    results = _steps_of(getattr(overloads, overload), given, ())
    require(len(results) >= len(op.results), "its decomposition lacks a result")
    return [as_stated(x, stated.tensor) for x, stated in zip(results, op.results)]


def _decomposition(target: Any) -> Callable[..., Any] | None:
    import torch._decomp

    if own := torch._decomp.decomposition_table.get(target):
        return own  # type: ignore[no-any-return]
    is_composite = target._can_decompose()
    return target.decompose if is_composite else getattr(target, "impl_aten", None)


def _steps_of(target: Any, given: dict[str, Any], outer: tuple[Any, ...]) -> list[Value]:
    import torch

    require(torch.Tag.nondeterministic_seeded not in target.tags, "it draws random numbers")
    require(not target._schema.is_mutable, f"it writes to an argument; {_ADVICE}")
    require(target._schema.name not in _FAULTY, f"PyTorch's decomposition of it is wrong; {_ADVICE}")
    rule = _decomposition(target) if target not in outer and len(outer) < _DEEPEST else None
    require(rule, f"neither irt nor PyTorch can decompose it; {_ADVICE}")
    graph, inputs = _traced(target, rule, given)
    known: dict[Any, Any] = dict(zip(graph.graph.nodes, inputs))
    for node in list(graph.graph.nodes)[len(inputs) :]:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
        if node.op == "output":
            return [x for x in torch.utils._pytree.tree_leaves(args) if isinstance(x, Value)]
        try:
            if node.op == "get_attr":
                known[node] = ops.constant(getattr(graph, node.target).numpy())
            else:
                known[node] = _step(node, args, kwargs, (*outer, target))
        except (Decline, InvalidOp) as error:
            raise Decline(
                error.cause if outer else f"PyTorch decomposes it into {node.target}: {error.cause}"
            ) from None
    raise Decline("its decomposition has no result")


def _step(node: Any, args: Any, kwargs: Any, outer: tuple[Any, ...]) -> Any:
    import torch

    target, stated = node.target, node.meta.get("val")
    if target is operator.getitem:
        return args[0][args[1]]
    if target is torch.ops.aten.sym_size.int:
        return args[0].shape[args[1]]
    if target in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg):
        return target(*args)
    require(isinstance(target, torch._ops.OpOverload), "irt does not know it")
    named = dict(zip((each.name for each in target._schema.arguments), args)) | dict(kwargs)
    given = {name: _from_torch(item) for name, item in named.items() if name not in form.PLACEMENT}
    is_several = isinstance(stated, list | tuple)
    types = [_type_of(x) for x in (stated if is_several else [stated]) if isinstance(x, torch.Tensor)]
    name = form.op_name(target._schema.name)
    if form.is_check(name):
        return None
    if target._schema.is_mutable and _is_private(node.args[0]):
        name = name.removesuffix("_")
    if meaning := MEANINGS.get(name):
        require(types, "it gives no tensor")
        values = meaning.apply(given | {form.OVERLOAD: target._overloadname}, types[0], len(types))
    else:
        values = _steps_of(target, given, outer)
    values = list(map(as_stated, values, types))
    require(values and len(values) == len(types), "irt does not know all its results")
    return values if is_several else values[0]


def _is_private(node: Any) -> bool:
    """Whether a step gives a tensor that nothing shares, so that its one user may as well not write to it."""
    returns = node.target._schema.returns if hasattr(node.target, "_schema") else []
    if len(node.users) != 1 or len(returns) != 1:
        return False
    return (alias := returns[0].alias_info) is None or (alias.is_write and _is_private(node.args[0]))


def _dtype_of(dtype: Any) -> DType:
    import ml_dtypes  # noqa: F401 (teaches NumPy the narrow floats)

    require((name := str(dtype).removeprefix("torch.")) != "complex32", "irt has no complex numbers of 32 bits")
    return DType.of(name)


def _type_of(x: Any) -> TensorType:
    return TensorType(tuple([size if isinstance(size, int) else DYNAMIC for size in x.shape]), _dtype_of(x.dtype))


def _from_torch(item: Any) -> Any:
    import torch

    if isinstance(item, list | tuple):
        return list(map(_from_torch, item))
    return _dtype_of(item) if isinstance(item, torch.dtype) else item


def _traced(target: Any, rule: Any, given: dict[str, Any]) -> tuple[Any, list[Value | SymDim]]:
    """The graph of `rule` on the arguments `given`, and what its inputs stand for."""
    import torch
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.fx.experimental.symbolic_shapes import ShapeEnv
    from torch.utils import _pytree as pytree

    leaves, tree = pytree.tree_flatten(given)
    inputs = [x for x in leaves if isinstance(x, Value | SymDim)]
    mode = FakeTensorMode(shape_env=(sizes := ShapeEnv()), allow_non_fake_inputs=True)

    @functools.cache
    def stand_in(size: Dim) -> Any:
        if not isinstance(size, SymDim):
            return size
        unknown = sizes.create_unbacked_symint()
        torch._check(unknown >= int(max(bounds_of(size)[0], 0)))
        return unknown

    def call(stand_ins: list[Any]) -> Any:
        rest = iter(stand_ins)
        named = pytree.tree_unflatten(
            [next(rest) if isinstance(x, Value | SymDim) else _to_torch(x) for x in leaves], tree
        )
        schema = target._schema.arguments
        last = max((i for i, each in enumerate(schema) if each.name in named and not each.kwarg_only), default=-1)
        positional = [named.pop(each.name, each.default_value) for each in schema[: last + 1]]
        return rule(*positional, **named)

    try:
        with _quietly():
            with mode, sizes.ignore_fresh_unbacked_symbols():
                examples = [
                    torch.empty([*map(stand_in, x.shape)], dtype=_to_torch(x.dtype))
                    if isinstance(x, Value)
                    else stand_in(x)
                    for x in inputs
                ]
            graph = make_fx(torch.func.functionalize(call), tracing_mode="fake")(examples)
            graph.graph.eliminate_dead_code()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise Decline(f"PyTorch cannot decompose it ({cause}); {_ADVICE}") from None
    return graph, inputs


def _to_torch(item: Any) -> Any:
    import torch

    return getattr(torch, item.numpy_name) if isinstance(item, DType) else item


@contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch logs a trace that fails, which here is an answer."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
