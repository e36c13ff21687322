"""Plain-text tables, and quantities as people write them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence


def table(rows: Sequence[Sequence[object]], left: Collection[int] = (0,)) -> str:
    """Columns of text: those at the positions `left` to the left, and the others, which are figures, to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ([(cell.ljust if i in left else cell.rjust)(widths[i]) for i, cell in enumerate(row)] for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def quantity(amount: float, unit: str) -> str:
    """With a decimal prefix, as in `12.6 MB`."""
    for prefix in ("", "k", "M", "G", "T"):
        if amount < 999.5 or prefix == "T":
            break
        amount /= 1000
    return f"{amount:.3g} {prefix}{unit}" if amount < 999.5 else f"{amount:,.0f} T{unit}"


def parse_bytes(text: str) -> int | None:
    """The number that a size such as `500MB` stands for, if it is one."""
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)B?", text.upper())
    return int(float(size[1]) * 1000 ** " KMG".index(size[2] or " ")) if size else None
