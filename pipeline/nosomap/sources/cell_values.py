"""Turns a matrix's text cells into chunks of values, through DuckDB."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from nosomap.errors import NosomapError
from nosomap.sources.assay import Chunk, Values
from nosomap.sources.number_marks import NUMBER, NumberMarks, number_marks
from nosomap.sources.text_tables import NOT_AVAILABLE, TextTable
from nosomap.storage.files import unique_name
from nosomap.storage.matrix import block_rows
from nosomap.storage.session import Session, identifier, literal, query

MISSING = NOT_AVAILABLE | {"none", ".", ",", "-", "--", "---", "?", "nocall", "no call", "nc"}
_CALLS = frozenset(("aa", "ab", "ba", "bb"))
_INFINITE = frozenset(("inf", "-inf", "infinity", "-infinity"))


def is_text(cell: str) -> bool:
    """Whether the cell is neither a value nor a mark for a missing one."""
    word = cell.lower()
    return not (NUMBER.fullmatch(word) or word in MISSING or word in _CALLS or word in _INFINITE)


@dataclass(frozen=True)
class Spelling:
    """How a table writes its values: as AA, AB and BB, or as numbers."""

    calls: bool
    marks: NumberMarks

    @property
    def is_plain(self) -> bool:
        return not self.calls and self.marks == NumberMarks()

    def sql(self, cell: str, feature: str, sample: str) -> str:
        """The value of a cell. The arguments are SQL, and the last two only name a bad cell."""
        if self.calls:
            return f"to_call({cell}, {feature}, {sample})"
        return f"to_number({self.marks.plain_sql(cell)}, {feature}, {sample})"


def spelling_of(table: TextTable, columns: Sequence[int]) -> Spelling:
    cells = [row[at] for row in table.head for at in columns]
    marks = number_marks(cells, table.delimiter)
    if marks.doubt:
        raise NosomapError(
            f"In {table.label}, {marks.doubt} could have a decimal mark or a thousands separator. "
            "Save it with commas between cells, decimal points and no thousands separators."
        )
    return Spelling(not _CALLS.isdisjoint(map(str.lower, cells)), marks)


def add_value_macros(db: Session) -> None:
    db.set(missing=sorted(MISSING))
    db.execute(query("load/value_macros"))


@contextmanager
def values_blamed(table: TextTable) -> Iterator[None]:
    try:
        with table.blamed():
            yield
    except (duckdb.InvalidInputException, OSError) as error:
        if not (cause := re.search(r'the value of .*"', str(error), re.S)):
            raise
        raise NosomapError(
            f"In {table.label}, {cause[0][:300]}. A matrix holds either numbers, all with one "
            "decimal mark, or the calls AA, AB and BB. Correct the cell, or leave it empty."
        ) from error


def chunks_by_feature(
    db: Session,
    table: TextTable,
    spelling: Spelling,
    id_column: int | None,
    samples: Mapping[int, str],
    annotation: Mapping[int, str],
    skip: int = 0,
) -> Iterator[Chunk]:
    """Stream a table that has a row per feature. With no `id_column`, rows are numbered."""
    feature = "'a row'" if id_column is None else f"c{id_column}"
    text = [f"{feature} AS feature_id"]
    text += [f"c{at} AS {identifier(name)}" for at, name in annotation.items()]
    done = 0

    def read(values: Iterable[str]) -> Iterator[Chunk]:
        nonlocal done
        rows = f"(FROM {table.scan()} OFFSET {skip + done})" if skip + done else table.scan()
        named = (f'{value} AS "{at} "' for at, value in enumerate(values))
        result = db.connection.sql(f"SELECT {', '.join([*text, *named])} FROM {rows}")
        for batch in result.to_arrow_reader(block_rows(len(samples))):
            features = pl.DataFrame(batch.select(range(len(text))))
            if id_column is None:
                numbers = pl.int_range(done + 1, done + 1 + features.height, eager=True)
                features = features.with_columns(feature_id=numbers.cast(pl.String))
            done += features.height
            cells = batch.select(range(len(text), batch.num_columns))
            if cells.schema.types[0].num_fields:  # a list for each row
                cells = pa.record_batch([cells.column(0).flatten()], ["value"])
            array = cells.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            yield features, array.reshape(features.height, len(samples))

    with values_blamed(table):
        if spelling.is_plain:
            # A bare cast takes half the time. If it meets an NA, the macros go on from there.
            with suppress(duckdb.ConversionException, OSError):
                yield from read(f"c{at}::DOUBLE" for at in samples)
                return
        # With a macro for each column, planning would grow with the square of their number.
        row = ", ".join(f"c{at}" for at in samples)
        value = spelling.sql("cell", feature, f"{literal([*samples.values()])}[place]")
        yield from read([f"list_transform([{row}], lambda cell, place: {value})"])


def chunks_by_sample(columns: Iterable[tuple[pl.Series, Values]], scratch: Path) -> Iterator[Chunk]:
    """Turn each sample's (feature ids, values) into chunks of features, by way of the disk.

    Samples may list their features in any order, and leave some out.
    """
    known = pl.Series("feature_id", [], pl.String)
    path, lengths = scratch / unique_name("columns"), list[int]()
    with path.open("w+b") as file:
        for ids, values in columns:
            if not lengths:
                known = ids.alias("feature_id")
            elif not ids.equals(known):
                known, values = _aligned(known, ids, values)
            file.write(values.tobytes())
            lengths.append(len(values))
        step = block_rows(len(lengths))
        for start in range(0, len(known), step):
            features = known.slice(start, step).to_frame()
            chunk = np.full((len(lengths), features.height), np.nan)
            for sample, offset in enumerate(np.cumsum([0, *lengths[:-1]])):
                file.seek(int(offset + start) * chunk.itemsize)
                file.readinto(chunk[sample, : max(0, lengths[sample] - start)].data)
            yield features, chunk.T
    path.unlink()


def _aligned(known: pl.Series, ids: pl.Series, values: Values) -> tuple[pl.Series, Values]:
    """The known ids and then the new ones, with the values in that order."""

    def keyed(series: pl.Series) -> pl.DataFrame:
        copy = pl.int_range(pl.len()).over("feature_id")
        return series.to_frame("feature_id").with_columns(copy=copy)

    joined = keyed(known).join(
        keyed(ids).with_columns(value=values),
        on=["feature_id", "copy"],
        how="full",
        coalesce=True,
        nulls_equal=True,
        maintain_order="left_right",
    )
    return joined["feature_id"], joined["value"].to_numpy()
