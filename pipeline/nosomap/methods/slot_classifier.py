"""The models of Tseng and Yang (2023), over a patient's first 20 diagnoses."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from nosomap.arrays import Flags, Floats, Ints
from nosomap.methods.code_classifier import CodeClassifier
from nosomap.methods.code_density import CodeDensity
from nosomap.methods.code_lists import CodeLists

SLOTS = 20
DIMENSIONS = 8
BANDWIDTH = 0.2
_MAX_EPOCHS = 100
_PATIENCE = 5

Inputs = Literal["x", "x_pdf", "x+x_pdf"]
INPUTS: tuple[Inputs, ...] = ("x", "x_pdf", "x+x_pdf")


class SlotClassifier(CodeClassifier):
    """A Gini tree, or a network with `hidden` layers, on X, X_pdf or both.

    X holds the vector of the diagnosis in each of 20 slots, and X_pdf its likelihood under a
    KDE of all the training diagnoses, or of those of the `density_of` patients if given.
    """

    def __init__(
        self,
        embedder: Any,
        inputs: Inputs = "x+x_pdf",
        hidden: tuple[int, ...] = (),
        *,
        min_leaf: int = 20,
        density_of: Any = None,
        random_state: Any = None,
    ) -> None:
        self.embedder = embedder
        self.inputs = inputs
        self.hidden = hidden
        self.min_leaf = min_leaf
        self.density_of = density_of
        self.random_state = random_state

    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None:
        self.embedder_ = clone(self.embedder).fit(lists, None)
        if self.inputs != "x":
            source = lists if self.density_of is None else CodeLists.of(self.density_of)
            counts = source.bag.sum(axis=0)[:, None]
            self.density_ = CodeDensity(self.embedder_, source.codes, counts, BANDWIDTH, unit=False)
            self.log_diagnoses_ = np.log1p(counts.sum())
        features = self._features(lists)
        if self.hidden:
            self.model_ = _network(features, is_case, folds == 0, self.hidden, seed)
        else:
            tree = DecisionTreeClassifier(min_samples_leaf=self.min_leaf, random_state=seed)
            features = np.asfortranarray(features)  # A tree reads one column at a time.
            self.model_ = tree.fit(features, is_case)

    def _probability(self, lists: CodeLists) -> Floats:
        return np.asarray(self.model_.predict_proba(self._features(lists))[:, 1], dtype=float)

    def _features(self, lists: CodeLists) -> NDArray[np.float32]:
        """Shape (patients, slots x width), slot by slot. An empty slot holds zeros."""
        columns = [self.embedder_.vectors_of(lists.codes)] if self.inputs != "x_pdf" else []
        if self.inputs != "x":
            # Likelihoods span many orders of magnitude. This is their log, between 0 and 1.
            counted = self.density_.log_counts(lists.codes)
            columns.append(np.logaddexp(0, counted) / self.log_diagnoses_)
        per_code = np.pad(np.hstack(columns), ((0, 1), (0, 0))).astype(np.float32)
        return per_code[_slots(lists)].reshape(len(lists), -1)

    def branches(self, X: Any, y: Any, min_patients: int) -> Iterator[tuple[str, bool, int]]:
        """(code, leads to cases, patients) for the sides of the fitted tree's splits.

        A split reads one slot, and sends more cases to one side and more controls to the other.
        A side is credited to the diagnosis in that slot that brings it the greatest excess of
        its class, if at least `min_patients` of the training patients X have it there and that
        excess is three standard deviations. Otherwise common codes would win every idle split.
        """
        lists, is_case = CodeLists.of(X), np.asarray(y) == self.classes_[1]
        features, slots, tree = self._features(lists), _slots(lists), self.model_.tree_
        visitors = self.model_.decision_path(features).tocsc()
        case_share = tree.value[:, 0, 1]
        for node in np.flatnonzero((tree.feature >= 0) & (tree.n_node_samples > min_patients)):
            slot = tree.feature[node] * SLOTS // features.shape[1]
            for side in (tree.children_left[node], tree.children_right[node]):
                rows = visitors.indices[visitors.indptr[side] : visitors.indptr[side + 1]]
                codes, which, patients = np.unique(
                    slots[rows, slot], return_inverse=True, return_counts=True
                )
                to_cases = bool(case_share[side] > case_share[node])
                excess = np.bincount(which, is_case[rows] - case_share[node]) * (2 * to_cases - 1)
                best = excess.argmax()
                by_chance = np.sqrt(patients[best] * case_share[node] * (1 - case_share[node]))
                stands_out = excess[best] >= 3 * by_chance and patients[best] >= min_patients
                if codes[best] >= 0 and stands_out:
                    yield lists.codes[codes[best]], to_cases, int(patients[best])


def _slots(lists: CodeLists) -> Ints:
    """Shape (patients, slots): the index of each slot's code, or -1."""
    filled = np.arange(SLOTS) < lists.sizes[:, None]
    slots = np.full(filled.shape, -1)
    slots[filled] = lists.entries[(lists.starts[:-1, None] + np.arange(SLOTS))[filled]]
    return slots


def _network(
    X: NDArray[np.float32], is_case: Flags, held: Flags, hidden: tuple[int, ...], seed: int
) -> Any:
    """Train with Adam until the cross entropy of the `held` rows stops falling.

    scikit-learn's own early stopping would part matched sets, and watches accuracy.
    """
    train, labels = X[~held], is_case[~held]
    rng = np.random.RandomState(seed)  # An integer would give every epoch the same shuffle.
    network = MLPClassifier(hidden, batch_size=min(64, len(train)), random_state=rng)
    best, least, waited = network, np.inf, 0
    for _ in range(_MAX_EPOCHS):
        network.partial_fit(train, labels, classes=[False, True])
        truth = network.predict_proba(X[held])[np.arange(held.sum()), is_case[held].astype(int)]
        loss = -np.log(np.maximum(truth, 1e-7)).mean()
        if loss < least:
            best, least, waited = deepcopy(network), loss, 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    return best
