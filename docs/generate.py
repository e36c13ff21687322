"""Write the manual's reference pages from the code: `python docs/generate.py`. A test keeps them current."""

import inspect
import re
import shlex
import tempfile
from pathlib import Path

import irt
from irt.rewrite.passes import Pass
from irt.tools import opt

DOCS = Path(__file__).parent
LIT = DOCS.parent / "test" / "lit"
NOTICE = "<!-- Written by docs/generate.py. -->"
MAX_LINES, MAX_COLUMNS = 16, 116
TEST_FLAGS = ("--split-input-file", "--check", "--explain", "--verify-diagnostics", "--stats", "--print", "--mlir")


def shortened(listing):
    lines = [line if len(line) <= MAX_COLUMNS else line[: MAX_COLUMNS - 3] + "..." for line in listing.splitlines()]
    return lines if len(lines) <= MAX_LINES else [*lines[: MAX_LINES - 5], "  ...", *lines[-4:]]


def example(name):
    """The first case of the pass's lit tests, as `--print-vocabulary` shows it before and after."""
    files = sorted((LIT / name).glob("*.m*"), key=lambda file: (file.stem != "stablehlo", file.stem != "mil", file))
    case = re.split(r"(?m)^// -----$", files[0].read_text())[0]
    words = shlex.split(re.search(r"RUN: irt-opt ([^|\n]*)", case)[1])
    flags = [word for word in words if word != "%s" and not word.startswith(TEST_FLAGS)]
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, files[0].name), Path(folder, "listing")
        source.write_text(case)
        for title, chosen in (("before", []), (f"after {shlex.join(flags)}", flags)):
            assert opt.main([str(source), *chosen, "--print-vocabulary", "-o", str(result)]) == 0
            lines += [f"# {title}", *shortened(result.read_text())]
    return "\n".join(["```", *lines, "```"])


def entry(defined):
    facts = [f"Promise: {defined.promise.name.lower()}."] if isinstance(defined, Pass) else []
    if defined.usage:
        facts.append(f"Options: {', '.join(f'`{option}`' for option in defined.usage)}.")
    if not isinstance(defined, Pass):
        steps = dict.fromkeys(step.name for step in irt.parse_pipeline(defined.name))
        facts.append(f"It uses {', '.join(f'[{name}](#{name})' for name in steps)}.")
    return "\n\n".join([f"### {defined.name}", defined.doc, " ".join(facts), example(defined.name)])


def passes_page():
    built_in = [each for each in irt.available().values() if each.function.__module__.startswith("irt.")]
    sections = [
        f"# Passes and pipelines\n\n{NOTICE}",
        "Each example shows a graph as passes see it, in [the vocabulary](vocabulary.md).\n"
        "`--dump-pass-pipeline` gives a pipeline's exact steps, and\n"
        "[Writing a pass](writing-a-pass.md#promises-options-and-pipelines) explains the promises.",
    ]
    for title, wanted in (("Pipelines", False), ("Passes", True)):
        sections += [f"## {title}", *(entry(each) for each in built_in if isinstance(each, Pass) == wanted)]
    return "\n\n".join(sections) + "\n"


def vocabulary_page():
    topics = {}
    for name, definition in irt.ops.DEFINITIONS.items():
        if (module := definition.spelling.__module__).startswith("irt.ops."):
            parameters = [each.replace(annotation=each.empty) for each in definition.signature.parameters.values()]
            meaning = " ".join((definition.__doc__ or "").split())
            call = f"`{name}{inspect.Signature(parameters)}`"
            topics.setdefault(module.rpartition(".")[2], []).append((call, meaning))
    sections = [
        f"# The vocabulary\n\n{NOTICE}",
        "`irt.ops` holds the ops that passes are written in. Each means what NumPy's does, unless it says otherwise.\n"
        "Values also take `+ - * / ** @ & |`. Helpers such as `squeeze`, `expand_dims`, `slice_axis`, `move_axis` and\n"
        "`full` build these ops; a pattern must spell the op itself.",
    ]
    for topic, rows in sorted(topics.items()):
        plain = [call for call, meaning in rows if not meaning]
        described = "\n".join(f"| {call} | {meaning} |" for call, meaning in rows if meaning)
        title = "Constants" if topic == "definition" else topic.capitalize()
        sections += [f"## {title}", *([", ".join(plain)] if plain else []), f"| Op | Meaning |\n|---|---|\n{described}"]
    return "\n\n".join(sections) + "\n"


PAGES = {DOCS / "passes.md": passes_page, DOCS / "vocabulary.md": vocabulary_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
