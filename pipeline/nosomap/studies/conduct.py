"""Runs any study's stages, and stores what they give as a schema."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nosomap.errors import NosomapError
from nosomap.runs.runner import Execution, Runner, running
from nosomap.runs.version import versions
from nosomap.settings import Job
from nosomap.sources.text_files import checksum
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store


@dataclass(frozen=True)
class Findings:
    """A study's tables, and what its report needs beside them. Users are shown the `notes`."""

    tables: Mapping[str, Sequence[Path]]
    notes: Sequence[str]
    details: Mapping[str, Any]


def dataset_for(store: Store, job: Job, content: str) -> Schema:
    """The job's dataset, which must hold "clinical" or "omics" data."""
    dataset = store.get(job.data, "dataset")
    if (found := dataset.details["content"]) != content:
        raise NosomapError(
            f"The {job.study} study needs {content} data, and '{dataset.name}' holds {found} data. "
            "Set data to another dataset; nosomap list shows them."
        )
    return dataset


def checksums(job: Job, execution: Execution) -> dict[str, str]:
    """Of the files that the job names. A change in one makes a new run."""
    return {name: checksum(execution.locate(name)) for name in job.input_files}


def conduct(
    store: Store,
    name: str,
    job: Job,
    sources: Sequence[Schema],
    execution: Execution,
    stages: Callable[[Runner], Findings],
    *,
    cohort_only: bool = False,
) -> Schema:
    """`sources` are the schemas that the job reads, its dataset first."""
    inputs = {schema.name: schema.fingerprint for schema in sources}
    files = checksums(job, execution)
    fingerprint = digest([job.model_dump(mode="json"), inputs, files, versions(), execution.device])
    folder = store.folder(name)
    finished = store.find(name)
    evaluated = finished is not None and "metrics" in finished.tables
    if finished and finished.fingerprint == fingerprint and (cohort_only or evaluated):
        execution.progress.say(
            f"Nothing to do: '{finished.name}' already holds this job's results."
        )
        return finished
    if cohort_only and evaluated:
        raise NosomapError(
            f"'{name}' holds a finished study, which a cohort alone would replace. "
            "Give the cohort another --name."
        )
    with running(folder, execution) as run:
        found = stages(run)
        tables = found.tables
        if not cohort_only:
            from nosomap.studies.appraisal import appraise  # the slow imports

            tables = appraise(run, job, sources[0], tables, found.details.get("prevalence"))
    details = {
        "study": job.study,
        "job": job.model_dump(mode="json", exclude_none=True),
        **{key: sources[0].details[key] for key in ("source", "simulated")},
        "checksums": sources[0].details["checksums"] | files,
        "versions": versions(),
        "device": execution.device,
        "notes": list(found.notes),
        "stages": run.stages,
        **found.details,
    }
    relative = {
        table: ["/".join(file.parts[len(folder.parts) :]) for file in files]
        for table, files in tables.items()
        if files
    }
    schema = Schema(folder, "run", fingerprint, relative, details)
    store.publish(schema, execution.attempt)
    return schema
