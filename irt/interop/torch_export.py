"""Exporting a PyTorch module, so that its inputs have the names and the flexible sizes that its user gives them."""

from __future__ import annotations

import dataclasses
import inspect
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from irt.analysis.closeness import relative_l2
from irt.dialects.aten import form
from irt.dialects.aten.guards import SYMBOL, Guard, guards_of, spelt, symbols_of
from irt.dialects.aten.sizes import parse_size
from irt.errors import InputError, UsageError, unknown_name
from irt.inputs.shapes import RangeDim, read_shapes
from irt.interop import Adopted
from irt.interop.from_torch import exported, first_line, input_places, outputs_of, plain
from irt.ir import Function

Axis: TypeAlias = tuple[str, int]
"""The name of an input, and one of its axes."""

_SIZES_SEARCHED, _SIZES_RUN, _TOLERANCE = 256, 8, 1e-2


def takes(model: Any) -> Callable[[str], bool | None]:
    """Tells whether `model` has a parameter of a name, or gives None where it takes any."""
    parameters = inspect.signature(model.forward).parameters
    is_open = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return lambda name: name in parameters or (None if is_open else False)


def export(
    model: Any, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any, options: Mapping[str, Any]
) -> Adopted:
    """Without `dynamic_shapes`, the axes are free that the option `input_shapes` lets vary."""
    if isinstance(model, torch.jit.ScriptModule):
        raise UsageError("irt does not read TorchScript; give the nn.Module that it was made from")
    if model.training:
        raise UsageError("the model is in training mode, in which dropout and batch norms differ; call .eval() first")
    call = _Call(getattr(model, "_orig_mod", model), args, kwargs)  # That is where torch.compile keeps it.
    wanted = _wanted_sizes(call.tensors, options)
    program = call.with_free_axes(wanted) if wanted and dynamic_shapes is None else call.exported(dynamic_shapes)
    adopted, places = exported(program), input_places(program)
    names = {old: call.names[place] for old, place in places.items()}
    main = adopted.module.main
    if len({*names.values(), *main.input_names[len(names) :], *main.output_names}) == len(main.inputs + main.outputs):
        main.name_inputs([names.get(name, name) for name in main.input_names])
        examples = {names[name]: array for name, array in (adopted.examples or {}).items()}
        adopted = dataclasses.replace(adopted, examples=examples)
    if adopted.reference:
        _require_one_path(call.model, program, main, wanted)
    return adopted


def _wanted_sizes(tensors: Mapping[str, Any], options: Mapping[str, Any]) -> dict[Axis, Sequence[int]]:
    """The sizes that `input_shapes` asks for, on each axis on which the example's is not the only one."""
    own_names, wanted = dict(zip(options.get("input_names", tensors), tensors)), dict[Axis, Sequence[int]]()
    positions = {f"arg{position}": name for position, name in enumerate(tensors)}
    for name, given in options.get("input_shapes", {}).items():
        if not (own := own_names.get(name) or positions.get(name)):
            raise unknown_name("input", name, own_names)
        example, shapes = tensors[own], read_shapes(name, given)
        if any(len(shape) != example.ndim for shape in shapes):
            raise UsageError(f"the example for '{name}' has {example.ndim} axes, and so must each of its shapes")
        for axis, column in enumerate(zip(*shapes)):
            sizes = range(column[0][0], column[0][1] + 1) if isinstance(column[0], RangeDim) else sorted({*column})
            if list(sizes[:2]) != [example.shape[axis]]:
                wanted[own, axis] = sizes
    return wanted


def _unpacking_hint(args: Sequence[Any]) -> str:
    """`torch.export.export` takes the examples in one tuple, so that is an easy slip."""
    is_packed = len(args) == 1 and isinstance(args[0], tuple)
    return "\nThe model got one tuple. If that holds its arguments, give them as *examples." if is_packed else ""


class _Call:
    """A model with copies of its examples. PyTorch would take two inputs for one if they had the same example."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.model = model
        self._examples = pytree.tree_map_only(
            (np.ndarray, torch.Tensor), lambda x: torch.as_tensor(x).detach().clone(), (tuple(args), dict(kwargs))
        )
        signature = inspect.signature(model.forward)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"the examples do not fit the model's forward: {error}") from None
        by_name = signature.bind_partial(*self._examples[0]).arguments | self._examples[1]
        leaves = pytree.tree_leaves_with_path(by_name)
        self.names = ["_".join(re.findall(r"\w+", pytree.keystr(path))) for path, _ in leaves]
        """That of each leaf of the examples, as `batch_ids` is for `batch["ids"]`."""
        self.tensors = {name: x for name, (_, x) in zip(self.names, leaves) if isinstance(x, torch.Tensor)}

    def exported(self, dynamic_shapes: Any) -> Any:
        hook = self.model.register_forward_hook(lambda _model, _inputs, result: plain(result))
        try:
            with hook, torch.no_grad(), _recurrent_layers_of_any_length(self.model, bool(dynamic_shapes)):
                return torch.export.export(self.model, *self._examples, dynamic_shapes=dynamic_shapes)
        except GuardOnDataDependentSymNode as error:
            cause = "its Python needs the value of a tensor; use torch.where or torch.cond in the place of an if"
            raise InputError(f"torch.export cannot trace the model: {cause}", _users_line(error)) from error
        except Exception as error:
            cause = f"torch.export cannot trace the model: {first_line(error)}"
            raise InputError(cause + _unpacking_hint(self._examples[0]), _users_line(error)) from error

    def with_free_axes(self, wanted: Mapping[Axis, Sequence[int]]) -> Any:
        """An axis of another input is free too if the model ties it to one of these, as a mask's is to the ids'."""
        example = {(name, axis): size for name, x in self.tensors.items() for axis, size in enumerate(x.shape)}
        for name, axis in wanted:
            if example[name, axis] < 2:
                raise UsageError(
                    f"PyTorch fixes a size of 1, so the example for '{name}' needs at least 2 on axis {axis}"
                )
        given = {name for name, _ in wanted}
        alike = [each for each, size in example.items() if each[0] not in given and size in map(example.get, wanted)]
        program, symbols = self._with_symbols([*wanted, *alike])
        for name, axis in wanted:
            if not symbols[name, axis]:
                size = example[name, axis]
                raise UsageError(
                    f"PyTorch fixes axis {axis} of '{name}' at {size}, since the model relies on that size"
                )
        free = set[Any]().union(*map(symbols.__getitem__, wanted))
        tied = [each for each in alike if symbols[each] <= free]
        if tied == alike:
            return program
        narrower, _ = self._with_symbols([*wanted, *tied])
        if all(narrower.range_constraints.get(each) == program.range_constraints.get(each) for each in free):
            return narrower
        # They bound each other without being equal, as a mask does that the model cuts to the length of the ids.
        with self._tying([(a, b) for a in alike for b in wanted if example[a] == example[b]]):
            return self._with_symbols([*wanted, *alike])[0]

    def _tying(self, pairs: Sequence[tuple[Axis, Axis]]) -> Any:
        """A context in which an export takes each axis to have the size of the first that it is paired with."""

        def check(_model: Any, args: Any, kwargs: Any) -> None:
            inputs = dict(zip(self.names, pytree.tree_leaves((args, kwargs))))
            for (name, axis), (other, its_axis) in dict(reversed(pairs)).items():
                torch._check(inputs[name].shape[axis] == inputs[other].shape[its_axis])

        return self.model.register_forward_pre_hook(check, with_kwargs=True)

    def _with_symbols(self, free: Sequence[Axis]) -> tuple[Any, dict[Axis, set[Any]]]:
        """The program, and the symbols in each size of its inputs."""
        shapes = torch.export.ShapesCollection()
        for name, x in self.tensors.items():
            shapes[x] = {axis: torch.export.Dim.AUTO for own, axis in free if own == name}
        program = self.exported(shapes)
        stated = {node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")}
        return program, {
            (self.names[place], axis): size.node.expr.free_symbols if isinstance(size, torch.SymInt) else set()
            for name, place in input_places(program).items()
            for axis, size in enumerate(getattr(stated[name], "shape", ()))
        }


@contextmanager
def _recurrent_layers_of_any_length(model: Any, is_flexible: bool) -> Iterator[None]:
    """PyTorch unrolls them to learn their types, which fixes the length. The layers stay whole either way."""
    with ExitStack() as stack:
        if is_flexible and any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules()):
            with suppress(ImportError, AttributeError):
                from torch.export import _patches

                stack.enter_context(_patches.register_lstm_while_loop_decomposition())
                stack.enter_context(_patches.register_gru_while_loop_decomposition())
        yield


def _users_line(error: Exception) -> str | None:
    libraries = (str(Path(torch.__file__).parent), __file__, "<", str(Path(inspect.__file__).with_name("contextlib")))
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(libraries)]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None


def _require_one_path(model: Any, program: Any, main: Function, wanted: Mapping[Axis, Sequence[int]]) -> None:
    """Run the model and its export at sizes that break a guard, and refuse an export that then gives other values."""
    leaves = pytree.tree_leaves(program.example_inputs)
    examples = [leaves[place] for place in input_places(program).values()]

    def run(function: Any, sizes: Mapping[str, int]) -> list[Any]:
        shapes = (attrs.get(form.SIZES, ()) for attrs in main.input_attrs)
        return outputs_of(function, program, [_resized(x, shape, sizes) for x, shape in zip(examples, shapes)])

    usual = {symbol: size for symbol, (_, _, size) in main.op.attrs.get(form.SYMBOLS, {}).items()}
    for (symbol, size), guard in list(_broken_guards(main, usual, wanted).items())[:_SIZES_RUN]:
        sizes = usual | {symbol: size}
        try:
            pairs = list(zip(run(program.module(check_guards=False), sizes), run(model, sizes), strict=True))
        except Exception:
            continue  # It fails at this size, and so gives no wrong value.
        if any(a.size != b.size or relative_l2(a.ravel() * 1.0, b.ravel() * 1.0) > _TOLERANCE for a, b in pairs):
            raise UsageError(
                f"the model's Python takes another path where {spelt(symbol, main)} is {size}, and an export "
                f"holds only one; give input_shapes for which {spelt(guard.text, main)}"
            )


def _broken_guards(
    main: Function, usual: dict[str, int], wanted: Mapping[Axis, Sequence[int]]
) -> dict[tuple[str, int], Guard]:
    """For each guard and each of its symbols, the allowed size nearest to the `usual` one at which it fails."""
    asked = {
        symbol: wanted[name, axis]
        for name, attrs in zip(main.input_names, main.input_attrs)
        for axis, symbol in symbols_of(attrs).items()
        if (name, axis) in wanted
    }
    found: dict[tuple[str, int], Guard] = {}
    for guard in sorted(guards_of(main), key=lambda guard: not guard.is_binding):
        for symbol in sorted(usual.keys() & SYMBOL.findall(guard.text)):
            low, high, size = main.op.attrs[form.SYMBOLS][symbol]
            near = (size + sign * step for step in range(1, _SIZES_SEARCHED) for sign in (1, -1))
            allowed = (n for n in near if max(low, 2) <= n and not 0 <= high < n and n in asked.get(symbol, [n]))
            if other := next((n for n in allowed if guard.fails(usual | {symbol: n})), None):
                found.setdefault((symbol, other), guard)
    return found


def _resized(x: Any, formulas: Sequence[str], sizes: Mapping[str, int]) -> Any:
    """A copy of an example that is cut or repeated to these sizes of the symbols."""
    for axis, formula in enumerate(formulas):
        if formula:
            x = x.index_select(axis, torch.arange(int(parse_size(formula, sizes.__getitem__))) % x.shape[axis])
    return x.clone() if isinstance(x, torch.Tensor) else x
