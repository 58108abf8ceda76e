"""Aligned text tables, in which no cell can act on the terminal."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"(NULL|(about |<)?[-+]?[\d.,]+(e[-+]?\d+)?%?( \(.*\))?)?")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # slow to import

    return wcswidth(text)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Numbers align right, and the rest left. Nothing is cut."""
    columns = []
    for cells in zip(header, *rows, strict=True):
        name, *values = map(printable, cells)
        numeric = all(_NUMBER.fullmatch(value) for value in values)
        width = max(map(_width, (name, *values)))
        gaps = ((cell, " " * (width - _width(cell))) for cell in (name, "-" * width, *values))
        columns.append([gap + cell if numeric else cell + gap for cell, gap in gaps])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
