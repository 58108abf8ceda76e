"""Gives the samples' characteristics their types, and points out slips of typing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import polars as pl

from nosomap.errors import NosomapError
from nosomap.sources.dates import DATE_LIKE, read_dates
from nosomap.sources.number_marks import NUMBER
from nosomap.sources.text_tables import NOT_AVAILABLE, some
from nosomap.storage.session import session

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,14})", re.ASCII)
_DECIMAL = re.compile(r"-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)((?<=\d)[eE][-+]\d\d?)?", re.ASCII)


def typed(samples: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Missing marks become NULL, and columns of plain numbers or of dates get their types."""
    columns, marked = [samples["sample_id"]], []
    for series in samples.drop("sample_id"):
        cells = [None if cell.lower() in NOT_AVAILABLE else cell for cell in series]
        text = pl.Series(series.name, cells, pl.String)
        distinct = set(text.drop_nulls())
        values = _as_numbers(text, distinct)
        if values is None:
            values = _as_dates(text, distinct, notes)
        columns.append(text if values is None else values)
        if values is None:
            if text.null_count() > series.eq("").sum():
                marked.append(series.name)
            notes += _slips(series.name, distinct)
    if marked:
        notes.append(f"NA and the like were read as missing in {some(marked)}.")
    return pl.DataFrame(columns)


def _slips(column: str, distinct: set[str]) -> Iterator[str]:
    """Likely slips of typing, which would split a class or make a category of every number."""
    bare = {cell: unicodedata.normalize("NFKC", cell).lower().rstrip(".") for cell in distinct}
    spellings = Counter(bare.values())
    if alike := sorted(cell for cell in distinct if spellings[bare[cell]] > 1):
        yield (
            f"{column} has values that are spelled almost alike: {some(alike)}. "
            "They count as different. Correct them if they are not."
        )
    words = sorted(cell for cell in distinct if not NUMBER.fullmatch(cell))
    if 0 < 3 * len(words) < len(distinct):
        yield f"{column} is mostly numbers, but stays text because of {some(words)}."


def _as_numbers(text: pl.Series, distinct: set[str]) -> pl.Series | None:
    if not distinct or not are_numbers(distinct):
        return None
    numbers = text.cast(pl.Int64 if all(map(_WHOLE.fullmatch, distinct)) else pl.Float64)
    # Batches 1.1 and 1.10 are not the same.
    return numbers if numbers.drop_nulls().n_unique() == len(distinct) else None


def _as_dates(text: pl.Series, distinct: set[str], notes: list[str]) -> pl.Series | None:
    if 2 * sum(bool(DATE_LIKE.fullmatch(cell)) for cell in distinct) <= len(distinct):
        return None
    with session(task=True) as db:
        db.connection.register("written", text.to_frame().to_arrow())
        try:
            read_dates(db, "FROM written")
        except NosomapError as error:
            notes.append(f"{text.name} stays text, because {error}. Write dates as 2020-01-31.")
            return None
        times = text.replace_strict(dict(db.rows("FROM dates")), return_dtype=pl.Datetime("us"))
    return times.dt.date() if times.equals(times.dt.truncate("1d")) else times


def are_numbers(cells: Iterable[str]) -> bool:
    """Whether each cell is missing, or a number with no leading zeros."""
    return all(_DECIMAL.fullmatch(cell) or cell.lower() in NOT_AVAILABLE for cell in cells)
