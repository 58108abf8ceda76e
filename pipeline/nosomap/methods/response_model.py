"""The response study's whole pipeline, from a matrix to each model's probability."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nosomap.arrays import Array
from nosomap.methods.bayes_net import BayesNetClassifier
from nosomap.methods.classifier_panel import Classifiers, Features, Panel, seeded
from nosomap.methods.covariates import Columns
from nosomap.methods.cross_fitting import cross_fitted, inner_folds
from nosomap.methods.plaid import PlaidBiclustering
from nosomap.methods.preparation import Preparation
from nosomap.methods.vip import VIPSelector
from nosomap.methods.weighted_classifier import FLOATS, BinaryClassifier


class ResponseModel(BinaryClassifier):
    """Preparation, VIP, plaid and PCA, and then any number of classifiers on what they give.

    `classifiers` maps names to (inputs, classifier), and `predict_proba` asks the first. They learn
    from representatives that are cross-fitted in `folds` folds of whole `groups`; 0 turns that off.
    Only they see `sample_weight`, since plaid would take a sample's copies for a bicluster.
    `covariates` maps names to arrays of floats or of text. In a network's required and forbidden
    edges, "*" stands for every representative.

    Fitted: `preparation_`, `selector_`, `plaid_` and `panel_`; `selected_`, the columns of X that
    plaid was given; and the representatives' `names_`.
    """

    def __init__(
        self,
        classifiers: Classifiers | None = None,
        *,
        preparation: Preparation | None = None,
        selector: VIPSelector | None = None,
        plaid: PlaidBiclustering | None = None,
        folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.classifiers = classifiers
        self.preparation = preparation
        self.selector = selector
        self.plaid = plaid
        self.folds = folds
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        covariates: Columns | None = None,
        groups: Array | None = None,
    ) -> Self:
        X = validate_data(self, X, dtype=FLOATS, ensure_all_finite="allow-nan")
        classes, weights = self._labels(X, y, sample_weight)
        self.preparation_ = clone(self.preparation or Preparation())
        genes = self.preparation_.fit_transform(X)
        self.selector_ = clone(self.selector or VIPSelector()).fit(genes, classes)
        self.selected_ = self.preparation_.kept_[self.selector_.support_]
        plaid = self.plaid or PlaidBiclustering(sample_background=False)
        self.plaid_ = seeded(plaid, self.random_state)
        values = self.plaid_.fit_transform(genes[:, self.selector_.support_])
        self.names_ = self.plaid_.get_feature_names_out().tolist()

        folds = inner_folds(classes, np.arange(len(X)) if groups is None else groups, self.folds)
        if len(folds):
            values = cross_fitted(values, genes, classes, folds, self.selector_, self.plaid_)
        self.panel_ = Panel.fit(
            self.classifiers or {"bayes_net": ("table", BayesNetClassifier())},
            self._named(genes, values, covariates),
            self.classes_[classes],
            weights,
            self.random_state,
        )
        return self

    def features(self, X: Any, covariates: Columns | None = None) -> Features:
        """What the classifiers are given for new samples."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite="allow-nan")
        genes = self.preparation_.transform(X)
        values = self.plaid_.transform(genes[:, self.selector_.support_])
        return self._named(genes, values, covariates)

    def _named(self, genes: Array, values: Array, covariates: Columns | None) -> Features:
        return Features(genes, dict(zip(self.names_, values.T, strict=True)), covariates or {})

    def predict_proba(self, X: Any, covariates: Columns | None = None) -> Array:
        features = self.features(X, covariates)
        second, *_ = self.panel_.probabilities(features).values()
        return np.column_stack([1 - second, second])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
