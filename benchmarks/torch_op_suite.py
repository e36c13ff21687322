"""PyTorch's own OpInfo samples: how many irt computes as PyTorch does, refuses, or gets wrong.

    python benchmarks/torch_op_suite.py export DIR [OP ...]   # needs torch and expecttest
    python benchmarks/torch_op_suite.py judge DIR [OP ...]    # uses torch's decompositions where torch is installed

The samples of one op are exported as one program, and then judged one by one. A result in fp16 is also right if it is
what PyTorch gives in fp32, rounded.
"""

import argparse
import contextlib
from collections import Counter
from pathlib import Path

import numpy as np

SAMPLES = {"float32": 16, "int64": 4, "bool": 2, "uint8": 2, "float16": 2, "complex64": 2}
"""How many samples of each element type are taken, spread evenly over those that the op has."""
UNDEFINED = ("empty", "new_empty", "resize_", "resize_as_", "jiterator", "sparse")
"""Their results are uninitialised memory, or need a GPU or a sparse layout."""
ORDERINGS = {"sort": 1, "argsort": 1, "topk": 2, "kthvalue": 2}
"""Where each has its axis. PyTorch leaves the order of ties open, so positions are judged by what they pick."""
TOLERANCES = {"float16": 2e-2, "float32": 2e-4, "float64": 2e-4, "complex64": 2e-4, "complex128": 2e-4}
"""Relative to each element, or else to the greatest of the result."""


def cases_of(torch, info, op):
    """Each sample that PyTorch itself can run: a function, its tensors, its results, and for fp16 those in fp32."""
    pytree = torch.utils._pytree

    def case(sample):
        leaves, tree = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))

        def call(tensors):
            given = iter(tensors)
            args, kwargs = pytree.tree_unflatten([next(given) if torch.is_tensor(x) else x for x in leaves], tree)
            results = [x for x in pytree.tree_leaves(op(*args, **kwargs)) if torch.is_tensor(x)]
            if info.name in ORDERINGS and args[0].ndim and not kwargs.get("stable"):
                axis = kwargs.get("dim", [*args, -1, -1][ORDERINGS[info.name]])
                positions = results[-1] if results[-1].ndim == args[0].ndim else results[-1].unsqueeze(axis)
                results[-1] = args[0].gather(axis, positions)
            return results

        tensors = [x.detach().resolve_conj().clone() for x in leaves if torch.is_tensor(x)]
        results = [x.detach().resolve_conj().resolve_neg().numpy() for x in call([x.clone() for x in tensors])]
        if any(x.dtype == torch.float16 for x in tensors):
            widened = call([x.float() if x.is_floating_point() else x.clone() for x in tensors])
            return call, tensors, results, [x.detach().numpy().astype(like.dtype) for x, like in zip(widened, results)]
        return call, tensors, results, []

    for name, count in SAMPLES.items():
        if (dtype := getattr(torch, name)) in info.supported_dtypes("cpu"):
            samples = list(info.sample_inputs("cpu", dtype))
            for index in sorted({round(place) for place in np.linspace(0, len(samples) - 1, count)} if samples else []):
                with contextlib.suppress(Exception):
                    if (found := case(samples[index]))[2]:
                        yield f"{name}_{index}", found


def exported(torch, cases, tries=3):
    """Programs for as many of `cases` as PyTorch can export. Where it fails on a batch, it is given each half."""

    class Batch(torch.nn.Module):
        def forward(self, given):
            return {name: call(given[name]) for name, (call, *_) in cases.items()}

    try:
        yield (
            cases,
            torch.export.export(Batch(), ({name: [x.clone() for x in case[1]] for name, case in cases.items()},)),
        )
    except Exception:
        items = list(cases.items())
        for half in (items[: len(items) // 2], items[len(items) // 2 :]) if tries and len(items) > 1 else ():
            yield from exported(torch, dict(half), tries - 1)


def variants(info):
    """The op by its title, and its twin that writes in place. That one writes to a view, and gives the whole."""

    def in_place(x, *args, **kwargs):
        whole = x[None].clone()
        info.inplace_variant(whole[0], *args, **kwargs)
        return whole

    title = "-".join(filter(None, (info.name, info.variant_test_name)))
    return {title: info.op} | ({f"{title}-in-place": in_place} if info.inplace_variant else {})


def save(torch, cases, program, stem):
    inputs = [x.numpy() for _, tensors, *_ in cases.values() for x in tensors]
    arrays = {f"arg{position}": x for position, x in enumerate(inputs)}
    arrays |= {f"{name}_{i}": x for name, case in cases.items() for i, x in enumerate(case[2])}
    arrays |= {f"wide_{name}_{i}": x for name, case in cases.items() for i, x in enumerate(case[3])}
    with contextlib.suppress(Exception):
        torch.export.save(program, f"{stem}.pt2")
        np.savez(f"{stem}.npz", **arrays)


def export(folder, names):
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    folder.mkdir(parents=True, exist_ok=True)
    for info in op_db:
        if (names and info.name not in names) or info.name.startswith(UNDEFINED):
            continue
        for title, op in variants(info).items():
            if not (folder / f"{title}+0.npz").exists():
                torch.manual_seed(0)
                for part, (cases, program) in enumerate(exported(torch, dict(cases_of(torch, info, op)))):
                    save(torch, cases, program, folder / f"{title}+{part}")


def difference(actual, expected):
    if (actual.shape, actual.dtype.kind in "fc") != (expected.shape, expected.dtype.kind in "fc"):
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    tolerance = TOLERANCES.get(expected.dtype.name, 0)
    scale = max(float(np.abs(expected[np.isfinite(expected)]).max(initial=0)), 1) if tolerance else 0
    same = (
        np.isclose(actual, expected, tolerance, tolerance * scale / 10, equal_nan=True)
        if tolerance
        else actual == expected
    )
    return None if same.all() else f"{actual[~same][:3]} for {expected[~same][:3]}"


def verdicts(path, pipeline, backend):
    import irt
    from irt.dialects import view
    from irt.ir import erase_dead

    arrays = dict(np.load(path.with_suffix(".npz")))
    samples = {}
    for name in arrays:
        if not name.startswith(("arg", "wide")):
            samples.setdefault(name.rpartition("_")[0], []).append(name)
    try:
        view(whole := irt.load(path))
    except irt.Error as error:
        yield from ((sample, "refused", f"{type(error).__name__}: {error}") for sample in samples)
        return
    for sample, names in samples.items():
        main = (module := whole.copy()).main
        outputs = dict(zip(main.output_names, main.outputs))
        main.body.set_results([outputs[name] for name in names])
        main.op.attrs["res_attrs"] = [{} for _ in names]
        erase_dead(outputs.values())
        used = [position for position, x in enumerate(main.inputs) if x.users or not x.tensor.is_static]
        main.body.arguments, main.op.attrs["arg_attrs"] = [main.inputs[i] for i in used], [{} for _ in used]
        try:
            module = irt.optimize(module, pipeline) if pipeline else module
            results = irt.run(module, {f"arg{new}": arrays[f"arg{old}"] for new, old in enumerate(used)}, backend)
        except irt.Error as error:
            yield sample, "refused", f"{type(error).__name__}: {error}"
        else:
            answers = ([arrays[key] for key in (name, f"wide_{name}") if key in arrays] for name in names)
            found = ([difference(actual, x) for x in either] for actual, either in zip(results.values(), answers))
            faults = [each[0] for each in found if all(each)]
            yield sample, "wrong" if faults else "right", "".join(faults[:1])


def judge(folder, names, pipeline, backend, verbose):
    counts = Counter()
    for path in sorted(folder.glob("*.npz")):
        title = path.stem.partition("+")[0]
        if not names or title.partition("-")[0] in names:
            for sample, verdict, detail in verdicts(path.with_suffix(".pt2"), pipeline, backend):
                counts[verdict] += 1
                if verdict == "wrong" or (verbose and verdict == "refused"):
                    print(f"{verdict} {title} {sample}: {' '.join(detail.split())[:400]}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("right", "refused", "wrong")))
    return counts["wrong"] > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["export", "judge"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--pipeline", help="run this before the values are computed")
    parser.add_argument("--backend", default="numpy")
    parser.add_argument("--verbose", action="store_true", help="list each sample that is refused")
    options = parser.parse_args()
    if options.job == "export":
        export(options.folder, options.ops)
    else:
        raise SystemExit(judge(options.folder, options.ops, options.pipeline, options.backend, options.verbose))
