"""Runs a diagnosis job, and stores it as a schema."""

import math
from collections.abc import Iterator
from importlib import resources

from nosomap.errors import NosomapError
from nosomap.runs.progress import Progress
from nosomap.runs.runner import running
from nosomap.runs.version import versions
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store
from nosomap.studies.diagnosis.cohort_stages import (
    LOOSEN,
    Cohorts,
    draw_cohorts,
    require_enough,
    sources_of,
)
from nosomap.studies.diagnosis.job import DiagnosisJob

MIN_TEST_CASES = 11
_FEW_MATCHED = 0.8


def run_study(
    store: Store,
    job: DiagnosisJob,
    name: str,
    progress: Progress,
    *,
    cohort_only: bool,
    scheduler: str | None,
    workers: int | None,
) -> Schema:
    dataset = store.get(job.data, "dataset")
    others = sources_of(job, [schema for schema in store.schemas() if schema.name != name.lower()])
    inputs = {schema.name: schema.fingerprint for schema in (dataset, *others)}
    fingerprint = digest([job.model_dump(), inputs, versions()])
    with store.writing(name, "run") as folder:
        finished = store.find(name)
        evaluated = finished is not None and "metrics" in finished.tables
        if finished and finished.fingerprint == fingerprint and (cohort_only or evaluated):
            progress.say(f"Nothing to do: '{finished.name}' already holds this job's results.")
            return finished
        if cohort_only and evaluated:
            raise NosomapError(
                f"'{name}' holds a finished study, which a cohort alone would replace. "
                "Give the cohort another --name."
            )
        with running(folder, progress, scheduler, workers) as run:
            cohorts = draw_cohorts(run, job, dataset, others, redraw=not cohort_only)
            tables = cohorts.tables()
            if not cohort_only:
                needed = math.ceil(MIN_TEST_CASES / min(job.evaluation.test_fraction, 0.25))
                require_enough(cohorts, needed)
                from nosomap.studies.diagnosis.stages import evaluate  # the slow imports

                tables |= evaluate(run, job, dataset, cohorts)
        details = {
            "study": job.study,
            "job": job.model_dump(exclude_none=True),
            "source": dataset.details["source"],
            "simulated": dataset.details["simulated"],
            "checksums": dataset.details["checksums"],
            "versions": versions(),
            "prevalence": job.evaluation.prevalence or cohorts.sizes[cohorts.designs[0]].prevalence,
            "notes": [*cohorts.notes, *_losses(cohorts)],
            "stages": run.stages,
            "sql": _queries(),
        }
        relative = {
            table: [file.relative_to(folder).as_posix() for file in files]
            for table, files in tables.items()
        }
        schema = Schema(folder, "run", fingerprint, relative, details)
        store.publish(schema)
    return schema


def _losses(cohorts: Cohorts) -> Iterator[str]:
    for design, size in cohorts.sizes.items():
        if design.protocol != "holdout" or size.matched_sets >= _FEW_MATCHED * size.eligible_cases:
            continue
        cause = (
            f"Many eligible cases found no full set of controls at {design.variant}, "
            "and the results say nothing of them."
            if size.matched_sets
            else f"The cohort is empty at {design.variant}: no case found a full set of controls."
        )
        yield f"{cause} {LOOSEN}"


def _queries() -> dict[str, str]:
    files = resources.files("nosomap.sql").joinpath("cohort").iterdir()
    return {file.name: file.read_text(encoding="utf-8") for file in files}
