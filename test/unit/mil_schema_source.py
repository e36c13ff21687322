"""Derives irt/dialects/mil/schema.json from coremltools' op definitions. Run this file to write it again."""

import json
from pathlib import Path

OPSETS = {6: 15, 7: 16, 8: 17, 9: 18}
# coremltools' own ops, which it lowers before it saves a model, and the op that it writes but does not define.
NOT_SAVED = {"const", "coreml_update_state"}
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

    def describe(op, name, spec):
        group = getattr(spec, "type_domain_id", None)
        domain = op.type_domains[group] if group else getattr(spec, "type_domain", ())
        dtypes = sorted({types.builtin_to_string(dtype) for dtype in domain if not types.is_complex(dtype)})
        words = [name, kinds.get(type(spec)) or "|".join(dtypes), group and f"={group}"]
        return " ".join(filter(None, [*words, spec.const and "const", spec.optional and "optional"]))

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
    (Path(__file__).parents[2] / "irt/dialects/mil/schema.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
