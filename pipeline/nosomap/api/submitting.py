"""Hands work to a cluster."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from distributed import fire_and_forget

from nosomap.api.driver import drive_submitted, inputs_of
from nosomap.compute.cluster import on_one_thread
from nosomap.compute.devices import Device
from nosomap.errors import NosomapError
from nosomap.runs.readiness import ready_client
from nosomap.runs.tasks import cluster_faults
from nosomap.settings import Job
from nosomap.storage import objects
from nosomap.storage.files import delete, make_folder, storage_faults, unique_name, write_bytes
from nosomap.storage.store import Schema, Store
from nosomap.studies.conduct import sources_of, study_of

if TYPE_CHECKING:
    from nosomap.sources.loading import Source

# Past this the job is taken to be waiting behind other jobs' tasks, and stays queued.
START_SECONDS, _IF_BUSY_SECONDS = 20, 2
_AHEAD_OF_TASKS = 10


def submit(store: Store, job: Job, name: str, scheduler: str, device: Device) -> None:
    """Return once the job's driver has started, or is in the scheduler's queue."""
    with storage_faults():
        sources = sources_of(store, job, name)
        study_of(job).check(job, *sources)
        reads = [schema.name for schema in sources]
        attempt = store.claim(name, "run", "queued", reads=reads, study=job.study)
    name, submission = attempt.status.name, attempt.status.job
    inputs = inputs_of(store, name, submission)
    try:
        with (
            storage_faults(),
            cluster_faults("submit"),
            ready_client(scheduler, None, device, attempt.folder) as client,
        ):
            for number, file in enumerate(job.input_files):
                make_folder(inputs)
                write_bytes(inputs / str(number), Path(file).expanduser().read_bytes())
            tasks = client.processing()
            busy = all(len(tasks.get(w, ())) >= count for w, count in client.nthreads().items())
            future = client.submit(
                drive_submitted,
                *(str(store.root), job.model_dump(exclude_none=True), name, submission, device),
                key=f"{name}-{submission}",
                priority=_AHEAD_OF_TASKS,
            )
            fire_and_forget(future)
            deadline = time.monotonic() + (_IF_BUSY_SECONDS if busy else START_SECONDS)
            while not attempt.is_superseded() and time.monotonic() < deadline:
                if future.done() and not attempt.is_superseded():
                    raise NosomapError(
                        f"The cluster could not start '{name}' ({future.exception()}). Check that "
                        "its workers may write to the workspace."
                    )
                time.sleep(0.05)
    except BaseException:
        with suppress(Exception):
            if not attempt.is_superseded():
                delete(inputs)
        attempt.end(None)
        raise


def load_on_cluster(
    store: Store, source: "Source", name: str, scheduler: str, *, replace: bool
) -> Schema:
    """One worker reads the files, by their path or from object storage, and writes the tables."""
    from nosomap.api.fetching import absolute

    with (
        cluster_faults("load"),
        ready_client(scheduler, None, "cpu", store.created()) as client,
    ):
        arguments = str(store.root), absolute(source), name, replace
        client.submit(on_one_thread, "cpu", _load, *arguments, key=unique_name("load")).result()
    return store.get(name, "dataset")


def _load(root: str, source: "Source", name: str, replace: bool) -> None:
    from nosomap.api.fetching import fetched
    from nosomap.sources.loading import load

    if not objects.holds(source.path) and not source.path.exists():
        raise NosomapError(
            f"The worker cannot see {source.path}. Give an s3:// address or a folder that the "
            "workers mount, or load from here without --scheduler."
        )
    with fetched(source) as local:
        load(Store(root), local, name, replace=replace)
