"""Prepares an omics matrix for modelling, from what the training samples show."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nosomap.arrays import Array, Codes, Flags, Rows, Values
from nosomap.errors import NosomapError
from nosomap.methods.units import Kind, Log, Units, kind_of, stays_as_given, survey

Fill = Literal["mean", "median"]


def usable(block: Values, max_missing: float) -> Flags:
    """Which rows of features x samples vary, and are measured in enough of the samples."""
    varies = np.fmax.reduce(block, axis=1) > np.fmin.reduce(block, axis=1)
    return np.asarray(varies & (np.isnan(block).mean(axis=1) <= max_missing))


def fill_values(block: Values, fill: Fill) -> Values:
    """For each row of features x samples, what takes the place of a missing value."""
    plain, careful = (np.mean, np.nanmean) if fill == "mean" else (np.median, np.nanmedian)
    centres: Values = plain(block, axis=1)
    gaps = np.isnan(centres)
    centres[gaps] = careful(block[gaps], axis=1)
    return centres


def filled(block: Values, centres: Values) -> Values:
    gaps = np.isnan(block)
    return np.where(gaps, centres[:, None], block) if gaps.any() else block


def one_probe_per_gene(genes: Codes, means: Values) -> Rows:
    """The positions of each gene's probe of highest mean. A gene below 0 stands for none."""
    order = np.lexsort((-means, genes))
    first = np.diff(genes[order], prepend=-1) != 0
    return np.sort(order[first & (genes[order] >= 0)])


class Preparation(TransformerMixin, BaseEstimator):
    """Log transform, missing values, probes to genes and scaling. X is samples x features.

    `log="auto"` logs intensities and counts, and leaves other values. Features that are constant,
    or missing in more than `max_missing` of the training samples, are dropped. `genes` numbers
    each feature's gene, with -1 for none: each gene then keeps its probe of highest mean.

    Fitted: `kind_`; `kept_`, the positions of the features that remain; and their `fill_`,
    `centre_` and `scale_`.
    """

    def __init__(
        self,
        *,
        log: Log = "auto",
        missing: Fill = "mean",
        max_missing: float = 0.2,
        scale: bool = True,
        genes: Sequence[int] | Codes | None = None,
    ) -> None:
        self.log = log
        self.missing = missing
        self.max_missing = max_missing
        self.scale = scale
        self.genes = genes

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Values:
        block = self._validated(X, reset=True)
        self.kind_: Kind = "as_given"
        if not stays_as_given(block, self.log):
            self.kind_ = kind_of(surveyed := survey(block), self.log)
            block = Units.of(surveyed, self.kind_).apply(block)
        self.kept_ = np.flatnonzero(usable(block, self.max_missing))
        if self.genes is not None:
            means = fill_values(block[self.kept_], "mean")
            self.kept_ = self.kept_[one_probe_per_gene(np.asarray(self.genes)[self.kept_], means)]
        if not len(self.kept_):
            raise NosomapError(
                f"No feature is left: each is constant over the {block.shape[1]} sample(s), or is "
                f"missing in more than {self.max_missing:.0%} of them. Check the matrix, or raise "
                "max_missing."
            )
        block = block[self.kept_]
        self.fill_ = fill_values(block, self.missing)
        block = filled(block, self.fill_)
        self.centre_, self.scale_ = np.zeros_like(self.fill_), np.ones_like(self.fill_)
        if self.scale:
            self.centre_ = block.mean(axis=1)
            block -= self.centre_[:, None]
            self.scale_ = np.sqrt(np.einsum("fs,fs->f", block, block) / block.shape[1])
            block /= self.scale_[:, None]
        return block.T

    def transform(self, X: Any) -> Values:
        check_is_fitted(self)
        block = filled(self._logged(self._validated(X, reset=False))[self.kept_], self.fill_)
        block -= self.centre_[:, None]
        block /= self.scale_[:, None]
        return block.T

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.asarray(
            OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.kept_]
        )

    def _validated(self, X: Any, *, reset: bool) -> Values:
        floats = [np.float64, np.float32]
        X = validate_data(self, X, reset=reset, dtype=floats, ensure_all_finite="allow-nan")
        return np.asarray(X).T

    def _logged(self, block: Values) -> Values:
        if self.kind_ == "as_given":
            return block
        return Units.of(survey(block), self.kind_).apply(block)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
