"""What the classifiers over lists of codes have in common."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nosomap.arrays import Array, Flags, Floats, Ints
from nosomap.errors import NosomapError
from nosomap.methods.code_lists import CodeLists

INNER_FOLDS = 5


class CodeClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Two classes, from one list of codes per patient. The greater label is the case."""

    random_state: Any

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Patients of one group, such as a matched set, stay together in every inner fold."""
        lists = CodeLists.of(X)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        if len(labels) != len(lists):
            raise NosomapError(f"X has {len(lists)} patients, and y has {len(labels)} labels.")
        if len(self.classes_) != 2 or np.bincount(labels).min() < INNER_FOLDS:
            raise NosomapError(f"y needs two classes, each of at least {INNER_FOLDS} patients.")
        is_case = labels == 1
        rng = check_random_state(self.random_state)
        folds = _inner_folds(is_case, np.arange(len(lists)) if groups is None else groups, rng)
        self._fit(lists, is_case, folds, rng.randint(2**31))
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        probability = self._probability(CodeLists.of(X))
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    @abstractmethod
    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None: ...

    @abstractmethod
    def _probability(self, lists: CodeLists) -> Floats: ...


def _inner_folds(is_case: Flags, groups: Any, rng: np.random.RandomState) -> Ints:
    """Deal shuffled groups to the folds in turn, those with cases first, so each gets some."""
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    order = np.lexsort([rng.permutation(len(names)), np.bincount(group_of_row, is_case) == 0])
    return np.argsort(order)[group_of_row] % INNER_FOLDS
