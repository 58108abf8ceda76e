"""AUC and its covariance by DeLong, DeLong and Clarke-Pearson (1988)."""

import numpy as np

from nosomap.arrays import Flags, Floats


def delong(is_case: Flags, *scores: Floats) -> tuple[Floats, Floats]:
    """The AUC of each score on the same rows, and the covariance matrix of those AUCs."""
    of_cases = np.array([_share_below(score[~is_case], score[is_case]) for score in scores])
    of_controls = np.array([_share_below(score[is_case], score[~is_case]) for score in scores])
    covariance = np.cov(of_cases) / is_case.sum() + np.cov(of_controls) / (~is_case).sum()
    return of_cases.mean(axis=1), np.atleast_2d(covariance)


def auc(is_case: Flags, score: Floats) -> float:
    return float(_share_below(score[~is_case], score[is_case]).mean())


def _share_below(others: Floats, values: Floats) -> Floats:
    """For each value, the share of `others` below it, with ties counted as half."""
    ordered = np.sort(others)
    twice = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return twice / (2 * len(others))
