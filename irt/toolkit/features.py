"""A model's inputs and outputs, by the names that its user knows them by."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from irt.errors import UsageError, unknown_name
from irt.ir import NAME, Function, Module, Value, erase_dead, plain_name

DONATED_TO = "tf.aliasing_output"
"""The attribute of a donated argument that holds the position of the result whose buffer it gives."""


class Feature(NamedTuple):
    """An input or an output of a function."""

    function: Function
    kind: Literal["input", "output"]
    position: int

    @property
    def value(self) -> Value:
        return (self.function.inputs if self.kind == "input" else self.function.outputs)[self.position]

    @property
    def attrs(self) -> dict[str, Any]:
        return (self.function.input_attrs if self.kind == "input" else self.function.output_attrs)[self.position]

    @property
    def name(self) -> str:
        """What a package calls it: `params_dense_0` for JAX's `params['dense'][0]`, `logits` for `result['logits']`."""
        if self.kind == "input":
            return plain_name(self.function.input_names[self.position]) or f"arg{self.position}"
        return result_name(self.attrs) or f"output{self.position}"

    @property
    def paths(self) -> list[str]:
        """Its names as plain words: `name`, and the whole of the path by which JAX knows a result."""
        return [self.name, *filter(None, [plain_name(self.attrs.get("jax.result_info", ""))])]

    def update(self, attrs: dict[str, Any]) -> None:
        key = "arg_attrs" if self.kind == "input" else "res_attrs"
        others = self.function.input_attrs if self.kind == "input" else self.function.output_attrs
        self.function.op.attrs[key] = [*others[: self.position], self.attrs | attrs, *others[self.position + 1 :]]


def result_name(attrs: dict[str, Any]) -> str | None:
    """JAX gives the path to each result, such as `result['logits']`. A path of positions alone is no name."""
    if NAME in attrs:
        return plain_name(attrs[NAME])
    name = plain_name(re.sub(r"^result\b", "", str(attrs.get("jax.result_info", ""))))
    return name if re.search(r"[^\d_]", name) else None


def inputs_of(function: Function) -> list[Feature]:
    return [Feature(function, "input", position) for position in range(len(function.inputs))]


def outputs_of(function: Function) -> list[Feature]:
    return [Feature(function, "output", position) for position in range(len(function.outputs))]


def called(name: str, features: Sequence[Feature]) -> list[Feature]:
    """Those of one function's `features` that have `name`, or else the one whose position it gives, as `arg1` does."""
    named = [each for each in features if plain_name(name) in each.paths]
    prefixes = {"input": "arg", "output": "output"}
    return named or [each for each in features if name == f"{prefixes[each.kind]}{each.position}"]


def find_features(module: Module, name: str | None, among: Callable[[Function], list[Feature]]) -> list[Feature]:
    """The feature called `name` in each entry point that has one. Without a name, there must be only one to choose."""
    candidates = [among(function) for function in module.entry_points]
    known = list(dict.fromkeys(each.name for features in candidates for each in features))
    kinds = " or ".join(dict.fromkeys(each.kind for features in candidates for each in features)) or "input or output"
    if name is None and len(known) != 1:
        raise UsageError(f"name the {kinds} that is meant: one of {', '.join(known)}")
    if not (found := [each for features in candidates for each in called(name or known[0], features)]):
        raise unknown_name(kinds, name or "", known)
    return found


def set_outputs(function: Function, outputs: Sequence[tuple[Value, dict[str, Any]]]) -> None:
    """Return these values, with these attributes. Donations go, since they name the outputs by position."""
    old = list(function.outputs)
    function.body.set_results([value for value, _ in outputs])
    function.op.attrs["res_attrs"] = [attrs for _, attrs in outputs]
    function.op.attrs["arg_attrs"] = [
        {key: item for key, item in attrs.items() if key != DONATED_TO} for attrs in function.input_attrs
    ]
    erase_dead(old)
