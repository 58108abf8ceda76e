"""Applies an audit's map and headline classifier to another omics dataset."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from nosomap.arrays import Array
from nosomap.evaluation.external import validate_classes
from nosomap.storage.store import Schema
from nosomap.studies.audit.final import AuditModel
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.omics.new_samples import NewSamples
from nosomap.studies.omics.validation import concluded
from nosomap.studies.prediction import Prediction, Request, beside_holdout, job_of


def predict(run: Schema, model: AuditModel, dataset: Schema, request: Request) -> Prediction:
    job = cast(AuditJob, job_of(run))
    new, name = NewSamples.of(dataset, model.reference, job), job.evaluation.models[0]
    columns = [f"probability_{label}" for label in model.classes]
    number = {label: at for at, label in enumerate(model.classes)}

    def batches() -> Iterator[pl.DataFrame]:
        for values, checks in new.batches():
            called, probabilities = model.classify(values)
            scores = dict(zip(columns, probabilities.T, strict=True))
            yield checks.hstack(
                pl.DataFrame({"predicted": np.array(model.classes)[called], **scores})
            )

    def measure(rows: pl.DataFrame, true: Array, groups: Array) -> pl.DataFrame:
        called = np.array([number[label] for label in rows["predicted"]])
        probabilities = np.column_stack([rows.get_column(column) for column in columns])
        metrics = validate_classes(model.classes, true, called, probabilities, groups, job.seed)
        share = f"{max(job.evaluation.percentages)}%"
        return beside_holdout(metrics, run, variant="after", features=share, model=name)

    lead = (
        f"The model of '{run.name}' ({name} on pMAPs, trained on the suggested labels) classified "
        f"the {new.sheet.height:,} samples of '{dataset.name}'. Its probabilities hold for the "
        "training data's mix of classes."
    )
    return concluded(run, dataset, job, new, batches(), lead, request.label, number, measure)
