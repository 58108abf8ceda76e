"""The tables of a published model, such as MIMIC or OMOP, whose columns have known names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nosomap.compute.threads import thread_budget
from nosomap.errors import NosomapError, suggest
from nosomap.sources.clinical_tables import CORE_TABLES, write_table
from nosomap.sources.table_files import TableFile, TableFolder
from nosomap.storage.draft import Draft
from nosomap.storage.session import Session, identifier

_CODE_COLUMN = re.compile(r"icd9?_code|condition_source_value")


def open_tables(
    source: TableFolder, draft: Draft, model: str, needed: Sequence[str], others: Iterable[str]
) -> dict[str, TableFile]:
    """Read the files through, side by side, and claim them as the draft's inputs."""
    if missing := [table for table in needed if table not in source.tables()]:
        raise NosomapError(
            f"{source.path} has no {' and no '.join(missing)} table (.csv, .csv.gz or .parquet). "
            f"Give the {model} folder or zip that holds all of: {', '.join(needed)}."
        )
    tables = dict.fromkeys((*needed, *others))
    with ThreadPoolExecutor(thread_budget()) as pool:
        opening = {table: pool.submit(source.open, table, draft.scratch) for table in tables}
    files = {table: future.result() for table, future in opening.items()}
    draft.claim({table: file.checksum for table, file in files.items()})
    return files


def other_tables(source: TableFolder, asked: Sequence[str], read: Iterable[str]) -> list[str]:
    """The tables that --table names, beyond those that are `read` into the four."""
    others = [table for table in source.tables() if table not in (*read, *CORE_TABLES, "left_out")]
    wanted = {table.lower() for table in asked}.difference(read)
    for table in wanted - {"all", *others}:
        raise NosomapError(f"{source.path} has no other table '{table}'. {suggest(table, others)}")
    return others if "all" in wanted else sorted(wanted)


def columns_of(db: Session, file: TableFile) -> dict[str, tuple[str, str]]:
    """Each column's name as written and its type, by its name in lower case."""
    with file.blamed():
        described = db.rows(f"DESCRIBE FROM {file.scan()}")
    columns = {name.strip().lower(): (name, kind) for name, kind, *_ in described}
    for column, (name, kind) in columns.items():
        if _CODE_COLUMN.fullmatch(column) and kind != "VARCHAR":
            raise lost_zeros(file.label, name, kind)
    return columns


def lost_zeros(label: str, column: str, kind: str) -> NosomapError:
    return NosomapError(
        f"{label} stores {column} as {kind}, so its leading zeros are lost. "
        "Convert it again with the codes as text, or load the original CSV."
    )


def expose(
    db: Session, table: str, file: TableFile, required: Sequence[str], optional: Sequence[str] = ()
) -> None:
    """Make `raw_<table>`: a view of trimmed text, with NULL for each column that the file lacks."""
    columns = columns_of(db, file)
    if missing := [column for column in required if column not in columns]:
        # With no header, the first row would be a patient's.
        header = f"has {', '.join(columns)[:300]}" if len(missing) < len(required) else "has none"
        raise NosomapError(
            f"{file.label} has no column {' and no '.join(missing)}. It needs "
            f"{', '.join(required)}; its header {header}. Use the file as it was downloaded."
        )
    values = {
        column: f"nullif(trim({identifier(columns[column][0])}::VARCHAR), '')"
        if column in columns
        else "NULL::VARCHAR"
        for column in (*required, *optional)
    }
    filled = f"coalesce({', '.join(values[column] for column in required)}) IS NOT NULL"
    selected = ", ".join(f"{value} AS {column}" for column, value in values.items())
    with file.blamed():
        db.execute(
            f"CREATE VIEW raw_{table} AS SELECT {selected} FROM {file.scan()} WHERE {filled}"
        )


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
