"""Runs any study's stages, and stores what they give as a schema.

A study's module `study` has `check(job, dataset, *others)`, which raises whatever can be told to
be wrong with no heavy work, and `investigate(run, job, dataset, *others)`, which gives `Findings`.
`others` are the schemas that the job's own SQL names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from nosomap.errors import NosomapError
from nosomap.runs.execution import Execution
from nosomap.runs.version import versions
from nosomap.settings import Job
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store


@dataclass(frozen=True)
class Findings:
    """A study's tables, and what its report needs beside them. Users are shown the `notes`."""

    tables: Mapping[str, Sequence[Path]]
    notes: Sequence[str]
    details: Mapping[str, Any]


def study_of(job: Job) -> ModuleType:
    return import_module(f"nosomap.studies.{job.study}.study")


def sources_of(store: Store, job: Job, name: str) -> list[Schema]:
    """The schemas that the run `name` may read: the job's dataset, and those that its SQL names."""
    dataset = store.get(job.data, "dataset")
    if (found := dataset.details["content"]) != job.content:
        raise NosomapError(
            f"The {job.study} study needs {job.content} data, and '{dataset.name}' holds {found} "
            "data. Set data to another dataset; nosomap list shows them."
        )
    words = job.sql_words - {dataset.name, name.lower()}
    return [dataset, *(each for each in (store.schemas() if words else ()) if each.name in words)]


def checksums(job: Job, execution: Execution) -> dict[str, str]:
    """Of the files that the job names. A change in one makes a new run."""
    from nosomap.sources.text_files import checksum

    return {name: checksum(execution.locate(name)) for name in job.input_files}


def conduct(store: Store, job: Job, execution: Execution, *, cohort_only: bool = False) -> Schema:
    name = execution.attempt.status.name
    sources, files = sources_of(store, job, name), checksums(job, execution)
    inputs = {schema.name: schema.fingerprint for schema in sources}
    fingerprint = digest([job.model_dump(mode="json"), inputs, files, versions(), execution.device])
    folder = store.folder(name)

    finished = store.find(name)
    evaluated = finished is not None and "metrics" in finished.tables
    if finished and finished.fingerprint == fingerprint and (cohort_only or evaluated):
        execution.progress.say(f"Nothing to do: '{name}' already holds this job's results.")
        return finished
    if cohort_only and evaluated:
        raise NosomapError(
            f"'{name}' holds a finished study, which a cohort alone would replace. "
            "Give the cohort another --name."
        )

    from nosomap.runs.runner import running  # Dask, which a finished job does not need

    with running(folder, execution) as run:
        if cohort_only:
            found = study_of(job).draw_cohort(run, job, *sources)
            tables = found.tables
        else:
            found = study_of(job).investigate(run, job, *sources)
            from nosomap.studies.appraisal import appraise

            tables = appraise(run, job, sources[0], found.tables, found.details.get("prevalence"))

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
