"""An in-memory DuckDB over Parquet files."""

import glob
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb

from nosomap.compute.threads import inside_task, thread_budget
from nosomap.errors import NosomapError
from nosomap.storage import objects
from nosomap.storage.store import Schema

TASK_MEMORY = "1GB"
_ON_USE = "WITH (defer_binding)"  # A query then opens only the files of the tables that it names.


@cache
def query(name: str) -> str:
    """The text of `sql/<name>.sql`."""
    text = resources.files("nosomap.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")
    return text.strip().removesuffix(";")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Any) -> str:
    """A value as SQL, for the places where DuckDB takes no parameter."""
    if value is None:
        return "NULL"
    if isinstance(value, bool | int | float):
        return repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + str(value).replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """A path to read, which DuckDB would otherwise take for a glob."""
    return literal(glob.escape(str(path)))


def parquet(files: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(path_literal, files))}], hive_partitioning = false)"


class Session:
    """A connection with the few verbs that the package needs."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._attached: dict[str, Schema] = {}
        self._reaches_objects = False

    def execute(self, sql: str) -> None:
        self.connection.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def records(self, sql: str) -> list[dict[str, Any]]:
        result = self.connection.execute(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def set(self, **variables: Any) -> None:
        """Give values to a query's `getvariable` calls."""
        for name, value in variables.items():
            self.execute(f"SET VARIABLE {identifier(name)} = {literal(value)}")

    def view(self, name: str, files: Sequence[Path], where: str = "true") -> None:
        if objects.holds(files[0]) and not self._reaches_objects:
            self.connection.register_filesystem(objects.filesystem(files[0]))
            self._reaches_objects = True
        self.execute(f"CREATE OR REPLACE VIEW {name} AS FROM {parquet(files)} WHERE {where}")

    def constant(
        self, name: str, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]
    ) -> None:
        declared = ", ".join(f"{identifier(column)} {kind}" for column, kind in columns.items())
        self.execute(f"CREATE OR REPLACE TABLE {name} ({declared})")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.execute(f"INSERT INTO {name} VALUES {values}")

    def make(self, *names: str) -> None:
        """Run each `sql/<folder>/<table>.sql` into a table of its name."""
        for name in names:
            self.execute(f"CREATE OR REPLACE TABLE {name.rpartition('/')[2]} AS\n{query(name)}")

    def write(self, sql: str, path: Path) -> None:
        self.execute(f"COPY (\n{sql}\n) TO {literal(path)} (FORMAT parquet)")

    def attach(self, schema: Schema) -> None:
        name = identifier(schema.name)
        self.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE; CREATE SCHEMA {name}")
        for table in schema.tables:
            if files := schema.files(table):
                self.view(f"{name}.{identifier(table)} {_ON_USE}", files)
        if schema.kind == "dataset" and "matrix" in schema.tables:
            # A view looks for the tables that it names in its own schema first.
            long_form = query("measurements" if schema.tables["matrix"] else "no_measurements")
            self.execute(f"CREATE VIEW {name}.measurements {_ON_USE} AS\n{long_form}")

    def follow(self, schemas: Iterable[Schema]) -> None:
        """Attach the schemas that are new or have changed since the last call."""
        for schema in schemas:
            if self._attached.get(schema.name) != schema:
                self.attach(schema)
                self._attached[schema.name] = schema

    def attach_bucket(self, dataset: Schema, bucket: int, where: str) -> None:
        """Show one bucket of patients as `patients`, `visits` and `diagnoses`."""
        for table in ("patients", "visits", "diagnoses"):
            every = dataset.files(table)
            own = [file for file in every if file.parent.name == f"bucket={bucket}"]
            self.view(table, own or every, where if own else "false")

    def prefer(self, schema: Schema) -> None:
        """Let queries name the schema's tables alone."""
        self.execute(f"SET search_path = {literal('main,' + identifier(schema.name))}")

    def add_macros(self) -> None:
        with resources.as_file(resources.files("nosomap.sql") / "presets.csv") as presets:
            self.set(presets_file=glob.escape(str(presets)))
            self.make("presets")
        self.execute(query("macros"))

    def confine(self, folders: Iterable[Path]) -> None:
        """From here on, no query can touch a file outside `folders`, or undo that."""
        # DuckDB checks a path both as it is given, with its glob marks escaped, and as it is found.
        allowed = [
            f"{spell(folder)}/" for folder in map(str, folders) for spell in (str, glob.escape)
        ]
        self.execute(f"SET allowed_directories = {literal(allowed)}")
        self.execute("SET enable_external_access = false; SET lock_configuration = true")


@contextmanager
def session(scratch: Path | None = None, *, task: bool = False) -> Iterator[Session]:
    """A session that spills to a private folder in `scratch`.

    A task's session has one thread and a memory cap, since others run beside it.
    """
    task = task or inside_task()
    with tempfile.TemporaryDirectory(prefix=".spill-", dir=scratch) as spill:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": spill,
            "threads": 1 if task else thread_budget(),
        }
        if task:
            settings["memory_limit"] = TASK_MEMORY
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Session(connection)


@contextmanager
def sql_errors(lead: str) -> Iterator[None]:
    """Report what DuckDB says of a user's query as the user's mistake."""
    try:
        yield
    except duckdb.Error as error:
        raise NosomapError(f"{lead}. {error}") from error
