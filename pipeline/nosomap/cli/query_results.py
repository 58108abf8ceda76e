"""Prints or saves the result of a query."""

import csv
import json
import math
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from nosomap.cli.text_table import text_table
from nosomap.errors import NosomapError
from nosomap.report.spreadsheets import inert
from nosomap.storage.files import replacing
from nosomap.storage.session import Session, sql_errors

SCREEN_ROWS = 1_000
_BY_ENDING = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".txt": "table"}

Row = tuple[Any, ...]


def answer(db: Session, query: str, form: str | None, output: Path | None = None) -> None:
    if str(output) == "-":
        form, output = form or "csv", None
    form = form or (_BY_ENDING.get(output.suffix.lower()) if output else "table")
    if form is None:
        raise NosomapError(f"End {output} in {', '.join(_BY_ENDING)}, or give a --format.")
    if form == "parquet" and output is None:
        raise NosomapError("Parquet needs a file. Add --output FILE.")
    with sql_errors("The query failed"):
        if not db.connection.extract_statements(query):
            raise NosomapError("The query is empty. Try: SHOW ALL TABLES")
        if output is None:
            _print(db.connection.execute(query), form, SCREEN_ROWS)
            return
        with replacing(output) as scratch:
            if form != "parquet":
                with scratch.open("w", encoding="utf-8", newline="") as file, redirect_stdout(file):
                    _print(db.connection.execute(query), form, None)
            elif (relation := db.connection.sql(query)) is not None:
                relation.write_parquet(str(scratch))
            else:
                raise NosomapError(
                    f"The query gives no rows to write to {output}. End on a SELECT."
                )


def _rows(result: DuckDBPyConnection) -> Iterator[Row]:
    while batch := result.fetchmany(10_000):
        yield from batch


def _print(result: DuckDBPyConnection, form: str, table_rows: int | None) -> None:
    names, rows = [column[0] for column in result.description or ()], _rows(result)
    if form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(inert, names))
        writer.writerows(map(inert, row) for row in rows)
    elif form == "json":
        _print_json(names, rows)
    elif names:
        shown = [[_for_screen(value) for value in row] for row in islice(rows, table_rows)]
        print(text_table(names, shown))
        if next(rows, None) is not None:
            print(f"Only the first {table_rows:,} rows. For all, use --format csv or --output.")


def _print_json(names: list[str], rows: Iterator[Row]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise NosomapError(f"JSON cannot hold two columns named {repeated[0]}. Rename one with AS.")
    opening = "["
    for row in rows:
        record = dict(zip(names, map(_for_json, row), strict=True))
        print(opening, json.dumps(record, default=str, ensure_ascii=False), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _for_screen(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
    return (
        "NULL" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def _for_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
