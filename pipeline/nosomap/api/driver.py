"""Drives one job from its start to its report, here or as a task on a cluster."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nosomap.api.run import stored_report
from nosomap.errors import NosomapError
from nosomap.runs.execution import Execution
from nosomap.runs.progress import Progress
from nosomap.settings import Job
from nosomap.storage.store import Schema, Store
from nosomap.studies.conduct import conduct, sources_of
from nosomap.studies.job_file import read_job

if TYPE_CHECKING:
    from distributed import Client

    from nosomap.compute.devices import Device


def drive_here(
    store: Store,
    job: Job,
    name: str,
    scheduler: str | None,
    workers: int | None,
    device: "Device",
    *,
    quiet: bool,
    cohort_only: bool = False,
) -> Schema:
    if workers is not None and (workers < 1 or scheduler):
        raise NosomapError("workers takes 1 or more, and only for a run with no scheduler.")
    if cohort_only and job.study != "diagnosis":
        raise NosomapError(f"The {job.study} study has no cohort. Use: nosomap run")
    if device == "gpu" and not scheduler:
        from nosomap.compute.devices import gpu_fault

        if fault := gpu_fault():
            raise NosomapError(f"This machine cannot run --device gpu: {fault}")

    @contextmanager
    def connect() -> Iterator["Client"]:
        from nosomap.runs.readiness import ready_client

        with ready_client(scheduler, workers, device, attempt.folder) as client:
            yield client

    reads = [schema.name for schema in sources_of(store, job, name)]
    with store.writing(name, "run", reads=reads, study=job.study) as attempt:
        execution = Execution(attempt, Progress(attempt, quiet=quiet), connect, device)
        return _drive(store, job, execution, cohort_only=cohort_only)


def inputs_of(store: Store, name: str, submission: str) -> Path:
    """Where a submission keeps the files that its job names."""
    return store.attempts(name) / f"inputs-{submission}"


def drive_submitted(
    root: str, tables: Mapping[str, Any], name: str, submission: str, device: "Device"
) -> None:
    """The task behind `submit`. Dask starts it again if its worker dies, and it then resumes."""
    from distributed import worker_client

    store = Store(root)
    # How it ends is in the workspace, for `status`. Nobody holds this task's future.
    with (
        suppress(NosomapError),
        store.writing(name, "run", submission) as attempt,
        tempfile.TemporaryDirectory() as scratch,
        worker_client() as client,
    ):
        attempt.say(f"Started on {attempt.status.host}.")
        job, copies = read_job(tables), {}
        for number, file in enumerate(job.input_files):
            copies[file] = Path(scratch, f"{number}-{Path(file).name}")
            copies[file].write_bytes(
                (inputs_of(store, name, submission) / str(number)).read_bytes()
            )
        progress = Progress(attempt, quiet=True)
        _drive(
            store, job, Execution(attempt, progress, lambda: nullcontext(client), device, copies)
        )


def _drive(store: Store, job: Job, execution: Execution, *, cohort_only: bool = False) -> Schema:
    schema = conduct(store, job, execution, cohort_only=cohort_only)
    for note in schema.details["notes"]:
        execution.progress.say(f"Note: {note}")
    if not cohort_only:
        execution.attempt.reached("report", 0, 1)
        stored_report(store, schema.name)
    return schema
