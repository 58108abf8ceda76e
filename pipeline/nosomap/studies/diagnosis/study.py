"""Runs a diagnosis job, and stores it as a schema."""

import math
from collections.abc import Iterator
from importlib import resources
from typing import Any

from nosomap.runs.runner import Execution, Runner
from nosomap.storage.store import Schema, Store
from nosomap.studies.conduct import Findings, conduct, dataset_for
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
    store: Store, job: DiagnosisJob, name: str, execution: Execution, *, cohort_only: bool = False
) -> Schema:
    dataset = dataset_for(store, job, "clinical")
    others = sources_of(job, [schema for schema in store.schemas() if schema.name != name.lower()])

    def stages(run: Runner) -> Findings:
        cohorts = draw_cohorts(run, job, dataset, others, redraw=not cohort_only)
        tables, model = cohorts.tables(), dict[str, Any]()
        if not cohort_only:
            needed = math.ceil(MIN_TEST_CASES / min(job.evaluation.test_fraction, 0.25))
            require_enough(cohorts, needed)
            from nosomap.studies.diagnosis.stages import evaluate  # the slow imports

            results, model = evaluate(run, job, dataset, cohorts)
            tables |= results
        prevalence = job.evaluation.prevalence or cohorts.sizes[cohorts.designs[0]].prevalence
        details = {"prevalence": prevalence, "sql": _queries(), **model}
        return Findings(tables, [*cohorts.notes, *_losses(cohorts)], details)

    return conduct(store, name, job, [dataset, *others], execution, stages, cohort_only=cohort_only)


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
