"""A user's table in a Parquet file or a workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nosomap.errors import NosomapError
from nosomap.sources.text_files import first_bytes, refuse_past
from nosomap.sources.text_tables import some

if TYPE_CHECKING:
    import polars as pl

MAX_WORKBOOK = 2 * 10**9  # bytes, unzipped: a workbook is read whole
_NOTES_TO_TABLE = 10


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(b"PAR1")


def is_workbook(path: Path) -> bool:
    return first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def numeric_columns(path: Path) -> dict[str, str]:
    """The columns that the file's own schema declares as numbers, with their types."""
    if not is_parquet(path):
        return {}
    with parquet_table(path) as table:
        schema = table.collect_schema()
        filled = table.select(name for name in schema if schema[name].is_numeric()).count()
        # pandas gives a column with no values the type of a float.
        return {c.name: str(schema[c.name]) for c in filled.collect() if c.item()}


@contextmanager
def parquet_table(path: Path) -> Iterator["pl.LazyFrame"]:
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


def workbook_cells(path: Path, rows: int | None = None) -> tuple["pl.DataFrame", list[str]]:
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
        # A cover sheet has one column, and notes are small beside the table.
        least = max(sheet.width * sheet.total_height for sheet in filled) / _NOTES_TO_TABLE
        tables = (s for s in filled if s.width > 1 and s.width * s.total_height >= least)
        sheet = next(tables, filled[0])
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
    note = (
        f"Read the sheet '{sheet.name}' of {path}, and not {some(unread)}. To read another, save "
        "it as a file of its own."
    )
    return pl.select(columns), [note] if unread else []
