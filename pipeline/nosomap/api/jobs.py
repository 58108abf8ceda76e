"""A job as a user gives it, checked as far as it can be without the workspace."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from nosomap.errors import NosomapError
from nosomap.settings import Job
from nosomap.storage.store import usable_name
from nosomap.studies.job_file import read_job

if TYPE_CHECKING:
    from nosomap.compute.devices import Device


def resolved(
    given: str | Path | Mapping[str, Any],
    name: str | None,
    overrides: Mapping[str, Any] | None,
    device: str = "cpu",
) -> tuple[Job, str, "Device"]:
    """The job, its run's name, and its device."""
    job = read_job(given, overrides)
    if device not in ("cpu", "gpu"):
        raise NosomapError(f"device is {device!r}. Give cpu or gpu.")
    if device == "gpu" and job.study == "response":
        raise NosomapError("The response study has no step for a GPU. Leave out --device gpu.")
    for file in job.input_files:
        if not (path := Path(file).expanduser()).is_file():
            raise NosomapError(
                f"There is no file {path.absolute()}. Correct the job's path, or fetch the "
                "GO files with: nosomap download go"
            )
    name = name or usable_name(job.study if isinstance(given, Mapping) else Path(given).stem)
    return job, name, cast("Device", device)
