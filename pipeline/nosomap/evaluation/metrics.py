"""Metrics of one test set, each with its sampling variance."""

from dataclasses import dataclass

import numpy as np

from nosomap.arrays import Codes, Flags, Floats
from nosomap.evaluation.delong import delong

_RESAMPLES = 200


@dataclass(frozen=True)
class Measured:
    """`size` is the number of rows behind the value, for when they all agree."""

    value: float
    variance: float
    size: float


def resample_groups(groups: Codes, seed: int) -> Floats:
    """Row weights of shape (1 + _RESAMPLES, rows): all ones, then bootstraps of whole groups."""
    names, group_of_row = np.unique(groups, return_inverse=True)
    even = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(seed).multinomial(len(names), even, _RESAMPLES)
    return np.vstack([np.ones(len(names)), draws])[:, group_of_row]


def measure(
    is_case: Flags,
    probability: Floats,
    weights: Floats,
    threshold: float,
    prevalence: float | None,
) -> dict[str, Measured]:
    """Every metric. AUC's variance is DeLong's; the others come from the rows of `weights`.

    A row is called a case when its probability is above `threshold`. The `population` metrics
    are those that the same TPR and TNR would give at `prevalence`, if there is one.
    """
    called = probability > threshold
    cells = [called & is_case, called & ~is_case, ~called & ~is_case, ~called & is_case]
    tp, fp, tn, fn, squares = (weights @ np.column_stack([*cells, (probability - is_case) ** 2])).T
    total = tp + fp + tn + fn
    with np.errstate(invalid="ignore", divide="ignore"):
        tpr, tnr = tp / (tp + fn), tn / (tn + fp)
        each = {
            "average_precision": (_average_precision(is_case, probability, weights), tp + fn),
            "brier": (squares / total, total),
            "accuracy": ((tp + tn) / total, total),
            "tpr": (tpr, tp + fn),
            "tnr": (tnr, tn + fp),
            "ppv": (tp / (tp + fp), tp + fp),
            "npv": (tn / (tn + fn), tn + fn),
        }
        if prevalence is not None:
            # Without a single false call, Bayes' rule would promise a perfect value at any
            # prevalence. Half a patient in each empty cell keeps it to what the sample can show.
            fpr, fnr = np.maximum(fp, 0.5) / (tn + fp), np.maximum(fn, 0.5) / (tp + fn)
            found, cleared = tpr * prevalence, tnr * (1 - prevalence)
            each["ppv_population"] = found / (found + fpr * (1 - prevalence)), tp + fp
            each["npv_population"] = cleared / (cleared + fnr * prevalence), tn + fn
    auc, covariance = delong(is_case, probability)
    measured = {"auc": Measured(auc[0], covariance[0, 0], min(is_case.sum(), (~is_case).sum()))}
    return measured | {name: resampled(values, sizes[0]) for name, (values, sizes) in each.items()}


def measure_balanced(is_case: Flags, called: Flags, weights: Floats) -> dict[str, Measured]:
    """Balanced accuracy and F1, for samples whose share of cases no design has fixed."""
    hits, cases, calls = (weights @ cells for cells in (called & is_case, is_case, called))
    with np.errstate(invalid="ignore", divide="ignore"):
        balanced = (hits / cases + 1 - (calls - hits) / (weights.sum(axis=1) - cases)) / 2
        f1 = 2 * hits / (cases + calls)
    size = len(is_case)
    return {"balanced_accuracy": resampled(balanced, size), "f1": resampled(f1, size)}


def values_only(is_case: Flags, probability: Floats, threshold: float) -> dict[str, float]:
    """`measure` and `measure_balanced`, without their variances."""
    once = np.ones((1, len(is_case)))
    measured = measure(is_case, probability, once, threshold, None)
    measured |= measure_balanced(is_case, probability > threshold, once)
    return {name: float(each.value) for name, each in measured.items()}


def resampled(values: Floats, size: float) -> Measured:
    """From a metric's value under each row of the weights that `resample_groups` gives."""
    defined = values[1:][~np.isnan(values[1:])]
    variance = float(defined.var(ddof=1)) if len(defined) > 1 else np.nan
    return Measured(values[0] if size else np.nan, variance, size)


def _counts_above(is_case: Flags, score: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Cases, and all rows, at or above each distinct score from the highest down."""
    order = np.argsort(-score, kind="stable")
    last_of_tie = np.append(np.diff(score[order]) != 0, True)
    ordered = weights[..., order]
    cases = (ordered * is_case[order]).cumsum(axis=-1)
    return cases[..., last_of_tie], ordered.cumsum(axis=-1)[..., last_of_tie]


def _average_precision(is_case: Flags, score: Floats, weights: Floats) -> Floats:
    cases, rows = _counts_above(is_case, score, weights)
    gained = np.diff(cases, axis=-1, prepend=0)
    return np.asarray((gained * cases / np.maximum(rows, 1)).sum(axis=-1) / cases[..., -1])


def curves(is_case: Flags, score: Floats, grid: Floats) -> dict[str, Floats]:
    """TPR at each false-positive rate of `grid`, and precision at each recall of it."""
    cases, rows = _counts_above(is_case, score, np.ones(len(score)))
    recall, fpr = cases / cases[-1], (rows - cases) / (rows - cases)[-1]
    return {
        "roc": np.interp(grid, np.append(0, fpr), np.append(0, recall)),
        "precision_recall": (cases / rows)[np.searchsorted(recall, grid - 1e-12)],
    }
