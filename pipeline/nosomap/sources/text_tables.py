"""A table of text cells in a scratch file, for DuckDB to scan or Python to walk."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import duckdb

from nosomap.errors import NosomapError
from nosomap.storage.session import literal, path_literal

NOT_AVAILABLE = frozenset(("", "na", "n/a", "#n/a", "nan", "null"))
HEAD_ROWS = 200
_HEAD_CELLS = 100_000
_MAX_ROW = 8_000_000  # bytes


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

    def rows(self, *, padded: bool = True) -> Iterator[list[str]]:
        """Rows as wide as the header, without spaces around their cells."""
        width = len(self.header)
        with self.path.open(encoding="utf-8", newline="") as text:
            rows = split_rows(self.label, text, self.delimiter, quoted=not self.ragged)
            for number, row in enumerate(rows, 1):
                if any(row[width:]) or (len(row) < width and not padded):
                    raise self._uneven(self._row(number, self.delimiter.join(row[:9])), len(row))
                if any(row):
                    yield row[:width] + [""] * (width - len(row))

    def scan(self) -> str:
        """A table function with the text columns c0, c1 and so on. No type is guessed."""
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(self.header)))
        quote = literal("" if self.ragged else '"')
        return (
            f"read_csv({path_literal(self.path)}, auto_detect = false, header = false, "
            f"columns = {{{columns}}}, delim = {literal(self.delimiter)}, quote = {quote}, "
            f"escape = {quote}, new_line = '\\n', null_padding = {self.ragged}, "
            f"max_line_size = {_MAX_ROW}, buffer_size = {_MAX_ROW}, compression = 'none', "
            "hive_partitioning = false)"
        )

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn DuckDB's complaints about a scan into a plain message."""
        try:
            yield
        except (duckdb.Error, OSError) as error:  # Arrow's streams raise OSError.
            text = str(error)
            if not re.search("CSV (Error|Parser)", text):
                raise
            line = re.search(r"on Line: (\d+)\s+Original Line: (.*)", text)
            row = self._row(int(line[1]), line[2]) if line else ""
            if row and (found := re.search(r"Found: (\d+)", text)):
                raise self._uneven(row, int(found[1])) from error
            where = f" at {row}" if row else ""
            raise NosomapError(
                f"{self.label} cannot be read{where}. Look for an unclosed quote or a row "
                f"of over {_MAX_ROW:,} characters, and correct the file."
            ) from error

    def _row(self, number: int, line: str) -> str:
        if self.private:
            return f"filled row {number:,} below the header"
        return f"the row that starts {line[:40]!r}"

    def _uneven(self, row: str, cells: int) -> NosomapError:
        return NosomapError(
            f"{self.label} has {len(self.header):,} columns, but {row} has "
            f"{'fewer' if cells < len(self.header) else 'more'} cells. "
            "Correct or delete that row. If it is the last, the file may be cut off."
        )


def split_rows(
    label: str, lines: Iterable[str], delimiter: str, *, quoted: bool = True
) -> Iterator[list[str]]:
    quote = '"' if quoted else None
    try:
        for row in csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True):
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
