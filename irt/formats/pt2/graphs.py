"""The graphs of an exported program, as blocks of ATen ops."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from typing import Any

from irt.dialects.aten import DIALECT, form
from irt.dialects.aten.binding import Aliasing, aliasing_of
from irt.dialects.aten.views import MEANINGS
from irt.errors import UnsupportedError
from irt.formats.pt2.aliases import Tensor
from irt.formats.pt2.archive import Json, element_type, tensor_type
from irt.ir import BOOL, F64, I64, ArrayWeight, Block, Location, Op, TensorType, Type, Value

_NUMBER_TYPES = {"as_sym_int": I64, "as_sym_float": F64, "as_sym_bool": BOOL}
_LITERALS = {"as_int_lists", "as_bool", "as_bools", "as_string", "as_strings"}
_KEYWORD = 2
_WRAPPERS = ("aten.higher_order.wrap_with_set_grad_enabled", "aten.higher_order.wrap_with_autocast")
"""Their graphs run as they are: under autocast, the result types tell what was narrowed."""
_PARAMETERS = {
    "aten.higher_order.cond": ("pred", "true_fn", "false_fn", "operands"),
    "aten.higher_order.while_loop": ("cond_fn", "body_fn", "carried_inputs", "additional_inputs"),
}
_IN_PLACE = re.compile(r"aten\.(?:(\w*[^_])_|__i(and|or|xor|lshift|rshift)__)")


class SourceLocation(Location):
    """The line of Python that called an op, and the module that it is in. It costs nothing until it is shown."""

    __slots__ = ("_file", "_node")

    def __init__(self, node: Json, file: str) -> None:
        self._node, self._file = (node.get("name", ""), node["metadata"]), file

    def __str__(self) -> str:
        name, metadata = self._node
        frames = re.findall(r'File "([^"]+)", line (\d+)', metadata.get("stack_trace", ""))
        own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
        place = ":".join(own[-1]) if own else f"{self._file}:{name}"
        module = re.findall(r",([\w.]*),[^,;]*$", metadata.get("nn_module_stack", ""))
        return f"{place} in {module[0]}" if module and module[0] else place


def only_entry(union: Json) -> tuple[str, Any]:
    ((kind, content),) = union.items()
    return kind, content


def _named(argument: Json) -> list[tuple[str, str]]:
    """The kind and the name of each value that an input or output stands for."""
    kind, content = only_entry(argument)
    if kind in ("as_tensors", "as_sym_ints"):
        return [each for item in content for each in _named({kind[:-1]: item})]
    return [(kind, content.get("name") or content.get("as_name", "") if isinstance(content, dict) else "")]


class GraphReader:
    """Adds the ops of one graph to a block."""

    def __init__(self, graph: Json, block: Block, file: str) -> None:
        self._graph, self._block, self._file = graph, block, file
        self.names: dict[str, Tensor | Any] = {}
        """Each tensor and run-time number."""

    def type_of(self, kind: str, name: str) -> TensorType:
        if kind == "as_tensor":
            return tensor_type(self._graph["tensor_values"][name])
        if kind not in _NUMBER_TYPES and f"as_sym_{kind[3:]}" not in _NUMBER_TYPES:
            raise UnsupportedError(f"it passes a value of the kind '{kind[3:]}', which irt does not know", self._file)
        return TensorType((), _NUMBER_TYPES.get(kind) or _NUMBER_TYPES[f"as_sym_{kind[3:]}"])

    def define(self, kind: str, name: str, value: Value) -> Any:
        is_tensor = kind == "as_tensor"
        self.names[name] = Tensor(value, self._graph["tensor_values"][name]) if is_tensor else form.Number(value)
        return self.names[name]

    def read_nodes(self) -> list[Any]:
        """Read all nodes, and give the graph's outputs."""
        for node in self._graph["nodes"]:
            self._read(node)
        return [self._argument(output) for output in self._graph["outputs"]]

    def value_of(self, item: Any) -> Value:
        """A tensor, a run-time number or a literal as a value."""
        if isinstance(item, Tensor | form.Number):
            return item.read(self._block) if isinstance(item, Tensor) else item.value
        return self._block.insert(DIALECT.constant(ArrayWeight(item))).result

    @functools.cached_property
    def _names_in_use(self) -> set[str]:
        found: set[str] = set()
        pending = [*self._graph["outputs"], *(each["arg"] for node in self._graph["nodes"] for each in node["inputs"])]
        while pending:
            if isinstance(item := pending.pop(), list):
                pending += item
            elif isinstance(item, dict) and "graph" not in item:
                pending += item.values()
            elif isinstance(item, str):
                found.add(item)
        return found

    def _argument(self, argument: Json) -> Any:
        kind, content = only_entry(argument)
        if kind == "as_tensor":
            return self.names[content["name"]]
        if kind in _LITERALS:
            return content
        if kind in _NUMBER_TYPES or kind == "as_optional_tensor":
            return self.names[content["as_name"]] if "as_name" in content else self._argument(content)
        match kind:
            case "as_none":
                return None
            case "as_int":
                return operator.index(content)
            case "as_ints":
                return list(map(operator.index, content))
            case "as_float":
                return float(content)
            case "as_scalar_type":
                return element_type(content)
            case "as_complex":
                return complex(float(content["real"]), float(content["imag"]))
            case "as_graph":
                return self._region(content["graph"])
            case "as_tensors" | "as_floats" | "as_optional_tensors" | "as_sym_ints" | "as_sym_floats" | "as_sym_bools":
                return [self._argument({kind[:-1]: item}) for item in content]
        return f"<{kind[3:]}>"  # No view knows it, so the op that takes it is refused by name.

    def _values(self, item: Any) -> Any:
        if isinstance(item, list):
            return list(map(self._values, item))
        return item.read(self._block) if isinstance(item, Tensor) else item

    def _region(self, graph: Json) -> Block:
        inner = GraphReader(graph, block := Block(), self._file)
        parameters = []
        for kind, name in (each for argument in graph["inputs"] for each in _named(argument)):
            block.arguments.append(Value(inner.type_of(kind, name)))
            parameters.append(inner.define(kind, name, block.arguments[-1]))
        block.insert(Op("aten.return", list(map(inner.value_of, inner.read_nodes()))))
        if any(isinstance(each, Tensor) and each.is_written for each in parameters):
            raise UnsupportedError("a branch or a loop's body writes to one of its inputs in place", self._file)
        return block

    def _inline(self, node: Json) -> None:
        position = next(i for i, each in enumerate(node["inputs"]) if "as_graph" in each["arg"])
        graph = node["inputs"][position]["arg"]["as_graph"]["graph"]
        inner = GraphReader(graph, self._block, self._file)
        for parameter, given in zip(graph["inputs"], node["inputs"][position + 1 :], strict=True):
            inner.names[_named(parameter)[0][1]] = self._argument(given["arg"])
        outputs = (name for output in node["outputs"] for _, name in _named(output))
        self.names.update(zip(outputs, inner.read_nodes()))

    def _read(self, node: Json) -> None:
        name, overload = _name_of(node["target"])
        if form.is_check(name):
            return
        if name in _WRAPPERS:
            self._inline(node)
            return
        parameters = _PARAMETERS.get(name, ())
        given = {
            parameters[i] if i < len(parameters) else str(each["name"] or f"arg{i}"): self._argument(each["arg"])
            for i, each in enumerate(node["inputs"])
            if each["name"] not in form.PLACEMENT
        }
        first = next((item for item in given.values() if isinstance(item, Tensor | list)), None)
        outputs = [each for output in node["outputs"] for each in _named(output) if each[0] != "as_none"]
        targets = [given.pop(key) for key in _out_arguments(node)]
        if (in_place := _IN_PLACE.fullmatch(name)) and name != "aten.resize_":
            name = f"aten.{in_place[1]}" if in_place[1] else f"aten.__{in_place[2]}__"
            targets = [first] if isinstance(first, Tensor) else []
        given |= _memory_of(first, name) | {form.OVERLOAD: overload} | ({form.IN_PLACE: True} if targets else {})
        if name in MEANINGS and len(node["outputs"]) > 1 and not targets:
            while len(outputs) > 1 and outputs[-1][1] not in self._names_in_use:  # A view need not give these.
                outputs.pop()
        types: list[Type] = [self.type_of(*each) for each in outputs]
        op = form.create(name, {key: self._values(item) for key, item in given.items()}, types)
        op.location = SourceLocation(node, self._file)
        self._block.insert(op)
        if in_place and aliasing_of(op) is Aliasing.ALWAYS:  # It changes only strides, as `t_` does.
            targets = []
        for (kind, output), value, target in zip(outputs, op.results, targets or itertools.repeat(None)):
            if target:
                target.write(value, self._block, op.location)
                self.names[output] = target
            elif isinstance(result := self.define(kind, output, value), Tensor) and isinstance(first, Tensor | list):
                result.made_from(first, op)


def _out_arguments(node: Json) -> list[str]:
    """The tensors that take the results, as in `out=(values, indices)`. They are the last keywords, one for each."""
    last = node["inputs"][-len(node["outputs"]) :] if node["target"].startswith("torch.ops.aten.") else []
    names = [each["name"] for each in last if each.get("kind") == _KEYWORD and "as_tensor" in each["arg"]]
    return names if len(names) == len(node["outputs"]) and (len(names) > 1 or names == ["out"]) else []


def _name_of(target: str) -> tuple[str, str]:
    """The name and the overload of `torch.ops.aten.add.Tensor`, `torch.ops.higher_order.cond` or `_operator.add`."""
    if not target.startswith("torch.ops."):
        return form.op_name(target.lstrip("_")), ""
    namespace, name, *overload = target.removeprefix("torch.ops.").split(".")
    return form.op_name(f"{namespace}.{name}"), "".join(overload)


def _memory_of(x: Any, name: str) -> Json:
    """For a view that asks for `memory`: where its first argument starts in its storage, and its strides."""
    if not (isinstance(x, Tensor) and name in MEANINGS and "memory" in MEANINGS[name].kinds):
        return {}
    numbers = [each.get("as_int") for each in (x.meta["storage_offset"], *x.meta["strides"])]
    return {} if None in numbers else {"memory": numbers}
