"""Turns a matrix's text cells into values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nosomap.arrays import Floats
from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError
from nosomap.sources.assay import Chunk
from nosomap.sources.number_marks import NUMBER, NumberMarks, number_marks
from nosomap.sources.table_pieces import pieces_of, plain_cells, text_cells
from nosomap.sources.text_tables import NOT_AVAILABLE, TextTable

MISSING = NOT_AVAILABLE | {"none", ".", ",", "-", "--", "---", "?", "nocall", "no call", "nc"}
_MISSING_AS_WRITTEN = sorted({*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)})
_CALLS = {"AA": 0.0, "AB": 1.0, "BA": 1.0, "BB": 2.0}  # the number of B alleles
_INFINITE = frozenset(("inf", "-inf", "infinity", "-infinity"))
# A typeset minus sign, and the unbreakable spaces that group thousands in French.
_TYPESET = {"\u2212": "-", "\xa0": "", "\u202f": ""}


def is_text(cell: str) -> bool:
    """Whether the cell is neither a value nor a mark for a missing one."""
    word = cell.lower()
    return not (
        NUMBER.fullmatch(word) or word in MISSING or word in _INFINITE or word.upper() in _CALLS
    )


@dataclass(frozen=True)
class Spelling:
    """How a table writes its values: as AA, AB and BB, or as numbers."""

    calls: bool
    marks: NumberMarks

    @property
    def is_plain(self) -> bool:
        return not self.calls and self.marks == NumberMarks()

    def values(
        self, label: str, cells: pl.Series, features: pl.Series, samples: Sequence[str]
    ) -> Floats:
        """Features x samples, from `cells` that run through the features once for each sample.

        A cell that is neither a value nor a known mark for a missing one stops the load.
        """
        values = self._read(cells)
        if values.has_nulls():
            odd = values.is_null().arg_true()
            tidy = cells.gather(odd).str.strip_chars().str.replace_many(_TYPESET).str.to_uppercase()
            again = self._read(tidy)
            if len(bad := odd.filter(again.is_null() & ~tidy.is_in(_MISSING_AS_WRITTEN))):
                sample, feature = divmod(bad[0], len(features))
                raise NosomapError(
                    f"In {label}, the value of {features[feature][:80]} for {samples[sample][:80]} "
                    f'is "{cells[bad[0]][:40]}". A matrix holds either numbers, all with one '
                    "decimal mark, or the calls AA, AB and BB. Correct the cell, or leave it empty."
                )
            values = values.scatter(odd, again)
        return values.to_numpy().reshape(len(samples), len(features)).T

    def _read(self, cells: pl.Series) -> pl.Series:
        """Null for each cell that is not a value as it stands."""
        if self.calls:
            counts = (pl.when(cells == call).then(count) for call, count in _CALLS.items())
            return pl.select(pl.coalesce(counts)).to_series()
        cells = self.marks.ungrouped(cells)
        if self.marks.decimal == ",":  # A stray point becomes a comma, and so is refused.
            cells = cells.str.replace_many({",": ".", ".": ","})
        return cells.cast(pl.Float64, strict=False)


def spelling_of(table: TextTable, columns: Sequence[int]) -> Spelling:
    cells = [row[at] for row in table.head for at in columns]
    marks = number_marks(cells, table.delimiter)
    if marks.doubt:
        raise NosomapError(
            f"In {table.label}, {marks.doubt} could have a decimal mark or a thousands separator. "
            "Save it with commas between cells, decimal points and no thousands separators."
        )
    return Spelling(not _CALLS.keys().isdisjoint(map(str.upper, cells)), marks)


def chunks_by_feature(
    table: TextTable,
    spelling: Spelling,
    id_column: int | None,
    samples: Mapping[int, str],
    annotation: Mapping[int, str],
    skip: int = 0,
) -> Iterator[Chunk]:
    """Stream a table that has a row per feature. With no `id_column`, rows are numbered."""
    places = {name: at for at, name in annotation.items()}
    if id_column is not None:
        places = {"feature_id": id_column, **places}
    texts = list(dict.fromkeys(places.values()))

    def read(piece: bytes) -> Chunk:
        if spelling.is_plain and (
            batch := plain_cells(table, piece, texts, samples, _MISSING_AS_WRITTEN)
        ):
            text = pl.DataFrame(batch.select(range(len(texts))))
            numbers = batch.select(range(len(texts), batch.num_columns))
            values = numbers.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        else:
            text = text_cells(table, piece, list(dict.fromkeys([*texts, *samples])))
            cells = pl.concat([text[f"c{at}"] for at in samples], rechunk=True)
            unnamed = pl.repeat("a row", text.height, eager=True)
            ids = unnamed if id_column is None else text[f"c{id_column}"]
            values = spelling.values(table.label, cells, ids, list(samples.values()))
        return pl.DataFrame({name: text[f"c{at}"] for name, at in places.items()}), values

    done = 0
    for features, values in side_by_side(read, pieces_of(table, skip)):
        if id_column is None:
            numbers = pl.int_range(done + 1, done + 1 + len(values), eager=True).cast(pl.String)
            features = pl.DataFrame([numbers.alias("feature_id"), *features])
        done += len(values)
        yield features, values
