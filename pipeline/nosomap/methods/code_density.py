"""Kernel densities of diagnoses in an embedding, with each distinct code scored once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nosomap.arrays import Floats
from nosomap.compute.devices import on_device, to_host
from nosomap.methods.code_lists import rows_in
from nosomap.methods.kernel_sums import log_kernel_sums

_PRIOR_PATIENTS = 1.0


class CodeDensity:
    """Exponential-kernel densities, one per column of `counts`: the patients with each code.

    They are in units of diagnoses: one on the very spot counts as 1, and others as less.
    """

    def __init__(
        self, embedder: Any, codes: Sequence[str], counts: Floats, bandwidth: float, *, unit: bool
    ) -> None:
        self._embedder, self._bandwidth, self._unit = embedder, bandwidth, unit
        self._codes = np.array(codes, dtype=str)
        # Codes that have no vector all lie at the origin, and are one point.
        vectors = embedder.vectors_of(codes, unit=unit)
        self._points, point_of_code = np.unique(vectors, axis=0, return_inverse=True)
        self._weights = np.zeros((len(self._points), counts.shape[1]))
        np.add.at(self._weights, point_of_code, counts)
        self._at_own_codes = self._score(self._points)[point_of_code]

    def log_counts(self, codes: Sequence[str]) -> Floats:
        """Shape (codes, densities)."""
        rows = rows_in(self._codes, codes)
        new = [codes[at] for at in np.flatnonzero(rows < 0).tolist()]
        found = np.empty((len(codes), self._weights.shape[1]))
        found[rows >= 0] = self._at_own_codes[rows[rows >= 0]]
        found[rows < 0] = self._score(self._embedder.vectors_of(new, unit=self._unit))
        return found

    def log_ratios(self, codes: Sequence[str]) -> Floats:
        """log density of cases - log density of controls, drawn to 0 where both are thin.

        The columns of `counts` are pairs, controls first. The result has one column per pair.
        """
        totals = self._weights.sum(axis=0).reshape(-1, 2) + 1
        log_shares = np.log(totals / totals.sum(axis=1, keepdims=True)).ravel()
        smoothed = np.logaddexp(self.log_counts(codes) - log_shares, np.log(_PRIOR_PATIENTS))
        return np.asarray(smoothed[:, 1::2] - smoothed[:, ::2])

    def _score(self, at: Floats) -> Floats:
        settings: dict[str, Any] = {"kernel": "exponential", "bandwidth": self._bandwidth}
        return to_host(
            log_kernel_sums(on_device(at), on_device(self._points), self._weights, **settings)
        )
