"""A workspace: one folder per schema, made visible by its manifest."""

import json
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from nosomap.errors import Cancelled, Interrupted, NosomapError, suggest
from nosomap.storage import objects
from nosomap.storage.attempts import Attempt, State, Status, latest
from nosomap.storage.files import (
    delete,
    delete_if_empty,
    listing,
    make_folder,
    read_bytes,
    storage_faults,
    write_text,
)

FORMAT = 1
MANIFEST = "manifest.json"
REPORT = "report.html"
_ATTEMPTS = ".attempts"
_MARK = "nosomap.txt"
_NAME = re.compile(r"[a-z_][a-z0-9_]{0,62}")
_DUCKDB_NAMES = {"main", "memory", "temp", "system", "information_schema", "pg_catalog"}

Kind = Literal["dataset", "run"]


@dataclass(frozen=True)
class Schema:
    """A dataset or a run: Parquet tables, with paths relative to `folder`."""

    folder: Path
    kind: Kind
    fingerprint: str
    tables: dict[str, list[str]]
    details: dict[str, Any]
    created: str = ""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def origin(self) -> str:
        source = self.details["source"]
        return f"simulated, in {source} format" if self.details["simulated"] else f"{source} format"

    def files(self, table: str) -> list[Path]:
        return [self.folder / file for file in self.tables[table]]


def usable_name(text: str) -> str:
    """The nearest thing to `text` that SQL takes as a schema's name without quotes."""
    name = re.sub(r"[^a-z0-9_]+", "_", text.lower()).strip("_")[:58]
    return name if _NAME.fullmatch(name) and name not in _DUCKDB_NAMES else f"my_{name}"


def _checked(name: str) -> str:
    lower = name.lower()
    if lower in _DUCKDB_NAMES:
        raise NosomapError(f"DuckDB keeps the name '{name}' for itself. Try '{usable_name(name)}'.")
    if not _NAME.fullmatch(lower):
        raise NosomapError(
            f"'{name[:80]}' cannot name a SQL schema. Use at most 63 letters, digits and "
            f"underscores, and no digit first: '{usable_name(name)}', for example."
        )
    return lower


class Store:
    def __init__(self, root: str | Path) -> None:
        if objects.is_url(root):
            self.root = objects.at(str(root))
            objects.check(self.root)
        else:
            self.root = Path(root).expanduser().resolve()
            if self.root.is_file():
                raise NosomapError(f"The workspace {self.root} is a file. Give a folder.")
        self._schemas = self.root / "schemas"

    def folder(self, name: str) -> Path:
        return self._schemas / _checked(name)

    def attempts(self, name: str) -> Path:
        return self._schemas / _ATTEMPTS / _checked(name)

    def names(self) -> list[str]:
        return [schema.name for schema in self.schemas()]

    def schemas(self) -> list[Schema]:
        names = filter(_NAME.fullmatch, listing(self._schemas))
        return [schema for name in names if (schema := self.find(name))]

    def find(self, name: str) -> Schema | None:
        path = self.folder(name) / MANIFEST
        try:
            fields = json.loads(read_bytes(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            raise NosomapError(
                f"{path} is damaged. Restore it, or start again with: nosomap remove {name}"
            ) from error
        if fields.pop("format") > FORMAT:
            raise NosomapError(f"'{name}' was written by a newer nosomap. Upgrade to open it.")
        return Schema(folder=path.parent, **fields)

    def get(self, name: str, kind: Kind) -> Schema:
        schema = self.find(name)
        if schema is None or schema.kind != kind:
            if kind == "run" and (status := self.status(name)) and status.state != "finished":
                raise NosomapError(
                    f"'{name}' has no results yet ({status.state}). See: nosomap status {name}"
                )
            others = [other.name for other in self.schemas() if other.kind == kind]
            first = "nosomap load PATH --name NAME" if kind == "dataset" else "nosomap run JOB.toml"
            fix = suggest(name, others) if others else f"Check --workspace, or start with: {first}"
            raise NosomapError(f"There is no {kind} named '{name}' in {self.root}. {fix}")
        return schema

    def status(self, name: str) -> Status | None:
        """Of the last attempt to write `name`, or else of the finished schema."""
        if status := latest(self.attempts(name)):
            return status
        return Status(_checked(name), "finished") if self.find(name) else None

    def statuses(self) -> list[Status]:
        names = {*listing(self._schemas), *listing(self._schemas / _ATTEMPTS)}
        return [s for name in sorted(filter(_NAME.fullmatch, names)) if (s := self.status(name))]

    def claim(
        self,
        name: str,
        kind: Kind,
        state: State = "running",
        job: str | None = None,
        reads: Sequence[str] = (),
        study: str = "",
    ) -> Attempt:
        existing = self.find(name)
        if existing and existing.kind != kind:
            raise NosomapError(
                f"'{name}' is already a {existing.kind}. Give this {kind} another --name."
            )
        if existing:
            self._require_unread(existing.name)
        self.created()
        return Attempt(self.attempts(name), state, job, reads, study or kind)

    def _require_unread(self, name: str) -> None:
        for reader in self.statuses():
            if reader.is_live and name in reader.reads:
                raise NosomapError(
                    f"The job '{reader.name}' is reading '{name}'. Wait for it, or stop it with: "
                    f"nosomap cancel {reader.name}"
                )

    @contextmanager
    def writing(
        self,
        name: str,
        kind: Kind,
        job: str | None = None,
        reads: Sequence[str] = (),
        study: str = "",
    ) -> Iterator[Attempt]:
        """Hold the right to write a schema, and record how that ends.

        A load leaves no record, and nor does a mistake that its user is there to see.
        """
        with storage_faults():
            attempt = self.claim(name, kind, job=job, reads=reads, study=study)
        state: State | None = "finished"
        message = ""
        try:
            with storage_faults():
                make_folder(self.folder(name))
                yield attempt
        except (Cancelled, KeyboardInterrupt):
            state = "cancelled"
            raise
        except BaseException as error:
            plain = isinstance(error, NosomapError)
            mistake = plain and not isinstance(error, Interrupted)
            state = None if mistake and not job else "failed"
            message = str(error) if plain else f"{type(error).__name__}: {error}"
            attempt.say(f"Error: {message if plain else traceback.format_exc()}")
            raise
        finally:
            delete_if_empty(self.folder(name))
            attempt.end(state if kind == "run" else None, message)

    def publish(self, schema: Schema, attempt: Attempt) -> None:
        """Switch readers to `schema` in one step, then delete what it no longer uses."""
        manifest = {
            "format": FORMAT,
            "kind": schema.kind,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "fingerprint": schema.fingerprint,
            "tables": schema.tables,
            "details": schema.details,
        }
        attempt.check(afresh=True)
        delete(schema.folder / REPORT)  # It describes the tables that go.
        write_text(schema.folder / MANIFEST, json.dumps(manifest, indent=1))
        used = {Path(file).parts[0] for files in schema.tables.values() for file in files}
        used.update(schema.details.get("stages", {}).values())
        unused = set(listing(schema.folder)) - used - {MANIFEST}
        if not attempt.is_superseded():
            for name in unused:
                delete(schema.folder / name)

    def remove(self, name: str) -> None:
        folder, attempts = self.folder(name), self.attempts(name)
        if not listing(folder) and not listing(attempts):
            known = [status.name for status in self.statuses()]
            raise NosomapError(f"Nothing is named '{name}'. {suggest(name, known)}")
        self._require_unread(folder.name)
        self.created()
        attempt = Attempt(attempts)
        try:
            delete(folder / MANIFEST)
            delete(folder)
            for entry in set(listing(attempts)) - {f"{attempt.status.number}.json"}:
                delete(attempts / entry)
        finally:
            attempt.end(None)

    def created(self) -> Path:
        """The folder of schemas, made if need be. Anything in it may be replaced or deleted."""
        if present := [name for name in listing(self._schemas) if not name.startswith(".partial")]:
            if _MARK in present:
                return self._schemas
            raise NosomapError(
                f"{self._schemas} was not made by nosomap. Give another folder as --workspace."
            )
        if not objects.holds(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            if not any(self.root.iterdir()):
                self.root.chmod(0o700)
            self._schemas.mkdir(exist_ok=True)
            self._schemas.chmod(0o700)
        mark = "nosomap manages this folder. Keep your own files elsewhere.\n"
        write_text(self._schemas / _MARK, mark)
        write_text(self._schemas / ".gitignore", "# Patient rows stay out of git.\n*\n")
        return self._schemas
