"""Loads a hospital's own extract: a row per diagnosis, or a row per stay with many codes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from nosomap.errors import NosomapError
from nosomap.privacy import masked
from nosomap.sources.binary_tables import numeric_columns
from nosomap.sources.clinical_tables import Origin, clinical_session, counted, fill, write_clinical
from nosomap.sources.column_mapping import columns_in
from nosomap.sources.dates import UnknownOrderError, read_dates
from nosomap.sources.extract_columns import ROLES, Columns
from nosomap.sources.table_files import blamed, lost_zeros
from nosomap.sources.text_files import checksum
from nosomap.sources.text_tables import MAX_ROW, TextTable, some
from nosomap.sources.user_tables import read_table
from nosomap.sources.written_codes import read_codes
from nosomap.storage.draft import Draft
from nosomap.storage.files import digest
from nosomap.storage.session import Session, literal, path_literal, query
from nosomap.storage.store import Schema

_DATES = ("admitted", "discharged", "born", "died")
_PER_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}
_UNITS = {
    "years": ("y", "yr", "yrs", "year", "years"),
    "months": ("m", "mo", "month", "months"),
    "weeks": ("w", "wk", "week", "weeks"),
    "days": ("d", "day", "days"),
}
_STRAY_SHARE = 0.2  # Past this share of the rows, a fault is in the layout and not in the rows.

# Keyed by the columns of sql/load/extract/doubts.sql.
_NOTED = {
    "rows_of_nobody": "rows have no patient id, and were left out.",
    "unknown_sexes": "rows give a sex that is neither female nor male. It counts as unknown.",
    "disagreeing_rows": "rows are of patients with two sexes or birth dates, which count as "
    "unknown. Check that each id is one patient.",
}


def load_extract(draft: Draft, path: Path, mapping: Path | None) -> Schema:
    table = read_table(path, draft.scratch, private=True)
    if not table.head:
        raise NosomapError(f"{path} has no rows below its header. Give the whole extract.")
    columns = columns_in(table, mapping)
    causes = columns.missing()
    for name, kind in numeric_columns(path).items():
        if name in columns.names("codes"):
            raise lost_zeros(table.label, name, kind)
    reading = [columns.places, columns.icd_version, columns.dates, columns.values]

    origin = Origin("extract", table.label, table.label, table.label, list(table.notes))
    with clinical_session(draft) as db, blamed(table.label), _bad_row_named(table):
        db.execute(f"CREATE VIEW raw_rows AS {_rows(columns, causes)}")
        doubts = _read_stays(db, columns, causes)
        draft.claim({"extract": checksum(path), "columns": digest(reading)})
        origin.notes += [*_described(columns), *counted(doubts, _NOTED)]
        origin.cautions += _cautions(columns)
        if doubts["alike_ids"]:
            origin.notes.append(
                "Some patient ids differ only in letter case or leading zeros. They count as "
                "different patients. Correct them if they are not."
            )
        fill(db, "people", "extract/people")
        fill(db, "stays", "extract/stays")
        _fill_entries(db, columns)
        read_codes(db, draft, origin)
        origin.notes += _checked_codes(db, columns)
        return write_clinical(db, draft, origin)


def _scan(table: TextTable) -> str:
    """A table function with the text columns c0, c1 and so on. No type is guessed."""
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(table.header)))
    return (
        f"read_csv({path_literal(table.path)}, auto_detect = false, header = false, "
        f"columns = {{{columns}}}, delim = {literal(table.delimiter)}, quote = '\"', "
        f"escape = '\"', new_line = '\\n', max_line_size = {MAX_ROW}, buffer_size = {MAX_ROW}, "
        "compression = 'none', hive_partitioning = false)"
    )


@contextmanager
def _bad_row_named(table: TextTable) -> Iterator[None]:
    """DuckDB's complaint about a row quotes it, so the table's own reader finds it again."""
    try:
        yield
    except duckdb.Error as error:
        if not re.search("CSV (Error|Parser)", str(error)):
            raise
        for _ in table.rows(strict=True):
            pass
        raise NosomapError(
            f"{table.label} cannot be read. Look for an unclosed quote or a row of over "
            f"{MAX_ROW:,} characters, and correct the file."
        ) from error


def _rows(columns: Columns, unclear: dict[str, str]) -> str:
    """A SELECT with a text column for each role, and `joint`, which tells the stays apart."""
    given = {
        role: f"c{places[0]}"
        for role, places in columns.places.items()
        if places and role not in unclear
    }
    codes = columns.places.get("codes", ())
    given["codes"] = f"[{', '.join(f'c{at}' for at in codes)}]::VARCHAR[]"
    if columns.icd_version:
        given["icd_version"] = literal(str(columns.icd_version))
    given.setdefault("age_unit", "'years'")
    is_anonymous = not given.keys() & {"patient", "visit"}
    if is_anonymous or (len(codes) > 1 and not given.keys() & {"visit", *_DATES[:2]}):
        given["visit"] = "(row_number() OVER ())::VARCHAR"
    given.setdefault("patient", given.get("visit", ""))
    selected = ", ".join(f"{given.get(role, 'NULL::VARCHAR')} AS {role}" for role in ROLES)
    joint = ", chr(31), ".join(role for role in ("patient", "visit", *_DATES[:2]) if role in given)
    return (
        f"SELECT *, concat({joint}) AS joint FROM (SELECT {selected} FROM {_scan(columns.table)})"
    )


def _read_stays(db: Session, columns: Columns, causes: dict[str, str]) -> dict[str, Any]:
    """Make `numbered`, and count its doubts. All that the mapping lacks is asked for at once."""
    label, values = columns.table.label, columns.values
    sexes = [(cell, sex[0].upper()) for sex in ("female", "male") for cell in values.get(sex, ())]
    units = {cell: _PER_YEAR[unit] for unit, cells in _UNITS.items() for cell in cells}
    units |= {cell: _PER_YEAR[unit] for unit in _UNITS for cell in values.get(unit, ())}
    db.constant("sexes", {"spelling": "VARCHAR", "meaning": "VARCHAR"}, sorted(set(sexes)))
    db.constant("units", {"spelling": "VARCHAR", "per_year": "DOUBLE"}, list(units.items()))
    db.make("load/extract/written")
    cells = f"SELECT unnest([{', '.join(_DATES)}]) FROM written"
    try:
        read_dates(db, cells, columns.dates)
    except UnknownOrderError as error:
        causes["dates"] = f"The date {error}."
        db.execute("CREATE TABLE dates (cell VARCHAR, reading TIMESTAMP)")
    except NosomapError as error:
        dated = ", ".join(name for role in _DATES for name in columns.names(role))
        raise NosomapError(
            f"Among the dates of {label} ({dated}), {error}. Write them as 2020-01-31, or "
            "give their cells the format of a date."
        ) from error
    db.make("load/extract/parsed", "load/extract/numbered")
    doubts = db.records(query("load/extract/doubts"))[0]
    many = _STRAY_SHARE * doubts["every_row"]
    if (doubts["unknown_sexes"] or 0) > many and not sexes:
        causes["values.female"] = f"{columns.written('sex')} does not say female and male."
    if doubts["unknown_units"] and columns.names("age_unit") and "years" not in values:
        causes["values.years"] = f"{columns.written('age_unit')} does not say years and months."
    if causes:
        raise columns.unclear(causes)
    if (doubts["rows_of_nobody"] or 0) > many:
        raise NosomapError(
            f"{label} has no patient id in {masked(doubts['rows_of_nobody'])} of its rows. "
            "Repeat the id on every row of a patient."
        )
    db.execute("DROP TABLE written; DROP TABLE parsed")
    return doubts


def _fill_entries(db: Session, columns: Columns) -> None:
    stated = "to_version(tidy(icd_version)) AS stated"
    source = "raw_rows" if columns.names("icd_version") else "(FROM raw_rows LIMIT 1)"
    versions = f"SELECT DISTINCT icd_version FROM {source}"
    db.execute(f"CREATE TABLE versions AS SELECT icd_version, {stated} FROM ({versions})")
    fill(db, "entries", "extract/entries")
    if len(columns.places["codes"]) > 1:
        blank = "SELECT cell FROM (SELECT DISTINCT cell FROM entries) WHERE tidy(cell) IS NULL"
        db.execute(f"DELETE FROM entries WHERE cell IN ({blank})")
    elif columns.names("title"):
        titled = "SELECT DISTINCT icd_version, codes[1] AS cell, title FROM raw_rows"
        db.execute(f"INSERT INTO titles SELECT {stated}, cell, tidy(title) FROM ({titled})")
    db.execute("DROP TABLE numbered")


def _checked_codes(db: Session, columns: Columns) -> Iterator[str]:
    label = columns.table.label
    zeros = db.records(query("load/extract/zeros"))[0]
    fix = "Export the codes again as text, and do not save them from a spreadsheet as numbers."
    if zeros["short_codes"] and zeros["has_icd9"]:
        raise NosomapError(
            f"{label} has {masked(zeros['short_codes'])} ICD-9 codes with under three digits "
            f"before the dot: a spreadsheet has dropped their leading zeros. {fix}"
        )
    unused = db.value("SELECT coalesce(sum(times), 0) FROM left_out WHERE reason != 'no_code'")
    if unused > (used := db.value("SELECT count(*) FROM diagnoses")):
        raise NosomapError(
            f"{masked(used)} entries of {label} in {some(columns.names('codes'))} are codes of a "
            f"known ICD version, and {masked(unused)} are not. With --columns, name the right "
            "columns as codes, and give icd_version = 9, 10 or its column. A cell may hold codes, "
            "or one code with its title after a dash or a colon."
        )
    if zeros["no_leading_zero"]:
        yield f"No ICD-9 code starts with 0, so 0389 may have become 389, another code. {fix}"
    if zeros["no_trailing_zero"]:
        yield f"No ICD-9 code ends in 0, so 296.80 may have become 296.8, another code. {fix}"


def _described(columns: Columns) -> Iterator[str]:
    """What was read from where, so that a wrong reading shows."""
    read = {role: columns.written(role) for role, places in columns.places.items() if places}
    listed = (f"{role} = {' '.join(n) if isinstance(n, list) else n}" for role, n in read.items())
    yield f"Read the columns as: {', '.join(listed)}."
    taken = {at for places in columns.places.values() for at in places}
    header = columns.table.header
    if unread := [name for at, name in enumerate(header) if name and at not in taken]:
        yield f"Did not read the columns: {', '.join(unread)[:600]}."
    if not read.keys() & set(_DATES[:2]):
        yield "No column gives a date, so no study can match on the period."


def _cautions(columns: Columns) -> Iterator[str]:
    read = {role for role, places in columns.places.items() if places}
    if "patient" not in read:
        yield (
            "With no patient id, each stay counts as a patient. Anyone with several stays can be "
            "on both sides of a split, which flatters a model."
        )
    elif not read & {"visit", *_DATES[:2]} and len(columns.places["codes"]) == 1:
        yield "Each patient's rows count as one stay, so a study sees later diagnoses too."
