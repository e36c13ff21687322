"""Write the manual's reference pages from the code: `python docs/generate.py`. A test keeps them current."""

import ast
import functools
import inspect
import itertools
import re
import shlex
import sys
import tempfile
from pathlib import Path

import irt
from irt import analysis, fp16, shapes, toolkit
from irt.dialects.mil.limits import LIMITS
from irt.rewrite.passes import Guard, Pass, Pipeline
from irt.tools import opt

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "test" / "support"))

from lit_cases import first_cases, runs_of  # noqa: E402

NOTICE = "<!-- Written by docs/generate.py. -->"
MAX_LINES, MAX_COLUMNS = 16, 116
TEST_FLAGS = ("--split-input", "--through", "--check", "--explain", "--verify", "--stats", "--print", "--mlir")


def shortened(listing):
    lines = [line if len(line) <= MAX_COLUMNS else line[: MAX_COLUMNS - 3] + "..." for line in listing.splitlines()]
    return lines if len(lines) <= MAX_LINES else [*lines[: MAX_LINES - 5], "  ...", *lines[-4:]]


def example(name):
    """The first case of the pass's lit tests, before and after, in the first dialect in which it changes."""
    with tempfile.TemporaryDirectory() as folder:

        def listing(source, *flags):
            assert opt.main([str(source), *flags, "-o", f"{folder}/listing"]) == 0
            return Path(folder, "listing").read_text()

        for _, source, words in runs_of(first_cases(name, 1), Path(folder)):
            through = [word for word in words if word.startswith("--through")]
            flags = [word for word in words if not word.startswith(TEST_FLAGS)]
            before = listing(source, *through, "--print-vocabulary")
            shown = "--print-changed" if "--print-changed" in words else "--print-vocabulary"
            after = listing(source, *through, *flags, shown)
            if after == before and "--emit=mlir" in flags:  # It changes attributes, which a listing leaves out.
                before, after = listing(source, *through, "--emit=mlir"), listing(source, *through, *flags)
            if after != before and "// unchanged" not in after:
                lines = ["# before", *shortened(before), f"# after {shlex.join(flags)}", *shortened(after)]
                return "\n".join(["```", *lines, "```"])
    raise AssertionError(f"the first lit case of {name} must show it at work")


def entry(defined):
    facts = [f"Promise: {defined.promise.name.lower()}."] if isinstance(defined, Pass) else []
    if defined.usage:
        facts.append(f"Options: {', '.join(f'`{option}`' for option in defined.usage)}.")
    if isinstance(defined, Pipeline):
        steps = dict.fromkeys(step.name for step in irt.parse_pipeline(defined.name))
        facts.append(f"It uses {', '.join(f'[{name}](#{name})' for name in steps)}.")
    return "\n\n".join([f"### {defined.name}", defined.doc, " ".join(facts), example(defined.name)])


def passes_page():
    built_in = [each for each in irt.available().values() if each.function.__module__.startswith("irt.")]
    sections = [
        f"# Passes and pipelines\n\n{NOTICE}",
        "Each example shows a graph as passes see it, in [the vocabulary](vocabulary.md).\n"
        "`--dump-pass-pipeline` gives a pipeline's exact steps, and\n"
        "[Writing a pass](writing-a-pass.md#promises) explains the promises.",
    ]
    for title, wanted in (("Pipelines", Pipeline), ("Guards", Guard), ("Passes", Pass)):
        sections += [f"## {title}", *(entry(each) for each in built_in if isinstance(each, wanted))]
    return "\n\n".join(sections) + "\n"


def spelt(name, item):
    """How `item` is written in code: with its parameters, if it is called."""
    function = item.spelling if isinstance(item, irt.ops.Definition) else item
    if not inspect.isfunction(function):
        return f"`{name}`"
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return re.sub(r"<function (\w+) at \w+>", r"\1", f"`{name}{inspect.Signature(parameters)}`")


@functools.cache
def definitions_in(package):
    """The module that defines each name in `package`, with the name's docstring. A constant's follows it."""
    found = {}
    for path in sorted(Path(irt.__path__[0]).glob(f"{package}/*.py")):
        body = ast.parse(path.read_text()).body
        for node, following in itertools.zip_longest(body, body[1:]):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name] = path.stem, ast.get_docstring(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
                for name in ast.walk(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]):
                    found[getattr(name, "id", None)] = path.stem, following.value.value if is_text else None
    return found


def reference(module, names, heading, *packages):
    """A table of `names` for each file that defines some."""
    topics = {}
    for name in names:
        item = getattr(module, name)
        package = next(each for each in packages if name in definitions_in(each))
        file, doc = definitions_in(package)[name]
        meaning = " ".join(((item.__doc__ if isinstance(item, irt.ops.Definition) else doc) or "").split())
        topics.setdefault(file, []).append((spelt(name, item), meaning.replace("|", "\\|")))
    for file, rows in sorted(topics.items()):
        yield f"{heading} {file.replace('_', ' ').capitalize()}"
        if plain := [call for call, meaning in rows if not meaning]:
            yield ", ".join(plain)
        if described := [f"| {call} | {meaning} |" for call, meaning in rows if meaning]:
            yield "\n".join(["| Name | Meaning |", "|---|---|", *described])


def vocabulary_page():
    names = [name for name in irt.ops.__all__ if name in irt.ops.DEFINITIONS]
    helpers = [name for name in irt.ops.__all__ if name not in names]
    sections = [
        f"# The vocabulary\n\n{NOTICE}",
        "`irt.ops` holds the ops that passes are written in. Each means what NumPy's does, unless it says otherwise.\n"
        "Values also take `+ - * / ** @ & |`.",
        "## Ops",
        *reference(irt.ops, names, "###", "ops"),
        "## Helpers",
        "These names of `irt.ops` are no ops. Some build ops, as `squeeze` does; a pattern must spell the op.",
        *reference(irt.ops, helpers, "###", "ops", "ir"),
    ]
    return "\n\n".join(sections) + "\n"


def toolkit_page():
    sections = [
        f"# The toolkit\n\n{NOTICE}",
        "The built-in passes are written with [the vocabulary](vocabulary.md) and with the packages on this page.\n"
        "Your passes may use them too. [Writing a pass](writing-a-pass.md) shows how the pieces fit together.",
    ]
    sources = {toolkit: ("toolkit", "rewrite"), analysis: ("analysis", "ops"), shapes: ("shapes",), fp16: ("fp16",)}
    for module, packages in sources.items():
        names = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
        sections += [f"## {module.__name__}", module.__doc__, *reference(module, names, "###", *packages)]
    return "\n\n".join(sections) + "\n"


def limits_page():
    """The page's own text, with the entries of the table of limits after the notice."""
    text = (DOCS / "coreml-limits.md").read_text().partition(NOTICE)[0]
    entries = (
        f"### {each.name}\n\n{each.construct} {each.failure}\n\n- Remedy: {each.remedy}\n- Source: {each.source}."
        for each in LIMITS.values()
    )
    return "\n\n".join([text + NOTICE, *entries]) + "\n"


PAGES = {
    DOCS / "passes.md": passes_page,
    DOCS / "vocabulary.md": vocabulary_page,
    DOCS / "toolkit.md": toolkit_page,
    DOCS / "coreml-limits.md": limits_page,
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
