"""Applies a diagnosis run's model to another clinical dataset."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import polars as pl

from nosomap.cohort.build import Design
from nosomap.cohort.definition import define
from nosomap.cohort.settings import CodeRange
from nosomap.compute.threads import as_task, side_by_side
from nosomap.errors import NosomapError
from nosomap.privacy import masked, roughly
from nosomap.sources.equivalence_maps import read_equivalence_map
from nosomap.storage.frames import read
from nosomap.storage.store import Schema
from nosomap.studies import prediction
from nosomap.studies.diagnosis import vocabulary
from nosomap.studies.diagnosis.final import DiagnosisModel
from nosomap.studies.diagnosis.job import DiagnosisJob
from nosomap.studies.diagnosis.scoring import Scorer, read_bucket, score
from nosomap.studies.diagnosis.validation import validate
from nosomap.studies.prediction import Prediction, Request


def predict(run: Schema, model: DiagnosisModel, dataset: Schema, request: Request) -> Prediction:
    job, known = cast(DiagnosisJob, prediction.job_of(run)), model.known.tolist()
    design = Design("holdout", job.cohort.controls_per_case[0])
    gem = read_equivalence_map(request.gem) if request.gem else None
    used, doubts = vocabulary.used_codes(dataset), list[str]()
    if gem:
        cohort, doubts = vocabulary.carried_over(job.cohort, used, gem)
        job = job.model_copy(update={"cohort": cohort})

    with tempfile.TemporaryDirectory() as scratch:
        definition, hidden = Path(scratch), _ranges(run.files("code_ranges"))
        if not (obstacle := _define(definition, run, dataset, job)):
            doubts += read(definition / "notes.parquet")["note"].to_list()
            if job.cohort.selects():  # They may depend on other codes here.
                hidden += _ranges([definition / "code_ranges.parquet"])
        codes = vocabulary.vocabulary(used, known, hidden, gem)
        coverage = list(vocabulary.coverage(codes, known, dataset))
        scorer = Scorer(model.classifier, codes, design)

        def scored(bucket: int) -> pl.DataFrame:
            patients, histories = read_bucket(run, dataset, bucket, design, job.cohort)
            return score(scorer, patients, histories, request.strongest)

        buckets = range(dataset.details["buckets"])
        predictions = pl.concat(side_by_side(partial(as_task, scored), buckets)).sort("subject_id")
        summary = [
            *prediction.provenance(run, dataset),
            *_scope(run, dataset, job, design, predictions),
            *coverage,
        ]
        finish = partial(Prediction, predictions, vocabulary.unknown_codes(codes))
        if obstacle:
            return finish([*summary, obstacle])
        trained_on = predictions.filter("in_training")["subject_id"]
        if len(trained_on):
            summary.append(
                f"The model was trained on {roughly(len(trained_on))} of these patients "
                "(in_training). Their scores are optimistic, and they validate nothing."
            )
        try:
            found = validate(scorer, job, dataset, definition, trained_on)
        except NosomapError as error:
            return finish([*summary, f"Nothing is validated. {error}"])
    headline = {"variant": design.variant, "features": model.features}
    metrics = prediction.beside_holdout(
        found.metrics, run, model=job.evaluation.models[0], **headline
    )
    return finish([*summary, *found.summary, *doubts], metrics, found.rows)


def _ranges(files: list[Path]) -> list[CodeRange]:
    return [CodeRange(*row) for row in read(files).drop("role").iter_rows()]


def _define(out: Path, run: Schema, dataset: Schema, job: DiagnosisJob) -> str | None:
    """Find the job's cases in the dataset, or else say why nothing can be validated."""
    if prediction.is_training_data(run, dataset):
        return prediction.training_data(run, dataset)
    try:
        # With no other schema in sight, a SELECT cannot bring the training data's labels along.
        define(out, dataset, [], job.cohort)
    except NosomapError as error:
        cause = error.__cause__
        if cause is None:
            return f"Nothing is validated. {error}"
        return (
            f"Nothing is validated: the job's own SQL fails on '{dataset.name}' "
            f"({type(cause).__name__}). It may name only that dataset's tables, without a schema."
        )
    return None


def _scope(
    run: Schema, dataset: Schema, job: DiagnosisJob, design: Design, predictions: pl.DataFrame
) -> Iterator[str]:
    yield (
        f"The model of '{run.name}' ({job.evaluation.models[0]}) read the whole records of the "
        f"{masked(predictions.height)} patients in '{dataset.name}', without the hidden codes. "
        f"Its probabilities hold among cases and controls matched at {design.variant}: they rank "
        "patients, and are not anybody's risk."
    )
    if unscored := predictions["probability"].null_count():
        yield f"Patients with no code that it knows have no score: {roughly(unscored)}."
    if outside := int((~predictions["in_population"]).sum()):
        yield (
            "Patients with no stay, or outside the job's ages or sex, on whose like it was never "
            f"tested (in_population is false): {roughly(outside)}."
        )
