"""Applies a response run's headline model to another omics dataset."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from nosomap.arrays import Array
from nosomap.errors import NosomapError
from nosomap.evaluation.external import validate_two_classes
from nosomap.methods.classifier_panel import rows_of
from nosomap.methods.covariates import Columns, CovariateCoding
from nosomap.methods.discretise import is_text
from nosomap.storage.store import Schema
from nosomap.studies.omics.new_samples import NewSamples
from nosomap.studies.omics.samples import column_named
from nosomap.studies.omics.validation import concluded
from nosomap.studies.prediction import Prediction, Request, beside_holdout, job_of
from nosomap.studies.response.design import covariate_levels, covariate_values
from nosomap.studies.response.final import FittedResponse
from nosomap.studies.response.job import ResponseJob
from nosomap.studies.response.replicates import THRESHOLD


def predict(run: Schema, model: FittedResponse, dataset: Schema, request: Request) -> Prediction:
    job = cast(ResponseJob, job_of(run))
    new, name = NewSamples.of(dataset, model.reference, job), job.evaluation.models[0]
    coding = model.pipeline.panel_.coding
    covariates = _covariates(new.sheet, coding)

    def batches() -> Iterator[pl.DataFrame]:
        start = 0
        for values, checks in new.batches(model.pipeline.n_features_in_):
            own = rows_of(covariates, start + np.arange(checks.height))
            start += checks.height
            probability = model.probability(values, own)
            yield checks.with_columns(probability=probability, called=probability > THRESHOLD)

    def measure(rows: pl.DataFrame, true: Array, groups: Array) -> pl.DataFrame:
        probability = rows["probability"].to_numpy()
        metrics = validate_two_classes(true == 1, probability, groups, THRESHOLD, None, job.seed)
        return beside_holdout(metrics, run, model=name)

    lead = (
        f"The model of '{run.name}' ({name}) gave each of the {new.sheet.height:,} samples of "
        f"'{dataset.name}' a probability of {run.details['label']} = {run.details['classes'][1]}."
        + " An SVM's is only a rank."
        * (name == "svm")
    )
    classes = {label: int(is_case) for label, is_case in model.is_case.items()}
    found = concluded(run, dataset, job, new, batches(), lead, request.label, classes, measure)
    return replace(found, summary=[*found.summary, *_cautions(run, coding, covariates)])


def _covariates(sheet: pl.DataFrame, coding: CovariateCoding) -> Columns:
    """Each as text or as numbers, as it was in training."""
    found = {}
    for name in (*coding.levels, *coding.medians):
        column = sheet[column_named(sheet, "The model needs its covariates", name)]
        if name in coding.levels:
            spelled = {level.casefold(): level for level in coding.levels[name].tolist()}
            levels = covariate_levels(column).tolist()
            known = set(coding.levels[name].tolist())
            found[name] = np.array(
                [each if each in known else spelled.get(each.casefold(), each) for each in levels]
            )
        elif is_text(values := covariate_values(column)):
            raise NosomapError(
                f"The covariate {name} was a number in training, and has text here. Write it in "
                "plain numbers, and leave unknown values empty."
            )
        else:
            found[name] = values
    return found


def _cautions(run: Schema, coding: CovariateCoding, covariates: Columns) -> Iterator[str]:
    if unseen := coding.unseen(covariates):
        yield f"{unseen} covariate values are levels that training lacked, and count as unknown."
    if gaps := sum(int(np.isnan(covariates[name]).sum()) for name in coding.medians):
        yield f"{gaps} covariate values are missing, and were given the training samples' median."
    if (test := run.details["permutation_test"]) and test["p"] > 0.05:
        yield (
            f"In its own run, this model did no better than on shuffled labels (p = "
            f"{test['p']:.2g}). Its scores may be noise."
        )
