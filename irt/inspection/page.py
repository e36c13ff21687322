"""What a report shows, and its two renderings: text for a terminal, and one self-contained web page."""

from __future__ import annotations

import html
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from irt.formats import atomic
from irt.tables import table

Device = Literal["ane", "gpu", "cpu"]
DEVICE_NAMES: dict[Device, str] = {"ane": "Neural Engine", "gpu": "GPU", "cpu": "CPU"}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    words: Sequence[int] = (0,)
    """The columns that hold words. The others hold figures."""


class Row(NamedTuple):
    """One op of a strip."""

    name: str
    type: str
    result: str
    device: Device | None
    remark: str
    work: dict[str, float]
    """By each measure that the strip can be sized by."""


@dataclass(frozen=True)
class Panel:
    """What is shown of one model or dump."""

    name: str
    caption: str
    figures: dict[str, str]
    tables: list[Table]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    panels: dict[str, Panel]
    """By role, such as `Before`. The role of an only panel is empty."""
    tables: list[Table]
    """Those that belong to no one panel, and come last."""
    verdicts: list[Table] = field(default_factory=list)
    """Those that come before the panels."""

    @property
    def figures(self) -> Table:
        panels = self.panels.values()
        labels = dict.fromkeys(label for panel in panels for label in panel.figures)
        rows = [[label, *(panel.figures.get(label, "") for panel in panels)] for label in labels]
        return Table("Summary", ["", *self.panels], rows)


class Presentable(ABC):
    """A report. `str` gives its text."""

    @abstractmethod
    def page(self) -> Page: ...

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Plain data, as docs/neural-engine.md describes it."""

    def __str__(self) -> str:
        return "\n\n".join(_paragraphs(self.page()))

    def to_html(self) -> str:
        """A page that needs no other file and no network."""
        page = self.page()
        parts = {
            "title": _escaped(" and ".join(Path(panel.name).name for panel in page.panels.values())),
            "summary": _html_table(page.figures),
            "verdicts": "".join(map(_html_table, page.verdicts)),
            "panels": "".join(_html_panel(role, panel) for role, panel in page.panels.items()),
            "tables": "".join(map(_html_table, page.tables)),
            "data": _html_data(page),
        }
        template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
        return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], template)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all."""
        atomic.write(path, [self.to_html().encode()])


def _printable(cell: object) -> str:
    """A name may hold anything, such as the codes that control a terminal."""
    text = f"{cell:,}" if isinstance(cell, int) else str(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _paragraphs(page: Page) -> Iterator[str]:
    roles = {f"{role}: " if role else "": panel for role, panel in page.panels.items()}
    heads = [f"{role}{panel.name} ({panel.caption})" for role, panel in roles.items()]
    notes = [line for role, panel in roles.items() for note in panel.notes for line in (role + note).split("\n")]
    yield "\n".join(map(_printable, heads + notes))
    groups = [("", [page.figures, *page.verdicts]), *((role, panel.tables) for role, panel in roles.items())]
    for role, tables in [*groups, ("", page.tables)]:
        yield from (role + _text_table(each) for each in tables if each.rows)


def _text_table(each: Table) -> str:
    rows = [each.columns, *each.rows] if any(each.columns) else each.rows
    return "\n  ".join([each.title, *table([list(map(_printable, row)) for row in rows], each.words).split("\n")])


def _escaped(cell: object) -> str:
    return html.escape(_printable(cell))


def _html_table(each: Table) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        kinds = ("word" if i in each.words else "figure" for i in range(len(cells)))
        return "<tr>" + "".join(f"<{tag} class={kind}>{_escaped(x)}</{tag}>" for kind, x in zip(kinds, cells)) + "</tr>"

    head = f"<thead>{row('th', each.columns)}</thead>" if any(each.columns) else ""
    body = "".join(row("td", cells) for cells in each.rows)
    return body and f"<section><h3>{_escaped(each.title)}</h3><table>{head}<tbody>{body}</tbody></table></section>"


def _html_panel(role: str, panel: Panel) -> str:
    notes = "".join(f"<p class=note>{_escaped(line)}</p>" for note in panel.notes for line in note.split("\n"))
    return f"<div>{role and f'<h2>{role}</h2>'}{notes}{''.join(map(_html_table, panel.tables))}</div>"


def _html_data(page: Page) -> str:
    """JSON with no `<` in it, so that nothing can end the element that holds it."""
    models = [
        {"role": role, "name": Path(panel.name).name, "caption": panel.caption, "rows": panel.rows}
        for role, panel in page.panels.items()
    ]
    return json.dumps({"devices": DEVICE_NAMES, "models": models}, separators=(",", ":")).replace("<", "\\u003c")
