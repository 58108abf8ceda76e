"""Reads a table as people save it: CSV, TSV, xlsx or Parquet, with whatever is above its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from nosomap.errors import NosomapError
from nosomap.sources.binary_tables import is_parquet, is_workbook, parquet_table, workbook_cells
from nosomap.sources.text_files import (
    MAX_BYTES,
    check_file,
    next_line,
    opened_text,
    whole_lines,
)
from nosomap.sources.text_tables import HEAD_ROWS, TextTable
from nosomap.storage.files import unique_name

_DELIMITERS = "\t;,|"
_HEAD_CHARACTERS = 2_000_000
_MIN_HEAD_ROWS = 12
_BLANK_ROW = re.compile(r'\n(?:[ \t,;|]|"")*(?=\n)')


def read_table(
    path: Path, scratch: Path, limit: int = MAX_BYTES, *, private: bool = False
) -> TextTable:
    """The table in `path`, which may hold `limit` bytes. Every cell stays text."""
    check_file(path, limit)
    source, rows, notes = path, scratch / unique_name("rows"), list[str]()
    if is_parquet(path):
        with parquet_table(path) as table:
            table.sink_csv(source := rows.with_suffix(".csv"))
    elif is_workbook(path):
        cells, notes = workbook_cells(path)
        cells.write_csv(source := rows.with_suffix(".csv"), include_header=False)

    with (
        opened_text(source, whole=True) as text,
        rows.open("w", encoding="utf-8", newline="") as copy,
    ):
        lines = _head_lines(path, text)
        delimiter = _delimiter(lines) if source == path else ","
        header, above = _header(path, lines, delimiter)
        copy.write(_without_blank_rows("".join(lines[above:])))
        copy.writelines(map(_without_blank_rows, whole_lines(path, text, limit)))
    return TextTable(str(path), rows, header, delimiter, notes=tuple(notes), private=private)


def read_header(path: Path) -> tuple[str, ...]:
    """The header that `read_table` would find, from the start of the file alone."""
    if is_parquet(path):
        with parquet_table(path) as table:
            return tuple(table.collect_schema())
    if is_workbook(path):
        cells = workbook_cells(path, HEAD_ROWS)[0].write_csv(include_header=False)
        return _header(path, _head_lines(path, io.StringIO(cells, None)), ",")[0]
    with opened_text(path) as text:
        lines = _head_lines(path, text)
    return _header(path, lines, _delimiter(lines))[0]


def _head_lines(path: Path, text: TextIO) -> list[str]:
    lines: list[str] = []
    while len(lines) < HEAD_ROWS and (line := next_line(path, text)):
        lines.append(line.rstrip("\n") + "\n")
        if len(lines) >= _MIN_HEAD_ROWS and sum(map(len, lines)) > _HEAD_CHARACTERS:
            break
    if any("\0" in line for line in lines):
        raise NosomapError(f"{path} is not a table. Save it as CSV UTF-8, xlsx or Parquet.")
    return lines


def _without_blank_rows(lines: str) -> str:
    return _BLANK_ROW.sub("", "\n" + lines)[1:]


def _parsed(lines: Sequence[str], delimiter: str) -> list[tuple[list[str], int]]:
    """The rows that are not blank, each with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # The wrong delimiter makes a whole line one huge cell.
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                rows.append((cells, reader.line_num))
    return rows


def _delimiter(lines: Sequence[str]) -> str:
    """The one that gives the most rows of one width, then the widest. Spaces come last."""

    def even_rows(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row, _ in _parsed(lines, delimiter) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    fits = {delimiter: even_rows(delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    return " " if fits[best][0] < 2 <= even_rows(" ")[0] else best


def _header(path: Path, lines: Sequence[str], delimiter: str) -> tuple[tuple[str, ...], int]:
    """The first row that names most columns, and the number of lines up to its end."""
    rows = _parsed(lines, delimiter)
    if not rows:
        raise NosomapError(f"{path} holds no table. Give a file with a header and rows.")
    width = Counter(len(row) for row, _ in reversed(rows)).most_common(1)[0][0]
    used = sorted({at for row, _ in rows for at, cell in enumerate(row) if cell})
    # A title fills only the first column, whose header may be blank.
    others = [at for at in used[1:] if at < width]
    for header, above in rows:
        short = len(header) == width - 1 and len(header) > 1 and width - 1 in used
        cells = ["", *header] if short else header  # R's write.table does not name the row names.
        if (
            2 * sum(at < len(cells) and cells[at] != "" for at in others) > len(others)
            or not others
        ):
            while len(cells) > width and not cells[-1]:
                cells.pop()
            return (*cells, *[""] * (width - len(cells))), above
    raise NosomapError(f"{path} has no header: no row names most of its columns. Add one.")
