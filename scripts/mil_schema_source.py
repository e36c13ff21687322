"""Derives irt/dialects/mil/schema.json from coremltools' op definitions. Run this file to write it again."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np

OPSETS = {6: 15, 7: 16, 8: 17, 9: 18}
# coremltools' own ops, which it lowers before it saves a model, and the op that it writes but does not define.
NOT_SAVED = {"const", "coreml_update_state"}
NO_DEFAULT = {
    ("linear", "bias"),
    ("layer_norm", "axes"),
    ("crop_resize", "box_indices"),
    ("topk", "output_indices_dtype"),
}
WRITE_STATE = {"18": ["input state", "data fp16|fp32|int8|int16|int32|uint8|uint16|bool"]}


def derive():
    from coremltools import target
    from coremltools.converters.mil.mil import input_type, types
    from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

    kinds = {
        input_type.ListInputType: "list",
        input_type.ListOrTensorOrDictInputType: "any",
        input_type.TupleInputType: "tuple",
        input_type.StateInputType: "state",
    }

    def default(op, name):
        """The value that coremltools fills in for an input with one spatial axis, if it follows from no more."""
        if (op.__name__, name) in NO_DEFAULT:
            return None
        instance = object.__new__(op)
        stand_in = SimpleNamespace(rank=3, shape=(1, 1, 1), dtype=types.fp32, val=True)
        vars(instance).update(dict.fromkeys(op.input_spec.input_types, stand_in))
        value = np.asarray(dict(instance.default_inputs().items()).get(name)).tolist()
        value = float(f"{value:.6g}") if isinstance(value, float) else value
        return None if value is None else "default:" + json.dumps(value, separators=(",", ":"))

    def describe(op, name, spec):
        group = getattr(spec, "type_domain_id", None)
        domain = op.type_domains[group] if group else getattr(spec, "type_domain", ())
        dtypes = sorted({types.builtin_to_string(dtype) for dtype in domain if not types.is_complex(dtype)})
        words = [name, kinds.get(type(spec)) or "|".join(dtypes), group and f"={group}"]
        marks = [spec.const and "const", spec.optional and "optional", spec.optional and default(op, name)]
        return " ".join(filter(None, [*words, *marks]))

    table = {"write_state": WRITE_STATE}
    for name, versions in SSAOpRegistry.core_ops.items():
        for version, opset in OPSETS.items():
            if (op := versions.get(target(version))) and name not in NOT_SAVED:
                specs = op.input_spec.input_types.items()
                params = [describe(op, param, spec) for param, spec in specs if not param.startswith("_")]
                if params not in list(table.setdefault(name, {}).values())[-1:]:
                    table[name][str(opset)] = params
    return dict(sorted(table.items()))


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(versions)}" for name, versions in derive().items()]
    (Path(__file__).parents[1] / "irt/dialects/mil/schema.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
