"""The Python interface: everything that the command line does."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nosomap.errors import NosomapError, suggest
from nosomap.storage.files import write_text
from nosomap.storage.session import Session, identifier, session, sql_errors
from nosomap.storage.store import REPORT, Schema, Store, usable_name

if TYPE_CHECKING:
    import polars as pl

DEFAULT_WORKSPACE = "nosomap-workspace"

Job = str | Path | Mapping[str, Any]


class Workspace:
    """A folder of datasets and runs, each a SQL schema of its name.

    With no `path`, it is `NOSOMAP_WORKSPACE`, or else `./nosomap-workspace`.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.store = Store(path or os.environ.get("NOSOMAP_WORKSPACE") or DEFAULT_WORKSPACE)

    def __repr__(self) -> str:
        return f"Workspace({str(self.store.root)!r})"

    def load(
        self,
        path: str | Path,
        name: str,
        *,
        samples: str | Path | None = None,
        platform: str | Path | None = None,
        columns: str | Path | None = None,
        tables: str | Sequence[str] = (),
        format: str | None = None,
        replace: bool = False,
    ) -> Schema:
        """Load clinical records, a GEO file, a matrix or a PLINK bed as the dataset `name`.

        For omics data, `samples` is a sample sheet, and `platform` the features' annotation or
        one platform's accession. For MIMIC, `tables` names others to load for SQL, or is "all".
        For a hospital's own extract, `columns` is a TOML file that says what its columns hold.
        """
        from nosomap.sources.loading import Source, load

        given = {"samples": samples, "platform": platform, "columns": columns}
        source = Source(
            Path(path).expanduser(),
            **{option: Path(file).expanduser() for option, file in given.items() if file},
            tables=(tables,) if isinstance(tables, str) else tuple(tables),
            format=format,
        )
        return load(self.store, source, name, replace=replace)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """DuckDB over every schema. A lone dataset's tables need no schema name."""
        schemas = self.store.schemas()
        with session() as db:
            db.add_macros()
            db.follow(schemas)
            datasets = [schema for schema in schemas if schema.kind == "dataset"]
            if len(datasets) == 1:
                db.prefer(datasets[0])
            yield db

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> "pl.DataFrame":
        """The result of a query. `parameters` fill its `?` or `$name` marks."""
        from nosomap.storage.frames import as_frame

        with self.session() as db, sql_errors("The query failed"):
            return as_frame(db.connection.sql(query, params=parameters or None))

    def cohort(
        self,
        job: Job,
        name: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
        workers: int | None = None,
        quiet: bool = False,
    ) -> "Run":
        """Draw only the job's cohort, with its attrition and balance."""
        return self._run(job, name, overrides, scheduler, workers, quiet, cohort_only=True)

    def run(
        self,
        job: Job,
        name: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
        workers: int | None = None,
        quiet: bool = False,
    ) -> "Run":
        """Run a job, or resume it: a TOML file, or a dict of the same keys.

        `overrides` has dotted keys, such as {"evaluation.repeats": 3}. With no `scheduler`,
        the job runs on `workers` threads of this process.
        """
        run = self._run(job, name, overrides, scheduler, workers, quiet, cohort_only=False)
        run.report()
        return run

    def result(self, name: str) -> "Run":
        """A finished run."""
        return Run(self, self.store.get(name, "run"))

    def remove(self, name: str) -> None:
        """Delete a dataset or a run."""
        self.store.remove(name)

    def _run(
        self,
        job: Job,
        name: str | None,
        overrides: Mapping[str, Any] | None,
        scheduler: str | None,
        workers: int | None,
        quiet: bool,
        *,
        cohort_only: bool,
    ) -> "Run":
        from nosomap.runs.progress import Progress
        from nosomap.runs.runner import Execution
        from nosomap.studies.job_file import read_job

        resolved = read_job(job, overrides)
        if workers is not None and (workers < 1 or scheduler):
            raise NosomapError("workers takes 1 or more, and only for a run with no scheduler.")
        name = name or usable_name(resolved.study if isinstance(job, Mapping) else Path(job).stem)
        if cohort_only and resolved.study != "diagnosis":
            raise NosomapError(f"The {resolved.study} study has no cohort. Use: nosomap run")
        progress = Progress(quiet=quiet)
        study = import_module(f"nosomap.studies.{resolved.study}.study")
        schema: Schema = study.run_study(
            self.store,
            resolved,
            name,
            Execution(progress, scheduler, workers),
            **({"cohort_only": True} if cohort_only else {}),
        )
        for note in schema.details["notes"]:
            progress.say(f"Note: {note}")
        return Run(self, schema)


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run: its tables as polars frames, and its report."""

    workspace: Workspace
    schema: Schema

    def __repr__(self) -> str:
        return f"Run({self.name!r}, tables={sorted(self.schema.tables)})"

    @property
    def name(self) -> str:
        return self.schema.name

    @property
    def metrics(self) -> "pl.DataFrame":
        return self.table("metrics")

    def table(self, name: str) -> "pl.DataFrame":
        if name not in self.schema.tables:
            raise NosomapError(
                f"'{self.name}' has no '{name}'. {suggest(name, self.schema.tables)}"
            )
        return self.workspace.sql(f"FROM {identifier(self.name)}.{identifier(name)}")

    def report(self, output: str | Path | None = None) -> Path:
        """The path of the run's HTML report, or of a copy of it at `output`."""
        page = self.schema.folder / REPORT
        if not page.exists():
            report = import_module(f"nosomap.report.{self.schema.details['study']}.page")
            write_text(page, report.render(self.workspace.store.get(self.name, "run")))
        if output is None:
            return page
        write_text(Path(output), page.read_text(encoding="utf-8"))
        return Path(output)
