"""Rows of cells, as CSV and for a terminal."""

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from terminaltables import AsciiTable

_WIDEST_CELL = 28


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in set("=+-@") else cell


def as_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    csv.writer(buffer := io.StringIO()).writerows(map(_inert, row) for row in rows)
    return buffer.getvalue().encode(errors="backslashreplace")


def _printable(cell: Any) -> str:
    text = "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_text(rows: Iterable[Sequence[Any]]) -> str:
    """The first row and column are headings. Long cells in the other columns are wrapped."""
    cells = [list(map(_printable, row)) for row in rows]
    return AsciiTable([[first, *(textwrap.fill(x, _WIDEST_CELL) for x in rest)] for first, *rest in cells]).table
