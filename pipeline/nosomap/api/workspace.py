"""The Python interface: everything that the command line does."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nosomap.api.run import Run
from nosomap.api.submission import Submission
from nosomap.storage import objects
from nosomap.storage.attempts import Status
from nosomap.storage.session import Session, session, sql_errors
from nosomap.storage.store import Schema, Store

if TYPE_CHECKING:
    import polars as pl

    from nosomap.studies.prediction import Prediction

ENTRY = ("name", "state", "kind", "data", "finished")
DEFAULT_WORKSPACE = "nosomap-workspace"

Job = str | Path | Mapping[str, Any]


class Workspace:
    """Datasets and runs, each a SQL schema of its name.

    `path` is a folder or s3://BUCKET/PREFIX. By default it is `NOSOMAP_WORKSPACE`, or else
    `./nosomap-workspace`.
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
        scheduler: str | None = None,
    ) -> Schema:
        """Load clinical records, a GEO file, a matrix or a PLINK bed as the dataset `name`.

        For omics data, `samples` is a sample sheet, and `platform` the features' annotation or
        one platform's accession. For MIMIC, `tables` names others to load for SQL, or is "all".
        For a hospital's own extract, `columns` is a TOML file that says what its columns hold.
        Any of the files may be an s3:// address. With a `scheduler`, a worker does the loading.
        """
        from nosomap.api.fetching import fetched
        from nosomap.sources.loading import Source, load

        given = {"samples": samples, "platform": platform, "columns": columns}
        source = Source(
            _located(path),
            **{option: _located(file) for option, file in given.items() if file},
            tables=(tables,) if isinstance(tables, str) else tuple(tables),
            format=format,
        )
        if scheduler:
            from nosomap.api.submitting import load_on_cluster

            return load_on_cluster(self.store, source, name, scheduler, replace=replace)
        with fetched(source) as local:
            return load(self.store, local, name, replace=replace)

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
        from nosomap.api.driver import drive_here
        from nosomap.api.jobs import resolved

        checked, name, device = resolved(job, name, overrides)
        where = scheduler, workers, device
        return Run(
            self, drive_here(self.store, checked, name, *where, quiet=quiet, cohort_only=True)
        )

    def run(
        self,
        job: Job,
        name: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
        workers: int | None = None,
        device: str = "cpu",
        models: Mapping[str, Any] | None = None,
        quiet: bool = False,
    ) -> Run:
        """Run a job, or resume it: a TOML file, or a dict of the same keys.

        `overrides` has dotted keys, such as {"evaluation.repeats": 3}. With no `scheduler`,
        the job runs on `workers` threads of this process. `device` is "cpu" or "gpu".
        `models` names scikit-learn classifiers to compare with the job's own.
        """
        from nosomap.api.driver import drive_here
        from nosomap.api.jobs import resolved

        checked, name, chosen = resolved(job, name, overrides, device)
        if models is not None and models != {}:
            from nosomap.studies.own_models import with_models

            checked = with_models(checked, models)
        return Run(
            self, drive_here(self.store, checked, name, scheduler, workers, chosen, quiet=quiet)
        )

    def submit(
        self,
        job: Job,
        name: str | None = None,
        *,
        scheduler: str,
        overrides: Mapping[str, Any] | None = None,
        device: str = "cpu",
    ) -> Submission:
        """Start a job on a cluster, and return. It runs on without this process."""
        from nosomap.api.jobs import resolved
        from nosomap.api.submitting import submit

        checked, name, chosen = resolved(job, name, overrides, device)
        submit(self.store, checked, name, scheduler, chosen)
        return Submission(self, name.lower())

    def status(self, name: str) -> Status:
        """Its `state` is queued, running, finished, failed, cancelled or lost."""
        return Submission(self, name).status()

    def logs(self, name: str) -> Sequence[str]:
        return Submission(self, name).logs()

    def wait(self, name: str, timeout: float | None = None) -> Run:
        return Submission(self, name).wait(timeout)

    def cancel(self, name: str) -> Status:
        return Submission(self, name).cancel()

    def result(self, name: str) -> Run:
        """A finished run."""
        return Run(self, self._last_finished(name))

    def _last_finished(self, name: str) -> Schema:
        run = self.store.get(name, "run")
        if (status := self.store.status(name)) and status.state != "finished":
            print(
                f"Note: these are the results that '{run.name}' gave on {run.created}. A later job "
                f"of that name has not replaced them ({status.state}).",
                file=sys.stderr,
            )
        return run

    def predict(
        self,
        name: str,
        dataset: str,
        *,
        gem: str | Path | None = None,
        strongest: int = 3,
        label: str | None = None,
    ) -> "Prediction":
        """Score a dataset with the run's headline model, and validate it if there are labels.

        For clinical data, `gem` is a file of general equivalence mappings to the model's ICD
        version, and each patient's `strongest` diagnoses are named. For omics data, `label` is
        the samples' column of labels, if it is not the job's.
        """
        from nosomap.api.predicting import predict
        from nosomap.studies.prediction import Request

        request = Request(Path(gem).expanduser() if gem else None, strongest, label)
        return predict(self._last_finished(name), self.store.get(dataset, "dataset"), request)

    def remove(self, name: str) -> None:
        """Delete a dataset or a run."""
        self.store.remove(name)

    def entries(self) -> Sequence[dict[str, str]]:
        """Every dataset and run, finished or not, with the keys in `ENTRY`."""
        found = []
        for status in self.store.statuses():
            cells = [status.kind, "", ""]
            if schema := self.store.find(status.name):
                cells = [schema.details.get("study", "dataset"), schema.origin, schema.created]
            found.append(dict(zip(ENTRY, [status.name, status.state, *cells], strict=True)))
        return found

    def list(self) -> "pl.DataFrame":
        """`entries` as a frame."""
        import polars as pl

        return pl.DataFrame(self.entries(), dict.fromkeys(ENTRY, pl.String))


def _located(path: str | Path) -> Path:
    return objects.at(str(path)) if objects.is_url(path) else Path(path).expanduser()
