"""One replicate's samples, and the pipeline fitted to them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sklearn

from nosomap.arrays import Array, Floats, Rows
from nosomap.evaluation.bootstrap import copies
from nosomap.evaluation.splits import stratified_holdout
from nosomap.methods.classifier_panel import Features, rows_of
from nosomap.methods.response_model import ResponseModel
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.job import ResponseJob
from nosomap.studies.response.recipe import Recipe


@dataclass(frozen=True)
class Split:
    """Rows to test, and rows to train on with how often each was drawn."""

    test: Rows
    train: Rows
    weights: Floats
    seed: int

    @classmethod
    def of(cls, design: Design, job: ResponseJob, repeat: int) -> Self:
        fraction, is_case, groups = job.evaluation.test_fraction, design.is_case, design.groups
        is_test = stratified_holdout(is_case, groups, fraction, job.seed, repeat)
        rng = np.random.default_rng([job.seed, repeat, 1])
        weights = (~is_test).astype(float)
        if job.evaluation.resampling == "bootstrap":
            weights[~is_test] = copies(is_case[~is_test], groups[~is_test], rng)
        train = np.flatnonzero(weights)
        return cls(np.flatnonzero(is_test), train, weights[train], int(rng.integers(2**31)))


def by_sample(matrix: Matrix) -> Array:
    """Samples x features, laid out so that taking a replicate's rows is a plain copy."""
    return np.ascontiguousarray(matrix.whole())


def checked_already() -> AbstractContextManager[Any]:
    """The survey has refused infinite values, so estimators need not look again."""
    return sklearn.config_context(assume_finite=True, skip_parameter_validation=True)  # type: ignore[no-any-return]


def refit(
    X: Array, design: Design, recipe: Recipe, models: list[str], split: Split
) -> tuple[ResponseModel, Features]:
    """Every step fitted to the training rows, and what it makes of the test rows."""
    train, test = split.train, split.test
    model = recipe.pipeline(models, split.seed).fit(
        X[train],
        design.is_case[train],
        split.weights,
        rows_of(design.covariates, train),
        design.groups[train],
    )
    return model, model.features(X[test], rows_of(design.covariates, test))
