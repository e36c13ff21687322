"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Collection, Sequence


def table(rows: Sequence[Sequence[object]], left: Collection[int] = (0,)) -> str:
    """Columns of text: those at the positions `left` to the left, and the others, which are figures, to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ([(cell.ljust if i in left else cell.rjust)(widths[i]) for i, cell in enumerate(row)] for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)
