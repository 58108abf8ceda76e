"""The default model of the diagnosis study."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

from nosomap.arrays import Array, Flags, Floats, Ints
from nosomap.methods.baselines import tuned_logistic
from nosomap.methods.code_classifier import INNER_FOLDS, CodeClassifier
from nosomap.methods.code_density import CodeDensity
from nosomap.methods.code_lists import CodeLists
from nosomap.methods.embedding import CodeEmbedder

# Between unit vectors: one that keeps each code apart, and one that shares among neighbours.
BANDWIDTHS = (0.05, 0.15)
_COMMON_PATIENTS = 30
_MAX_COMMON = 400
_LINEAR_SHARE = 0.3
_ROWS = 10_000
_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 15,
    "min_data_in_leaf": 20,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "lambda_l2": 10,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


class DiagnosisClassifier(CodeClassifier):
    """Boosted trees and a logistic regression over one list of codes per patient, averaged.

    The trees see the pooled embeddings; the sum, maximum and minimum over a patient's codes of
    the KDE log ratio of cases to controls; and the commonest codes and ICD categories. The
    ratios of training patients are cross-fitted, so that none sees its own label.

    `embedder` is fitted on X. To use one trained on other patients, wrap it in scikit-learn's
    `FrozenEstimator`. Write a code as "9:4019" where ICD versions mix.
    """

    def __init__(self, embedder: Any = None, *, random_state: Any = None) -> None:
        self.embedder = embedder
        self.random_state = random_state

    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None:
        embedder = CodeEmbedder(random_state=seed) if self.embedder is None else self.embedder
        self.embedder_ = clone(embedder).fit(lists, None)
        self.terms_ = np.array(sorted({t for code in lists.codes for t in _lineage(code)}), str)
        patients = _terms(lists, self.terms_).sum(axis=0)
        commonest = np.argsort(-patients, kind="stable")[:_MAX_COMMON]
        self.common_ = self.terms_[commonest[patients[commonest] >= _COMMON_PATIENTS]]

        # A pair of densities without each fold, and a last pair with all of them.
        outside = [folds != fold for fold in range(INNER_FOLDS + 1)]
        arms = np.column_stack([rows & arm for rows in outside for arm in (~is_case, is_case)])
        counts = lists.bag.T @ arms.astype(float)
        self.densities_ = [
            CodeDensity(self.embedder_, lists.codes, counts, bandwidth, unit=True)
            for bandwidth in BANDWIDTHS
        ]
        pooled = self.embedder_.transform(lists)
        # Fewer trees for fewer cases: with a fixed number, a small cohort would be overfitted.
        trees = int(np.clip(5 * np.sqrt(is_case.sum()), 40, 500))
        data = lightgbm.Dataset(self._for_trees(lists, pooled, folds), is_case.astype(float))
        self.trees_ = lightgbm.train({**_BOOSTING, "seed": seed}, data, trees)
        del data  # One wide matrix at a time
        self.linear_ = tuned_logistic(self._for_linear(lists, pooled), is_case, folds)

    def _probability(self, lists: CodeLists) -> Floats:
        in_no_fold = np.full(len(lists), INNER_FOLDS)
        pooled = self.embedder_.transform(lists)
        for_trees = self._for_trees(lists, pooled, in_no_fold)
        trees = np.asarray(self.trees_.predict(for_trees, raw_score=True, num_threads=1))
        linear = self.linear_.decision_function(self._for_linear(lists, pooled))
        return np.asarray(expit((1 - _LINEAR_SHARE) * trees + _LINEAR_SHARE * linear))

    def _for_trees(self, lists: CodeLists, pooled: Floats, folds: Ints) -> sparse.csr_matrix:
        at = lists.entries, np.repeat(folds, lists.sizes)
        each = np.column_stack([density.log_ratios(lists.codes)[at] for density in self.densities_])
        ratios = np.hstack([lists.pool(how, each) for how in (np.add, np.maximum, np.minimum)])
        del at, each
        blocks = pooled, ratios, lists.sizes[:, None], _terms(lists, self.common_)
        return sparse.csr_matrix(_side_by_side(blocks, np.float32))

    def _for_linear(self, lists: CodeLists, pooled: Floats) -> sparse.csr_array:
        sizes = lists.sizes[:, None]
        sums = pooled[:, : pooled.shape[1] // 2] * np.sqrt(sizes)
        return _side_by_side((_terms(lists, self.terms_), sums, np.log1p(sizes)), np.float64)


def _side_by_side(blocks: Sequence[Any], dtype: type) -> sparse.csr_array:
    """Some rows at a time, since making a dense block sparse takes several times its memory."""
    rows, columns = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    sizes = sum(np.diff(b.indptr) if sparse.issparse(b) else (b != 0).sum(axis=1) for b in blocks)
    starts = np.append(0, np.cumsum(sizes))
    index = sparse.get_index_dtype(maxval=max(starts[-1], columns))
    values: Array = np.empty(starts[-1], dtype)
    places = np.empty(starts[-1], index)
    for at in range(0, rows, _ROWS):
        piece = sparse.hstack([sparse.csr_array(block[at : at + _ROWS]) for block in blocks], "csr")
        here = slice(starts[at], starts[at] + piece.nnz)
        values[here], places[here] = piece.data, piece.indices
    return sparse.csr_array((values, places, starts.astype(index)), shape=(rows, columns))


def _terms(lists: CodeLists, columns: Array) -> sparse.csr_array:
    return lists.bag_over(columns, [_lineage(code) for code in lists.codes])


def _lineage(code: str) -> list[str]:
    """A code and its ancestors in the ICD tree: '9:41401' gives 41, 414, 4140 and itself."""
    start = code.find(":") + 1
    return [code, *(f"{code[: start + n]}*{n}" for n in (2, 3, 4))]
