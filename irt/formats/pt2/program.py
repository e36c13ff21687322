"""An exported program as a module: its inputs, weights, states and outputs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from irt.dialects.aten import DIALECT, form
from irt.errors import UnsupportedError
from irt.formats.pt2.aliases import Tensor
from irt.formats.pt2.archive import Archive, Json
from irt.formats.pt2.graphs import GraphReader, only_entry
from irt.formats.pt2.symbols import state_symbols
from irt.ir import (
    BOOL,
    NAME,
    ArrayWeight,
    Block,
    FileLocation,
    Function,
    Module,
    Op,
    StateType,
    TensorType,
    Value,
    Weight,
)

_STORED = ("parameter", "buffer", "tensor_constant")


def read_program(archive: Archive) -> Module:
    try:
        return _Program(archive).module
    except UnsupportedError as error:
        error.location = error.location or archive.name
        raise


class _Program:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._whole = archive, archive.program["graph_module"]
        self.module = Module(DIALECT.name, location=FileLocation(archive.name))
        self._body = Block()
        self._reader = GraphReader(self._whole["graph"], self._body, archive.name)
        self._inputs: list[Json] = []
        """The attributes of each input."""
        self._given: dict[str, Tensor] = {}
        self._stored: dict[str, Tensor] = {}
        """Each parameter, buffer and constant, by its path in the model."""
        self._tied: dict[Weight, Tensor] = {}
        self._constants: dict[str, Op] = {}
        for spec in self._whole["signature"]["input_specs"]:
            self._read_input(*only_entry(spec))
        outputs = self._read_outputs()
        self._add_states()
        self._body.insert(Op("func.return", outputs.values(), location=self.module.location))
        function = self.module.add(Function.create("main", self._body))
        function.op.location = self.module.location
        function.op.attrs |= {"arg_attrs": self._inputs, "res_attrs": [{NAME: name} for name in outputs]}
        for op in reversed(list(self._body)):  # So that PyTorch is not asked to decompose what nothing needs.
            if DIALECT.traits(op).pure and not any(x.users for x in op.results):
                op.erase()
        state_symbols(function, archive.program, {name: x.meta["sizes"] for name, x in self._given.items()})

    def _read_input(self, role: str, spec: Json) -> None:
        if role in _STORED:
            path = spec[f"{role}_name"]
            weight = self._archive.weight(path)
            if weight not in self._tied:
                op = self._body.insert(DIALECT.constant(weight))
                op.result.name = path
                self._tied[weight] = self._reader.define("as_tensor", spec["arg"]["name"], op.result)
                self._constants[path] = op
            self._stored[path] = self._reader.names[spec["arg"]["name"]] = self._tied[weight]
        elif role == "user_input":
            kind, content = only_entry(spec["arg"])
            if isinstance(content, dict) and (name := content.get("name") or content.get("as_name")):
                given = self._reader.define(kind, name, self._add_input(name, self._reader.type_of(kind, name)))
                if isinstance(given, Tensor):
                    self._given[name] = given
        elif role != "constant_input":
            raise UnsupportedError(f"it takes a {role.replace('_', ' ')}, and irt reads only tensors and numbers")

    def _add_input(self, name: str, type: Any) -> Value:
        self._body.arguments.append(Value(type))
        self._inputs.append({NAME: name})
        return self._body.arguments[-1]

    def _read_outputs(self) -> dict[str, Value]:
        reader, fields, outputs = self._reader, self._fields(), dict[str, Any]()

        def add(name: str, item: Any) -> None:
            while name in outputs or any(name == attrs[NAME] for attrs in self._inputs):
                name += "_"
            outputs[name] = item

        mutations = []
        for spec, item in zip(self._whole["signature"]["output_specs"], reader.read_nodes(), strict=True):
            role, content = only_entry(spec)
            if role == "user_output":
                own = only_entry(content["arg"])[1]
                name = next(fields, "") or (own.get("name") or own.get("as_name") if isinstance(own, dict) else "")
                if item is not None and not isinstance(item, str):
                    add(str(name or f"output{len(outputs)}"), reader.value_of(item))
            elif role.endswith("_mutation"):
                path = content[role.replace("_mutation", "_name")]
                target = self._given[path] if role.startswith("user") else self._stored[path]
                mutations.append((target, reader.value_of(item)))
            else:
                raise UnsupportedError("it computes gradients or has side effects; export only the forward pass")
        for target, value in mutations:
            target.write(value, self._body, self.module.location)
        for name, tensor in self._given.items():
            if tensor.is_written:
                add(f"{name}_next", reader.value_of(tensor))
                self.module.notes.append(
                    f"the model writes to its input '{name}'; the output '{[*outputs][-1]}' is the result"
                )
        return outputs

    def _fields(self) -> Iterator[str]:
        """For each output, its path through dicts, dataclasses and named tuples; nothing if it is in none."""

        def paths(node: Json, path: list[str], is_named: bool) -> Iterator[str]:
            if node["type"] is None:
                yield "_".join(path) if is_named else ""
            keys = self._keys(node)
            for position, child in enumerate(node["children_spec"]):
                yield from paths(child, [*path, str(keys[position] if keys else position)], is_named or bool(keys))

        calls = self._whole["module_call_graph"]
        if calls and calls[0]["signature"]:
            yield from paths(json.loads(calls[0]["signature"]["out_spec"])[1], [], False)

    def _keys(self, node: Json) -> list[Any]:
        context = node["context"]
        if node["type"] == "collections.namedtuple":
            context = self._whole.get("treespec_namedtuple_fields", {}).get(context, {}).get("field_names")
        elif isinstance(context, str) and context.startswith("["):
            context = json.loads(context)
        if isinstance(context, list) and context and isinstance(context[0], list):  # A dataclass lists its Nones apart.
            context = context[0]
        return context if isinstance(context, list) and len(context) == len(node["children_spec"]) else []

    def _add_states(self) -> None:
        for path, constant in self._constants.items():
            if (tensor := self._stored[path]).is_written:
                if other := next((each for each in self._stored if self._archive.overlap(path, each)), None):
                    raise UnsupportedError(
                        f"it writes to '{path}', a part of which is also '{other}'; clone one of them"
                    )
                name, first = re.sub(r"\W", "_", path), constant.attrs["value"]
                state = self._add_input(name, StateType(first.type))
                self._body.insert(Op(form.WRITE_STATE, [state, self._reader.value_of(tensor)]))
                self._start_as(constant, state, name, first)

    def _start_as(self, constant: Op, state: Value, name: str, first: Weight) -> None:
        """Turn `constant` into the read of a state. States start as zeros, so other values take a flag."""
        if not (first.known and any(block.any() for block in first.blocks())):
            constant.name, constant.operands, constant.attrs = form.READ_STATE, [state], {}
            return
        flag = self._add_input(f"{name}_is_set", StateType(TensorType((1,), first.type.dtype)))
        self.module.notes.append(f"'{name}' does not start as zeros, so the state '{name}_is_set' marks its first use")

        def before(op: Op) -> Value:
            return self._body.insert(op, before=constant).result

        held, is_set = (before(Op(form.READ_STATE, [x], [x.type.tensor])) for x in (state, flag))  # type: ignore[union-attr]
        in_use = [before(form.create("aten.any", {"self": x}, [TensorType((), BOOL)])) for x in (held, is_set)]
        condition = before(form.create("aten.logical_or", dict(zip(("self", "other"), in_use)), [in_use[0].type]))
        choice = form.create(
            "aten.where", {"condition": condition, "self": held, "other": before(constant.clone({}))}, []
        )
        constant.name, constant.operands, constant.attrs = choice.name, choice.operands, choice.attrs
        one = self._body.insert(DIALECT.constant(ArrayWeight([1], first.type.dtype))).result
        self._body.insert(Op(form.WRITE_STATE, [flag, one]))
