"""The diagnosis study: its cohorts, and then their evaluation."""

import math
from collections.abc import Iterator
from importlib import resources

from nosomap.cohort.definition import check_selects
from nosomap.runs.runner import Runner
from nosomap.storage.store import Schema
from nosomap.studies.conduct import Findings
from nosomap.studies.diagnosis.cohort_stages import LOOSEN, Cohorts, draw_cohorts, require_enough
from nosomap.studies.diagnosis.job import DiagnosisJob

MIN_TEST_CASES = 11
_FEW_MATCHED = 0.8


def check(job: DiagnosisJob, dataset: Schema, *others: Schema) -> None:
    check_selects(dataset, others, job.cohort)


def draw_cohort(run: Runner, job: DiagnosisJob, dataset: Schema, *others: Schema) -> Findings:
    return _described(job, dataset, draw_cohorts(run, job, dataset, others, redraw=False))


def investigate(run: Runner, job: DiagnosisJob, dataset: Schema, *others: Schema) -> Findings:
    cohorts = draw_cohorts(run, job, dataset, others, redraw=True)
    require_enough(cohorts, math.ceil(MIN_TEST_CASES / min(job.evaluation.test_fraction, 0.25)))
    from nosomap.studies.diagnosis.stages import evaluate  # the slow imports

    tables, model = evaluate(run, job, dataset, cohorts)
    drawn = _described(job, dataset, cohorts)
    return Findings({**drawn.tables, **tables}, drawn.notes, {**drawn.details, **model})


def _described(job: DiagnosisJob, dataset: Schema, cohorts: Cohorts) -> Findings:
    prevalence = job.evaluation.prevalence or cohorts.sizes[cohorts.designs[0]].prevalence
    cautions = dataset.details["cautions"]
    details = {
        "prevalence": prevalence,
        "sql": _queries(),
        "unknown_keys": cohorts.unknown_keys,
        "cautions": cautions,
    }
    return Findings(cohorts.tables(), [*cautions, *cohorts.notes, *_losses(cohorts)], details)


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
