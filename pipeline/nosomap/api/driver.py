"""Drives one job from its start to its report, here or as a task on a cluster."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from distributed import Client, worker_client

from nosomap.api.run import stored_report
from nosomap.compute.devices import Device
from nosomap.errors import NosomapError
from nosomap.runs.progress import Progress
from nosomap.runs.runner import Execution
from nosomap.settings import Job
from nosomap.storage.attempts import Attempt
from nosomap.storage.store import Schema, Store
from nosomap.studies.job_file import read_job


def drive(
    store: Store,
    job: Job,
    attempt: Attempt,
    connect: Callable[[], AbstractContextManager[Client]],
    device: Device,
    *,
    quiet: bool,
    copies: Mapping[str, Path] | None = None,
    cohort_only: bool = False,
) -> Schema:
    progress = Progress(attempt, quiet=quiet)
    execution = Execution(attempt, progress, connect, device, copies or {})
    study = import_module(f"nosomap.studies.{job.study}.study")
    only = {"cohort_only": True} if cohort_only else {}
    try:
        schema: Schema = study.run_study(store, job, attempt.status.name, execution, **only)
    except KeyboardInterrupt:
        progress.say("Stopped. Run the same command to resume.")
        raise
    for note in schema.details["notes"]:
        progress.say(f"Note: {note}")
    if not cohort_only:
        attempt.reached("report", 0, 1)
        stored_report(store, schema.name)
    return schema


def inputs_of(store: Store, name: str, submission: str) -> Path:
    """Where a submission keeps the files that its job names."""
    return store.attempts(name) / f"inputs-{submission}"


def drive_submitted(
    root: str, tables: Mapping[str, Any], name: str, submission: str, device: Device
) -> None:
    """The task behind `submit`. Dask starts it again if its worker dies, and it then resumes."""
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
        drive(store, job, attempt, lambda: nullcontext(client), device, quiet=True, copies=copies)
