"""A table of text cells in a scratch file, and names for its columns."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from nosomap.errors import NosomapError

NOT_AVAILABLE = frozenset(("", "na", "n/a", "#n/a", "nan", "null"))
HEAD_ROWS = 200
_HEAD_CELLS = 100_000
MAX_ROW = 8_000_000  # bytes


@dataclass(frozen=True)
class TextTable:
    """`path` holds the rows below `header`. `label` is what messages call the table.

    In a `ragged` table a quote is plain text, and a row may leave out its last cells. The rows
    of a `private` table are patients', so messages give their numbers and never their text.
    """

    label: str
    path: Path
    header: tuple[str, ...]
    delimiter: str = "\t"
    ragged: bool = False
    notes: tuple[str, ...] = ()
    private: bool = False

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, from which the layout is judged."""
        return list(islice(self.rows(), min(HEAD_ROWS, 5 + _HEAD_CELLS // len(self.header))))

    def rows(self, *, strict: bool = False) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8", newline="") as lines:
            yield from self.rows_among(lines, strict=strict)

    def rows_among(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        """Rows as wide as the header, without spaces around their cells.

        `strict` refuses a short row and an unclosed quote, unless the table is ragged.
        """
        width, strict = len(self.header), strict and not self.ragged
        rows = (
            ([cell.strip() for cell in line.split(self.delimiter)] for line in lines)
            if self.ragged
            else split_rows(self.label, lines, self.delimiter, strict=strict)
        )
        for number, row in enumerate(filter(any, rows), 1):
            if any(row[width:]) or (strict and len(row) < width):
                start = self.delimiter.join(row[:9])[:40]
                place = (
                    f"filled row {number:,} below the header"
                    if self.private
                    else f"the row that starts {start!r}"
                )
                raise NosomapError(
                    f"{self.label} has {width:,} columns, but {place} has "
                    f"{'fewer' if len(row) < width else 'more'} cells. "
                    "Correct or delete that row. If it is the last, the file may be cut off."
                )
            yield row[:width] + [""] * (width - len(row))


def split_rows(
    label: str, lines: Iterable[str], delimiter: str, *, strict: bool = False
) -> Iterator[list[str]]:
    if strict and delimiter != " ":  # csv's strict mode allows no space after a closing quote.
        padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
        lines = (padding.sub('"', line) for line in lines)
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
            yield list(map(str.strip, row))
    except csv.Error as error:
        raise NosomapError(
            f"{label} cannot be read ({error}). Look for an unclosed quote, and correct the file."
        ) from error


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def column_names(header: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Distinct snake_case names. One that is repeated or `taken` gets a number."""
    used, names = set(taken), []
    for at, written in enumerate(header, 1):
        name = stem = snake_case(written) or f"column_{at}"
        copies = 1
        while name in used:
            copies += 1
            name = f"{stem}_{copies}"
        used.add(name)
        names.append(name)
    return names


def some(items: Iterable[str]) -> str:
    """The first few, for a message."""
    first = [repr(item[:40]) for item in islice(items, 6)]
    return ", ".join(first[:5]) + (" and more" if first[5:] else "")
