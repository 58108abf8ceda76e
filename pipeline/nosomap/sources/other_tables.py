"""The tables of MIMIC or OMOP that --table adds to the four, for SQL."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from nosomap.errors import NosomapError, suggest
from nosomap.sources.clinical_tables import CORE_TABLES, write_table
from nosomap.sources.table_files import TableFile, columns_of
from nosomap.sources.table_folders import TableFolder
from nosomap.storage.session import Session, identifier


def other_tables(source: TableFolder, asked: Sequence[str], read: Iterable[str]) -> list[str]:
    """The tables that --table names, beyond those that are `read` into the four."""
    others = [table for table in source.tables() if table not in (*read, *CORE_TABLES, "left_out")]
    wanted = {table.lower() for table in asked}.difference(read)
    for table in wanted - {"all", *others}:
        raise NosomapError(f"{source.path} has no other table '{table}'. {suggest(table, others)}")
    return others if "all" in wanted else sorted(wanted)


def write_other(
    db: Session,
    file: TableFile,
    folder: Path,
    readers: Mapping[str, str],
    aliases: Mapping[str, str],
) -> int:
    """Write a table beyond the four, and count its rows.

    `readers` has SQL for the text columns whose names match its keys; the rest stay text.
    `aliases` names the copies of id columns through which the table joins the four.
    """
    selected, columns = [], columns_of(db, file)
    for column, (name, kind) in columns.items():
        reader = next((sql for names, sql in readers.items() if re.fullmatch(names, column)), "{}")
        value = reader.format(identifier(name)) if kind == "VARCHAR" else identifier(name)
        selected.append(f"{value} AS {identifier(column)}")
        if column in aliases and aliases[column] not in columns:
            selected.append(f"{value} AS {aliases[column]}")
    with file.blamed():
        return write_table(db, f"SELECT {', '.join(selected)} FROM {file.scan()}", folder)
