"""Fits the headline model to all samples, for new ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nosomap.arrays import Floats, Rows, Values
from nosomap.methods.covariates import Columns
from nosomap.methods.preparation import fill_values, filled
from nosomap.methods.response_model import ResponseModel
from nosomap.studies.omics.reference import Reference
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.stored_model import save_model


@dataclass(frozen=True)
class FittedResponse:
    """`columns` are those of the pipeline's X that it reads. `is_case` has every label."""

    reference: Reference
    pipeline: ResponseModel
    columns: Rows
    is_case: dict[str, bool]

    def probability(self, values: Values, covariates: Columns) -> Floats:
        """Of the positive class, for features x samples."""
        X = np.full((values.shape[1], self.pipeline.n_features_in_), np.nan, np.float32)
        X[:, self.columns] = values.T
        return self.pipeline.predict_proba(X, covariates)[:, 1]


def fit_final(
    out: Path, matrix: Matrix, design: Design, recipe: Recipe, labels: NDArray[np.str_]
) -> None:
    X, headline = matrix.whole(), recipe.models[:1]
    ((inputs, _),) = recipe.classifiers(headline).values()
    covariates = {} if inputs in ("genes", "none") else design.covariates
    pipeline = recipe.pipeline(headline, recipe.job.seed)
    pipeline.fit(X, design.is_case, covariates=covariates, groups=design.groups)
    if inputs == "genes":
        columns = pipeline.preparation_.kept_
    else:
        columns = pipeline.selected_[pipeline.plaid_.components_.any(axis=0)]
    values = X.T[columns]
    values = filled(values, fill_values(values, "mean"))
    reference = Reference.of(matrix, columns, values.mean(axis=1), values.std(axis=1))
    is_case = dict(zip(labels.tolist(), design.is_case.tolist(), strict=True))
    save_model(out, FittedResponse(reference, pipeline, columns, is_case))
