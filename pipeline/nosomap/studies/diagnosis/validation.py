"""Validates a model on a cohort that the run's own job draws from the new dataset.

Hiding leaves a hole in a case's codes, and cases differ from everybody else in age and sex. On
all patients, a model would be credited for both. So the new cohort is matched and thinned too.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nosomap.cohort.build import find_candidates, match, write_histories
from nosomap.compute.threads import side_by_side
from nosomap.errors import NosomapError
from nosomap.evaluation.external import validate_two_classes
from nosomap.privacy import SMALLEST_SHOWN, roughly
from nosomap.storage.frames import read, scan
from nosomap.storage.store import Schema
from nosomap.studies.diagnosis.cohort_stages import size_of
from nosomap.studies.diagnosis.fitting import threshold_at
from nosomap.studies.diagnosis.job import DiagnosisJob
from nosomap.studies.diagnosis.sample import Sample
from nosomap.studies.diagnosis.scoring import Scorer
from nosomap.studies.prediction import imprecision


@dataclass(frozen=True)
class Validation:
    metrics: pl.DataFrame
    rows: pl.DataFrame
    summary: list[str]


def validate(
    scorer: Scorer,
    job: DiagnosisJob,
    dataset: Schema,
    definition: Path,
    trained_on: pl.Series,
) -> Validation:
    """`definition` is a scratch folder that `define` has filled."""
    design, cohort = scorer.design, job.cohort
    _hide_too(definition / "code_lists.parquet", scorer.codes.filter("hidden"))
    folders = [definition / f"bucket{bucket}" for bucket in range(dataset.details["buckets"])]
    buckets = range(len(folders))

    def candidates(bucket: int) -> Path:
        folders[bucket].mkdir()
        find_candidates(folders[bucket], dataset, bucket, definition, cohort, "holdout")
        file = folders[bucket] / "candidates.parquet"
        if len(trained_on):
            found = pl.read_parquet(file.read_bytes())
            found.join(trained_on.to_frame(), on="subject_id", how="anti").write_parquet(file)
        return file

    def histories(bucket: int) -> Path:
        write_histories(folders[bucket], dataset, bucket, definition, members, design, job.seed)
        return folders[bucket] / "features.parquet"

    match(definition, list(side_by_side(candidates, buckets)), cohort, design, job.seed)
    members = definition / "cohort.parquet"
    sets = int(read(members)["is_case"].sum())
    if sets < SMALLEST_SHOWN:
        raise NosomapError(
            f"Too few new cases found matched controls: it takes {SMALLEST_SHOWN}. "
            f"To see why: nosomap cohort JOB.toml --set data={dataset.name} --name NAME"
        )
    size = size_of(read(definition / "attrition.parquet").sort("step").to_dicts(), sets)
    patients = Sample(design, members, list(side_by_side(histories, buckets))).patients()
    rows = pl.element().replace_strict(scorer.visible["token"], scorer.visible["row"])
    probability = scorer.probability(patients["codes"].list.eval(rows))
    threshold = threshold_at(design.ratio)
    metrics = validate_two_classes(
        *(patients["is_case"].to_numpy(), probability, patients["matched_set"].to_numpy()),
        *(threshold, job.evaluation.prevalence or size.prevalence, job.seed),
    )
    lead = (
        f"It was validated on a cohort that the run's job drew, matched at {design.variant} and "
        f"thinned: {roughly(sets)} cases, of {roughly(size.eligible_cases)} who were eligible."
    )
    scored = patients.drop("codes").with_columns(
        probability=probability, called=probability > threshold
    )
    return Validation(metrics, scored, [lead, *imprecision(sets)])


def _hide_too(code_lists: Path, hidden: pl.DataFrame) -> None:
    """What a mapping hides must be gone before the sets are thinned, or it would leave a hole."""
    more = hidden.select("icd_version", "code", role=pl.lit("hide"))
    listed = scan(code_lists).collect()
    pl.concat([listed, more], how="diagonal_relaxed").write_parquet(code_lists)
