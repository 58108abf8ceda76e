"""A workspace on disk: one folder per schema, made visible by its manifest."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from nosomap.errors import NosomapError, suggest
from nosomap.storage.files import delete, write_text

FORMAT = 1
MANIFEST = "manifest.json"
REPORT = "report.html"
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
        if "://" in str(root):
            raise NosomapError(
                f"The workspace {root} is a URL. Give a folder; on a cluster, one that every "
                "worker mounts at the same path."
            )
        self.root = Path(root).expanduser().resolve()
        if self.root.is_file():
            raise NosomapError(f"The workspace {self.root} is a file. Give a folder.")
        self._schemas = self.root / "schemas"

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._schemas.glob(f"*/{MANIFEST}"))

    def schemas(self) -> list[Schema]:
        return [schema for name in self.names() if (schema := self.find(name))]

    def find(self, name: str) -> Schema | None:
        path = self._schemas / _checked(name) / MANIFEST
        try:
            fields = json.loads(path.read_bytes())
        except FileNotFoundError:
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
            others = [other.name for other in self.schemas() if other.kind == kind]
            first = "nosomap load PATH --name NAME" if kind == "dataset" else "nosomap run JOB.toml"
            fix = suggest(name, others) if others else f"Check --workspace, or start with: {first}"
            raise NosomapError(f"There is no {kind} named '{name}' in {self.root}. {fix}")
        return schema

    @contextmanager
    def writing(self, name: str, kind: Kind) -> Iterator[Path]:
        """Hold the right to write a schema, and yield its folder."""
        with self._locked(name) as folder:
            existing = self.find(name)
            if existing and existing.kind != kind:
                raise NosomapError(
                    f"'{name}' is already a {existing.kind}. Give this {kind} another --name."
                )
            folder.mkdir(exist_ok=True)
            try:
                yield folder
            finally:
                if not any(folder.iterdir()):
                    folder.rmdir()

    def publish(self, schema: Schema) -> None:
        """Switch readers to `schema` in one step, then delete what it no longer uses."""
        manifest = {
            "format": FORMAT,
            "kind": schema.kind,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "fingerprint": schema.fingerprint,
            "tables": schema.tables,
            "details": schema.details,
        }
        (schema.folder / REPORT).unlink(missing_ok=True)  # It describes the tables that go.
        write_text(schema.folder / MANIFEST, json.dumps(manifest, indent=1))
        used = {Path(file).parts[0] for files in schema.tables.values() for file in files}
        used.update(schema.details.get("stages", {}).values())
        for entry in schema.folder.iterdir():
            if entry.is_dir() and entry.name not in used:
                delete(entry)

    def remove(self, name: str) -> None:
        if not (self._schemas / _checked(name)).is_dir():
            raise NosomapError(f"Nothing is named '{name}'. {suggest(name, self.names())}")
        with self._locked(name) as folder:
            (folder / MANIFEST).unlink(missing_ok=True)
            delete(folder)

    @contextmanager
    def _locked(self, name: str) -> Iterator[Path]:
        from filelock import FileLock, Timeout

        name = _checked(name)
        self._create()
        # The system drops this lock when its holder dies, so a killed run can resume at once.
        lock = FileLock(self._schemas / f".{name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise NosomapError(
                f"Another nosomap is writing '{name}' now. Wait for it, or use another --name."
            ) from error
        try:
            yield self._schemas / name
        finally:
            lock.release()

    def _create(self) -> None:
        """Claim the folder of schemas. Everything in it may later be replaced or deleted."""
        mark = self._schemas / _MARK
        if self._schemas.is_dir() and any(self._schemas.iterdir()):
            if mark.exists():
                return
            raise NosomapError(
                f"{self._schemas} was not made by nosomap. Give another folder as --workspace."
            )
        self.root.mkdir(parents=True, exist_ok=True)
        if not any(self.root.iterdir()):
            self.root.chmod(0o700)
        self._schemas.mkdir(exist_ok=True)
        self._schemas.chmod(0o700)
        mark.write_text("nosomap manages this folder. Keep your own files elsewhere.\n")
        (self._schemas / ".gitignore").write_text("# Patient rows stay out of git.\n*\n")
