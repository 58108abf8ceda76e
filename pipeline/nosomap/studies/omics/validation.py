"""Finishes an omics prediction: its checks and, where the samples have labels, its validation."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
import polars as pl

from nosomap.arrays import Array
from nosomap.errors import NosomapError
from nosomap.evaluation.external import FEWEST_PER_CLASS
from nosomap.sources.text_tables import some
from nosomap.storage.store import Schema
from nosomap.studies import prediction
from nosomap.studies.omics.job import OmicsJob
from nosomap.studies.omics.new_samples import MOST_GAPS, NewSamples
from nosomap.studies.omics.samples import as_text, column_named, passing
from nosomap.studies.prediction import Prediction

_CHECKS = ("in_training", "missing", "distance")

Measure = Callable[[pl.DataFrame, Array, Array], pl.DataFrame]


def concluded(
    run: Schema,
    dataset: Schema,
    job: OmicsJob,
    new: NewSamples,
    batches: Iterable[pl.DataFrame],
    lead: str,
    label: str | None,
    classes: Mapping[str, int],
    measure: Measure,
) -> Prediction:
    """`batches` have the checks and the scores, and `classes` numbers the labels of training.

    `measure(rows, their classes, their groups)` gives the metrics.
    """
    scored = pl.concat(batches)
    summary = [*prediction.provenance(run, dataset), lead, *new.cautions(scored)]
    wanted = np.ones(scored.height, bool)
    if job.where:
        try:
            wanted = passing(dataset, job.where, new.sheet)
        except NosomapError:
            summary.append(
                f"The job's where ({job.where}) fits none of these samples, so all were taken. "
                "Check that they are of the kind that it describes."
            )
    if not wanted.all():
        summary.append(f"{(~wanted).sum()} samples fail the job's where (in_population is false).")
    scores = pl.when(pl.col("missing") <= MOST_GAPS).then(pl.exclude("sample_id", *_CHECKS))
    predictions = scored.select(
        "sample_id", scores.name.keep(), pl.Series("in_population", wanted), *_CHECKS
    )
    finish = partial(Prediction, predictions, new.absent())
    labels = _column(new.sheet, "label", label or job.label, required=bool(label))
    if prediction.is_training_data(run, dataset):
        return finish([*summary, prediction.training_data(run, dataset)])
    if seen := predictions["in_training"].sum():
        summary.append(
            f"The model was trained on {seen} of these samples (in_training). Their scores are "
            "optimistic, and they validate nothing."
        )
    if labels is None:
        why = f"the samples have no {job.label}. If another column has it, add --label COLUMN."
        return finish([*summary, f"Nothing is validated: {why}"])

    folded = {name.lower(): number for name, number in classes.items()}
    true = labels.str.to_lowercase().replace_strict(folded, default=None, return_dtype=pl.Int64)
    if strange := sorted(set(labels.filter(true.is_null()).drop_nulls())):
        summary.append(f"Labels that training did not have validate nothing: {some(strange)}.")
    people = _column(new.sheet, "group", job.group) if job.group else None
    if job.group:
        summary.append(
            f"Check that no {job.group} of the training data is among these: only its very "
            "samples can be recognised."
            + (f" With no {job.group} here, each sample counts as a person." * (people is None))
        )
    alone = pl.format("sample {}", "sample_id")
    person = alone if people is None else pl.coalesce(pl.lit(people), alone)
    rows = predictions.with_columns(label=labels, true=true, person=person).filter(
        pl.col("in_population") & pl.col("true").is_not_null() & (pl.col("missing") <= MOST_GAPS),
        ~pl.col("in_training").any().over("person"),
    )
    sizes = rows["true"].value_counts()["count"].to_numpy()
    if (sizes >= FEWEST_PER_CLASS).sum() < 2:
        why = f"that takes two classes, each with {FEWEST_PER_CLASS} new samples or more."
        return finish([*summary, f"Nothing is validated: {why}"])
    summary += [
        f"It was validated on {rows.height} samples, against their {labels.name}.",
        *prediction.imprecision(sizes.min()),
    ]
    metrics = measure(rows, rows["true"].to_numpy(), rows["person"].rank("dense").to_numpy())
    return finish(summary, metrics, rows.drop("true", "person", "in_population", *_CHECKS))


def _column(
    sheet: pl.DataFrame, key: str, name: str, *, required: bool = False
) -> pl.Series | None:
    try:
        return as_text(sheet[column_named(sheet, key, name)])
    except NosomapError:
        if required:
            raise
        return None
