"""Reads a user's matrix, whichever way it lies. NCBI's count tables are such matrices."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import polars as pl

from nosomap.arrays import Floats
from nosomap.errors import NosomapError
from nosomap.sources.annotation import STANDARD
from nosomap.sources.assay import Assay, check_shape
from nosomap.sources.cell_values import (
    MISSING,
    chunks_by_feature,
    is_text,
    spelling_of,
)
from nosomap.sources.samples import SampleSheet
from nosomap.sources.text_tables import TextTable, column_names, snake_case, some
from nosomap.sources.transposing import chunks_by_sample

_ANNOTATION = {"start", "end", "length", "strand"}.union(*STANDARD.values())
_NO_SHEET = "The samples have no characteristics. A study needs some: add --samples SHEET."


def read_matrix(
    table: TextTable, sheet: SampleSheet | None, transposed: bool | None, scratch: Path
) -> Assay:
    """`transposed` is whether samples are rows. If it is None, the sheet's ids decide."""
    if not table.head:
        raise NosomapError(f"{table.label} has no rows below its header. Give the whole matrix.")
    # Spreadsheets and MATLAB leave more rows of names below the first.
    headers = [table.header, *takewhile(_is_names, table.head[:-1])]
    if transposed is None:
        transposed = _is_transposed(table, headers, sheet)
    if transposed:
        assay = _samples_in_rows(table, scratch)
    else:
        assay = _samples_in_columns(table, headers, sheet)
    assay.notes += table.notes
    if not sheet:
        assay.notes.append(f"Each {'row' if transposed else 'column'} is a sample. {_NO_SHEET}")
    return assay


def _is_names(row: Sequence[str]) -> bool:
    return any(row[1:]) and all(is_text(cell) for cell in row[1:] if cell)


def _share(sheet: SampleSheet, ids: Sequence[str]) -> float:
    return len(sheet.matches(ids)[1]) / max(1, sum(map(bool, ids)))


def _is_transposed(
    table: TextTable, headers: Sequence[Sequence[str]], sheet: SampleSheet | None
) -> bool:
    if sheet is None:
        return False
    first = [row[_first_column(table)] for row in table.head]
    across, down = max(_share(sheet, header[1:]) for header in headers), _share(sheet, first)
    if across == down == 0:
        raise NosomapError(
            f"No column of {sheet.label} holds the sample ids of {table.label}, whose header has "
            f"{some(table.header[1:3])} and whose first column has {some(first[:2])}. The sheet "
            f"starts with {some(sheet.table.row(0)[:3])}. Spell the ids alike in both files, "
            "leading zeros too."
        )
    if across == down:
        raise NosomapError(
            f"The ids of {sheet.label} fit both the rows and the columns of {table.label}. "
            "Add --format matrix if its columns are samples, or --format transposed."
        )
    return down > across


def _first_column(table: TextTable) -> int:
    """A table need not start in a sheet's first column."""
    return next(at for at in range(len(table.header)) if any(row[at] for row in table.head))


def _samples_in_columns(
    table: TextTable, headers: Sequence[Sequence[str]], sheet: SampleSheet | None
) -> Assay:
    check_shape(table.label, samples=len(table.header) - 1)
    header = max(reversed(headers), key=lambda row: _share(sheet, row) if sheet else len(set(row)))
    listed = sheet.matches(header)[1] if sheet else set()
    columns = list(zip(*table.head[len(headers) - 1 :], strict=True))
    first = _first_column(table)
    has_ids = not (
        header[first] in listed if sheet else _holds_values(header[first], columns[first])
    )
    samples, described = {}, {}
    for at in range(first + has_ids, len(header)):
        filled = [cell for cell in columns[at] if cell.lower() not in MISSING]
        is_words = 2 * sum(map(is_text, filled)) > len(filled)
        is_known = snake_case(header[at]) in _ANNOTATION or not (header[at] or filled)
        if header[at] not in listed and (is_words or is_known):
            described[at] = header[at]
        else:
            samples[at] = header[at]
    if not samples:
        raise NosomapError(
            f"{table.label} has no column of numbers or of the calls AA, AB and BB. If it is a "
            "sample sheet, give it as --samples. If it is an annotation, add --format platform. "
            "If it is a clinical extract, add --format extract."
        )

    # Where the values come first, the ids are the first column of text that never repeats.
    distinct = (at for at in described if len(set(columns[at]) - {""}) == len(columns[at]))
    ids_at = first if has_ids else next((at for at in distinct if is_text(columns[at][0])), None)
    if ids_at is not None:
        described.pop(ids_at, None)

    notes = []
    if len(headers) > 1:
        notes.append(
            f"The matrix has {len(headers)} header rows. The sample ids are from the one with "
            f"{some([*samples.values()][:2])}."
        )
    if ids_at is None:
        notes.append("The matrix has no feature ids, so its rows are numbered from 1.")
    if named := [name for name in described.values() if name]:
        notes.append(f"These columns describe the features, and are not samples: {some(named)}.")
    if ids_at is not None and snake_case(header[ids_at]) in _ANNOTATION:
        described[ids_at] = header[ids_at]
    names = dict(zip(described, column_names(described.values(), ["feature_id"]), strict=True))
    spelling = spelling_of(table, list(samples))
    chunks = chunks_by_feature(table, spelling, ids_at, samples, names, len(headers) - 1)
    source = "NCBI counts" if header[0] == "GeneID" and header[-1][:3] == "GSM" else "plain matrix"
    ids = pl.DataFrame({"sample_id": list(samples.values())})
    return Assay(source, ids, chunks, spelling.calls, notes=notes)


def _holds_values(name: str, cells: Sequence[str]) -> bool:
    """Whole numbers that never repeat may be ids. Fractions and calls are values."""
    if not name or snake_case(name) in _ANNOTATION or any(map(is_text, cells)):
        return False
    return 2 * len(set(cells)) < len(cells) or not all(cell.isdigit() for cell in cells if cell)


def _samples_in_rows(table: TextTable, scratch: Path) -> Assay:
    first = _first_column(table)
    check_shape(table.label, features=len(table.header))
    ids: list[str] = []
    for row in table.rows(strict=True):
        ids.append(row[first])
        check_shape(table.label, samples=len(ids))
    features = pl.Series("feature_id", table.header[first + 1 :], pl.String)
    spelling = spelling_of(table, range(first + 1, len(table.header)))

    def column(row: list[str]) -> tuple[pl.Series, Floats]:
        cells = pl.Series(row[first + 1 :], dtype=pl.String)
        return features, spelling.values(table.label, cells, features, [row[first]])[:, 0]

    chunks = chunks_by_sample(map(column, table.rows()), scratch)
    return Assay("plain matrix", pl.DataFrame({"sample_id": ids}), chunks, spelling.calls)
