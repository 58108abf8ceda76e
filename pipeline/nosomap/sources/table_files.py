"""A table's file of a published model, such as MIMIC or OMOP, as DuckDB reads it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from nosomap.errors import NosomapError
from nosomap.storage.session import Session, identifier, literal, parquet, path_literal

_CODE_COLUMN = re.compile(r"icd9?_code|condition_source_value")
_FAILED_ID = re.compile(r"Could not convert string .* to INT64", re.DOTALL)
_NO_DIALECT = re.compile("Error when sniffing|state machine reached an invalid state")


@dataclass(frozen=True)
class TableFile:
    """`label` is what messages call the file, and `path` is where it can be read.

    A file that is not `padded` is known to have no space around any cell, and no empty text.
    """

    label: str
    path: Path
    format: str
    checksum: str
    padded: bool = True
    quoted: bool = True

    def scan(self) -> str:
        """A table function with no guessed type: a guess would turn code 0389 into 389."""
        if self.format == "parquet":
            return parquet([self.path])
        compression = "gzip" if self.format == "csv.gz" else "none"
        quote = literal('"' * self.quoted)
        return (
            f"read_csv({path_literal(self.path)}, header = true, all_varchar = true, "
            f"quote = {quote}, escape = {quote}, comment = '', compression = '{compression}', "
            "sample_size = 2048, hive_partitioning = false)"
        )

    def blamed(self) -> AbstractContextManager[None]:
        return blamed(self.label, self.path)


@contextmanager
def blamed(label: str, path: Path | None = None) -> Iterator[None]:
    """Turn DuckDB's complaints about a file's content into a plain message."""
    try:
        yield
    except (duckdb.DataError, duckdb.InvalidInputException, duckdb.IOException) as error:
        text = str(error).replace(str(path or label), label)
        if isinstance(error, duckdb.IOException) and label not in text:
            raise
        if _NO_DIALECT.search(text):
            raise NosomapError(
                f"{label} cannot be read: its lines end in different ways, or a quote is not "
                "closed. Save it again from a text editor, or export or download it again."
            ) from error
        text = _FAILED_ID.sub("an id is not a whole number", text)
        # What follows these marks is advice for DuckDB's users, or a patient's row.
        cause = re.split(r"\n\n|\nPossible|\nThe search space|\nLINE", text.partition(": ")[2])
        lines = [line for line in cause[0].splitlines() if not line.startswith("Original Line")]
        raise NosomapError(
            f"{label} cannot be read: {' '.join(lines)[:400].rstrip('. ')}. "
            "Correct the file, or export or download it again."
        ) from error


def columns_of(db: Session, file: TableFile) -> dict[str, tuple[str, str]]:
    """Each column's name as written and its type, by its name in lower case."""
    with file.blamed():
        described = db.rows(f"DESCRIBE FROM {file.scan()}")
    if len(described) == 1 and re.search("[,;\t]", described[0][0]):  # No separator fitted.
        raise NosomapError(
            f"{file.label} has a line with more or fewer cells than its header. Look for one that "
            "is cut off or holds only spaces, and correct the file."
        )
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
    # Trimming every cell takes as long as parsing it.
    tidy = "nullif(trim({}::VARCHAR), '')" if file.padded else "{}"
    values = {
        column: tidy.format(identifier(columns[column][0]))
        if column in columns
        else "NULL::VARCHAR"
        for column in (*required, *optional)
    }
    filled = " OR ".join(f"{values[column]} IS NOT NULL" for column in required)
    selected = ", ".join(f"{value} AS {column}" for column, value in values.items())
    db.execute(
        f"CREATE VIEW raw_{table} WITH (defer_binding) AS "  # Binding would sniff the file again.
        f"SELECT {selected} FROM {file.scan()} WHERE {filled}"
    )
