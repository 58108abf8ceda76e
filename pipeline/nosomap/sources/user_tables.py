"""Reads a table as people save it: CSV, TSV, xlsx or Parquet, with whatever is above its header."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from nosomap.errors import NosomapError
from nosomap.sources.text_files import (
    MAX_BYTES,
    first_bytes,
    next_line,
    opened_text,
    refuse_past,
    whole_lines,
)
from nosomap.sources.text_tables import HEAD_ROWS, TextTable, some
from nosomap.storage.files import unique_name

if TYPE_CHECKING:
    import polars as pl

MAX_WORKBOOK = 2 * 10**9  # bytes, unzipped: a workbook is read whole
_PARQUET = b"PAR1"
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = "\t;,|"
_HEAD_CHARACTERS = 2_000_000
_MIN_HEAD_ROWS = 12
_BLANK_ROW = re.compile(r'\n(?:[ \t,;|]|"")*(?=\n)')


def read_table(
    path: Path, scratch: Path, limit: int = MAX_BYTES, *, private: bool = False
) -> TextTable:
    """The table in `path`, which may hold `limit` bytes. Every cell stays text."""
    signature, notes = first_bytes(path), list[str]()
    refuse_past(path, path.stat().st_size, limit)
    source, rows = path, scratch / unique_name("rows")
    if signature.startswith(_PARQUET):
        with _parquet(path) as table:
            table.sink_csv(source := rows.with_suffix(".csv"))
    elif signature.startswith(_WORKBOOK):
        cells, notes = _workbook(path)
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
    signature = first_bytes(path)
    if signature.startswith(_PARQUET):
        with _parquet(path) as table:
            return tuple(table.collect_schema())
    if signature.startswith(_WORKBOOK):
        cells = _workbook(path, HEAD_ROWS)[0].write_csv(include_header=False)
        return _header(path, _head_lines(path, io.StringIO(cells, None)), ",")[0]
    with opened_text(path) as text:
        lines = _head_lines(path, text)
    return _header(path, lines, _delimiter(lines))[0]


def numeric_columns(path: Path) -> dict[str, str]:
    """The columns that the file's own schema declares as numbers, with their types."""
    if not first_bytes(path).startswith(_PARQUET):
        return {}
    with _parquet(path) as table:
        schema = table.collect_schema()
        filled = table.select(name for name in schema if schema[name].is_numeric()).count()
        # pandas gives a column with no values the type of a float.
        return {c.name: str(schema[c.name]) for c in filled.collect() if c.item()}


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


@contextmanager
def _parquet(path: Path) -> Iterator["pl.LazyFrame"]:
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # pandas stores a frame's index after its columns.
        stored = (pq.read_schema(path).pandas_metadata or {}).get("index_columns", [])
        index = [name for name in stored if isinstance(name, str)]
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        yield table.select(pl.selectors.by_name(index), ~pl.selectors.by_name(index))
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        raise NosomapError(
            f"{path} cannot be read as a Parquet table of plain columns "
            f"({str(error).splitlines()[0][:200]}). Save it again."
        ) from error


def _workbook(path: Path, rows: int | None = None) -> tuple["pl.DataFrame", list[str]]:
    """The cells of the sheet that holds the table, and a note if there are other sheets."""
    import fastexcel
    import polars as pl

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                refuse_past(path, sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK)
        book = fastexcel.read_excel(path.read_bytes())
        load = partial(book.load_sheet, header_row=None, n_rows=rows)
        texts = [load(name, dtypes="string") for name in book.sheet_names]
        filled = [sheet for sheet in texts if sheet.height and sheet.visible == "visible"]
        if not filled:
            raise NosomapError(f"{path} has only empty sheets. Give the workbook with the table.")
        # A cover sheet has one column.
        sheet = next((sheet for sheet in filled if sheet.width > 1), filled[0])
        text = sheet.to_polars()
        numbers = load(sheet.name, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise NosomapError(
            f"{path} cannot be read as a workbook ({str(error).splitlines()[0][:200]}). "
            "Save it as xlsx with no password, or unzip it if it is an archive."
        ) from error
    # As text, a number is rounded to nine decimals and a date gains a time.
    columns = (
        pl.when(cells.cast(pl.Float64, strict=False) != exact)
        .then(exact.cast(pl.String))
        .otherwise(cells.str.strip_suffix(" 00:00:00"))
        .alias(cells.name)
        for cells, exact in zip(text, numbers, strict=True)
    )
    unread = [other.name for other in filled if other.name != sheet.name]
    note = f"Read the sheet '{sheet.name}' of {path}, and not {some(unread)}."
    return pl.select(columns), [note] if unread else []
