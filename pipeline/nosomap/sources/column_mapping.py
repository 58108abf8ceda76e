"""Reads the user's mapping of an extract's columns, which overrules their names."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nosomap.errors import NosomapError, suggest
from nosomap.sources.dates import ORDERS
from nosomap.sources.extract_columns import (
    MAX_COLUMNS,
    MEANINGS,
    ROLES,
    Columns,
    matching,
    recognised,
)
from nosomap.sources.text_files import opened_text, refuse_past
from nosomap.sources.text_tables import NOT_AVAILABLE, TextTable

MAX_MAPPING_BYTES = 1_000_000


def columns_in(table: TextTable, mapping: Path | None) -> Columns:
    """What the mapping says, and for the other roles what the names say."""
    if len(table.header) > MAX_COLUMNS:
        raise NosomapError(
            f"{table.label} is past the limit for an extract, of {MAX_COLUMNS:,} columns. Keep "
            "the columns that are needed. If it is a matrix, add --format matrix or transposed."
        )
    columns = Columns(table, {})
    if mapping:
        for key, value in _read(mapping).items():
            try:
                _apply(columns, key, value)
            except NosomapError as error:
                raise NosomapError(f"In {mapping}, {error}") from error
    taken = {at for places in columns.places.values() for at in places}
    for role, places in recognised(table.header).items():
        free = [
            at
            for at in places
            if at not in taken and not (role == "codes" and _is_prose(table, at))
        ]
        if free and not (role == "icd_version" and columns.icd_version):
            columns.places.setdefault(role, free)
    columns.places = {role: columns.places[role] for role in ROLES if role in columns.places}
    return columns


def _is_prose(table: TextTable, at: int) -> bool:
    """A column named diagnosis may hold its name and not its code."""
    cells = [row[at] for row in table.head if row[at].lower() not in {*NOT_AVAILABLE, "-", "."}]
    return 2 * sum(bool(re.match(r"[^\W\d]{2}", cell)) for cell in cells) > len(cells)


def _read(path: Path) -> dict[str, Any]:
    with opened_text(path) as file:
        text = file.read(MAX_MAPPING_BYTES + 1)
    refuse_past(path, len(text), MAX_MAPPING_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise NosomapError(
            f'{path} is not valid TOML: {error}. Names go in straight quotes: patient = "MRN".'
        ) from error


def _apply(columns: Columns, key: str, value: Any) -> None:
    if key == "values" and isinstance(value, dict):
        for meaning, cells in value.items():
            if meaning not in MEANINGS:
                raise NosomapError(f"values.{meaning} is no key. {suggest(meaning, MEANINGS)}")
            columns.values[meaning] = [cell.lower() for cell in _texts(f"values.{meaning}", cells)]
        for group in (MEANINGS[:2], MEANINGS[2:]):
            listed = [cell for meaning in group for cell in set(columns.values.get(meaning, ()))]
            if len(listed) > len(set(listed)):
                raise NosomapError(f"{' and '.join(group)} share a value. Give each its own.")
    elif key == "dates":
        if value not in ORDERS:
            raise NosomapError(f'dates is neither "{ORDERS[0]}" nor "{ORDERS[1]}". Give one.')
        columns.dates = value
    elif key == "icd_version" and value in (9, 10, "9", "10"):
        columns.icd_version = int(value)
    elif key in ROLES:
        header = columns.table.header
        found = [at for name in _texts(key, value) if name for at in _column(header, key, name)]
        if len(found) > 1 and key != "codes":
            raise NosomapError(f"{key} names {len(found)} columns. Give one, with its own name.")
        columns.places[key] = list(dict.fromkeys(found))
    else:
        raise NosomapError(
            f"'{key}' is no key of a mapping. {suggest(key, [*ROLES, 'dates', 'values.male'])}"
        )


def _texts(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (str, int) for item in items):
        raise NosomapError(f"{key} takes text, or a list of texts. Put it in quotes.")
    return [str(item).strip() for item in items]


def _column(header: Sequence[str], key: str, name: str) -> list[int]:
    if found := matching(header, name):
        return found
    # Only names, since a file with no header starts with a patient's row.
    names = [known for known in header if known and not re.search(r"\d{3}", known)]
    raise NosomapError(
        f"{key} is '{name}', and the file has no such column. {suggest(name, names)}"
    )
