"""Sample sheets: reading them, and matching their rows to a matrix's samples."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import polars as pl

from nosomap.errors import NosomapError
from nosomap.sources.characteristics import are_numbers
from nosomap.sources.number_marks import number_marks
from nosomap.sources.text_tables import column_names, some
from nosomap.sources.user_tables import read_table

MAX_SHEET_BYTES = 200 * 10**6
MAX_SHEET_ROWS = 1_000_000
MAX_CHARACTERISTICS = 5_000
_ID_COLUMNS = ("sample_id", "sampleid", "sample", "sample_name", "geo_accession", "iid")


@dataclass(frozen=True)
class SampleSheet:
    """A row of text per sample. Any column may hold the ids."""

    label: str
    table: pl.DataFrame
    notes: tuple[str, ...] = ()
    simulated: bool = False

    def matches(self, ids: Iterable[str]) -> tuple[list[str], set[str]]:
        """The columns that could hold `ids`, and those of `ids` in the first, in any letter case.

        A column named for samples comes before a better match, which may be mere row numbers.
        """
        wanted = {name: name.lower() for name in ids if name}
        lower = set(wanted.values())
        found = {c.name: lower.intersection(c.str.to_lowercase()) for c in self.table}
        named = [name for name in _ID_COLUMNS if found.get(name)]
        most = max(len(found[name]) for name in named or found)
        best = [name for name in named or found if len(found[name]) == most]
        listed = {name for name in wanted if wanted[name] in found[best[0]]}
        return best[:1] if named or not most else best, listed


def read_sheet(path: Path, scratch: Path) -> SampleSheet:
    table = read_table(path, scratch, MAX_SHEET_BYTES)
    too_wide = len(table.header) > MAX_CHARACTERISTICS
    rows = [] if too_wide else list(islice(table.rows(), MAX_SHEET_ROWS + 1))
    if too_wide or len(rows) > MAX_SHEET_ROWS:
        raise NosomapError(
            f"{path} is past the limit for a sample sheet, of {MAX_SHEET_ROWS:,} rows and "
            f"{MAX_CHARACTERISTICS:,} columns. Give the matrix as PATH, and the sheet as --samples."
        )
    if not rows:
        raise NosomapError(f"{path} has no rows below its header. Give it one row per sample.")
    columns, notes = {}, list(table.notes)
    names = column_names(table.header)
    for name, written, cells in zip(names, table.header, zip(*rows, strict=True), strict=True):
        if written or any(cells):
            marks = number_marks(cells, table.delimiter)
            text = pl.Series(cells, dtype=pl.String)
            plain = marks.ungrouped(text).str.replace_all(marks.decimal, ".", literal=True)
            if marks.doubt:
                notes.append(
                    f"In {name}, {marks.doubt} could have a decimal mark or a thousands "
                    "separator. Check the column, or save the sheet with decimal points."
                )
            is_numeric = are_numbers(plain)
            if is_numeric and marks.decimal == "," and table.delimiter != ";":
                notes.append(f"The commas in {name} were read as decimal marks.")
            columns[name] = plain if is_numeric else text
    return SampleSheet(str(path), pl.DataFrame(columns), tuple(notes))


def check_ids(label: str, ids: Sequence[str]) -> None:
    if "" in ids:
        raise NosomapError(f"Sample {ids.index('') + 1} of {label} has no id. Give it one.")
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise NosomapError(
            f"{label} has several samples with the id {some(repeated)}. "
            "Give each replicate its own id, or delete the copies."
        )


def with_sheet(samples: pl.DataFrame, sheet: SampleSheet, notes: list[str]) -> pl.DataFrame:
    """`samples` with the sheet's columns. Every sample needs exactly one row of the sheet."""
    ids = samples["sample_id"].to_list()
    (column, *rivals), _ = sheet.matches(ids)
    if rivals := [name for name in rivals if not sheet.table[name].equals(sheet.table[column])]:
        raise NosomapError(
            f"In {sheet.label}, both {column} and {rivals[0]} could be the sample ids. "
            "Name the right column sample_id."
        )
    table = sheet.table.unique(maintain_order=True)
    listed = table[column].to_list()
    known, exact, folded = set(ids), defaultdict(list), defaultdict(list)
    for row, name in enumerate(listed):
        exact[name].append(row)
        if name not in known:
            folded[name.lower()].append(row)
    rows = {name: exact.get(name) or folded.pop(name.lower(), []) for name in ids}
    used = {row for found in rows.values() for row in found}
    spare = [name for row, name in enumerate(listed) if row not in used]
    if absent := [name for name in ids if not rows[name]]:
        near = get_close_matches(absent[0], spare[:5_000], n=1) or spare
        raise NosomapError(
            f"{sheet.label} has no row for {len(absent):,} of the matrix's {len(ids):,} samples: "
            f"{some(absent)}. "
            + (f"Its column {column} has {some(near)} instead. " if near else "")
            + "Spell the ids alike in both files, leading zeros too, or add the rows."
        )
    if repeated := [name for name in ids if len(rows[name]) > 1]:
        raise NosomapError(
            f"{sheet.label} has rows that disagree for the sample {some(repeated)}. "
            "Keep one row per sample."
        )
    notes += sheet.notes
    if column not in (*_ID_COLUMNS, sheet.table.columns[0]):
        notes.append(f"The samples were found in the column {column} of {sheet.label}.")
    if spare:
        notes.append(
            f"{len(spare):,} rows of {sheet.label} name no sample of the matrix, and were left "
            f"out: {some(spare)}."
        )
    added = table[[rows[name][0] for name in ids]].drop(column)
    own = samples.drop("sample_id")
    names = column_names([*added.columns, *own.columns], taken=["sample_id"])
    columns = (series.alias(name) for series, name in zip((*added, *own), names, strict=True))
    return pl.DataFrame([samples["sample_id"], *columns])
