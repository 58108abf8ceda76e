"""The simple models that any other has to beat."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from nosomap.arrays import Flags, Floats, Ints
from nosomap.methods.code_classifier import INNER_FOLDS, CodeClassifier
from nosomap.methods.code_lists import CodeLists

_STRENGTHS = (1e-4, 3e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_ENOUGH_HELD_OUT = 3_000
_MOST_STEPS = 5_000
_USUAL_STRENGTH = 200  # times the patients


def tuned_logistic(X: sparse.csr_array, is_case: Flags, folds: Ints) -> LogisticRegression:
    """Ridge logistic regression, with the penalty of least log loss over the inner folds."""
    used = min(INNER_FOLDS, -(-_ENOUGH_HELD_OUT * INNER_FOLDS // len(is_case)))

    models = [LogisticRegression(max_iter=_MOST_STEPS, warm_start=True) for _ in range(used)]

    def loss(strength: float) -> float:
        held_out = np.empty(len(is_case))
        for fold, model in enumerate(models):
            # Weights of 0 leave a fold out, and spare a copy of X.
            model.set_params(C=strength).fit(X, is_case, sample_weight=folds != fold)
            held_out[folds == fold] = model.predict_proba(X)[folds == fold, 1]
        return float(log_loss(is_case[folds < used], held_out[folds < used]))

    # The loss has one minimum along the grid, so walk downhill from where it usually is.
    at = int(np.abs(np.log(np.array(_STRENGTHS) * len(is_case) / _USUAL_STRENGTH)).argmin())
    losses = {at: loss(_STRENGTHS[at])}
    for step in (-1, 1):
        while 0 <= (next_at := at + step) < len(_STRENGTHS) and next_at not in losses:
            losses[next_at] = loss(_STRENGTHS[next_at])
            if losses[next_at] >= losses[at]:
                break
            at = next_at
    return models[0].set_params(C=_STRENGTHS[at], tol=1e-6).fit(X, is_case)


class BagOfCodesClassifier(CodeClassifier):
    """Logistic regression on which codes a patient has, and how many."""

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None:
        self.codes_ = np.array(lists.codes, dtype=str)
        self.model_ = tuned_logistic(self._features(lists), is_case, folds)

    def _probability(self, lists: CodeLists) -> Floats:
        return np.asarray(self.model_.predict_proba(self._features(lists))[:, 1])

    def _features(self, lists: CodeLists) -> sparse.csr_array:
        bag = lists.bag_over(self.codes_, [[code] for code in lists.codes])
        return sparse.hstack([bag, lists.sizes[:, None] / 5], format="csr")


class CountClassifier(CodeClassifier):
    """A tree on the number of codes alone. It finds any hole that hiding has left."""

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None:
        tree = DecisionTreeClassifier(min_samples_leaf=20, random_state=seed)
        self.model_ = tree.fit(lists.sizes[:, None], is_case)

    def _probability(self, lists: CodeLists) -> Floats:
        return np.asarray(self.model_.predict_proba(lists.sizes[:, None])[:, 1])
