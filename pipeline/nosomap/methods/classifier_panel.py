"""Classifiers side by side, each on the inputs that it asks for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from nosomap.arrays import Array
from nosomap.methods.bayes_net import BayesNetClassifier, Edges
from nosomap.methods.covariates import Columns, CovariateCoding

# "table" has the representatives and covariates by name, with text as text, and
# "representatives" has the same as standardised numbers.
Inputs = Literal["table", "representatives", "genes", "covariates", "none"]
Classifiers = Mapping[str, tuple[Inputs, Any]]

EVERY = "*"


@dataclass(frozen=True)
class Features:
    """Some samples' prepared genes, their representatives by name, and their covariates."""

    genes: Array
    representatives: Columns
    covariates: Columns

    def take(self, rows: Array) -> "Features":
        return Features(
            self.genes[rows], rows_of(self.representatives, rows), rows_of(self.covariates, rows)
        )


def rows_of(columns: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def seeded(template: Any, seed: int) -> Any:
    estimator = clone(template)
    if hasattr(estimator, "random_state"):
        estimator.random_state = seed
    return estimator


@dataclass(frozen=True)
class Panel:
    """Fitted `classifiers`, and how the training samples' inputs were coded and scaled."""

    classifiers: dict[str, tuple[Inputs, Any]]
    coding: CovariateCoding
    centre: Array
    scale: Array

    @classmethod
    def fit(
        cls, templates: Classifiers, train: Features, y: Array, weights: Array, seed: int
    ) -> Self:
        coding = CovariateCoding.of(train.covariates)
        numbers = _numbers(train, coding)
        scale = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
        panel = cls({}, coding, numbers.mean(axis=0), scale)
        inputs = panel._inputs(train)
        for name, (kind, template) in templates.items():
            classifier = seeded(template, seed)
            if isinstance(classifier, BayesNetClassifier):
                classifier.required = _spelled_out(classifier.required, train.representatives)
                classifier.forbidden = _spelled_out(classifier.forbidden, train.representatives)
            classifier.fit(inputs[kind], y, sample_weight=weights)
            panel.classifiers[name] = kind, classifier
        return panel

    def probabilities(self, features: Features) -> dict[str, Array]:
        """Each classifier's probability of the second class."""
        inputs = self._inputs(features)
        return {
            name: classifier.predict_proba(inputs[kind])[:, 1]
            for name, (kind, classifier) in self.classifiers.items()
        }

    def _inputs(self, features: Features) -> dict[Inputs, Any]:
        # An unseen level counts as the training samples' mix of levels.
        numbers = np.nan_to_num((_numbers(features, self.coding) - self.centre) / self.scale)
        named = {**features.representatives, **self.coding.filled(features.covariates)}
        return {
            "table": pl.DataFrame(named),
            "representatives": numbers,
            "genes": features.genes,
            "covariates": numbers[:, len(features.representatives) :],
            "none": np.zeros((len(numbers), 1)),
        }


def _numbers(features: Features, coding: CovariateCoding) -> Array:
    return np.column_stack(
        [*features.representatives.values(), *coding.numeric(features.covariates)]
    )


def _spelled_out(edges: Edges, representatives: Collection[str]) -> Edges:
    """Biclusters differ from fit to fit, so an edge can only name all of them."""
    return [
        pair
        for edge in edges
        for pair in product(*(representatives if end == EVERY else [end] for end in edge))
        if pair[0] != pair[1]
    ]
