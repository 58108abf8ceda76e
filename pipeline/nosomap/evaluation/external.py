"""Metrics of a fixed model on new data. No split is involved, so the intervals are plain ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nosomap.evaluation.calibration import calibration
from nosomap.evaluation.class_metrics import LARGEST, class_metrics
from nosomap.evaluation.delong import Floats
from nosomap.evaluation.intervals import proportion, unbounded
from nosomap.evaluation.metrics import Measured, measure, resample_groups

FEWEST_PER_CLASS = 2
_COLUMNS = dict.fromkeys(("metric", "class"), pl.String) | dict.fromkeys(
    ("value", "low", "high"), pl.Float64
)
_OF_EACH_CLASS = ("auc", "brier")

Row = tuple[str, str | None, float | None, float | None, float | None]


def validate_two_classes(
    is_case: NDArray[np.bool_],
    probability: Floats,
    groups: NDArray[np.integer],
    threshold: float,
    prevalence: float | None,
    seed: int,
) -> pl.DataFrame:
    """One row per metric, with a 95% interval. Resampling keeps `groups` whole."""
    weights = resample_groups(groups, seed)
    measured = measure(is_case, probability, weights, threshold, prevalence)
    called = probability > threshold
    hits, cases, calls = (weights @ cells for cells in (called & is_case, is_case, called))
    everyone = weights.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        balanced = (hits / cases + 1 - (calls - hits) / (everyone - cases)) / 2
        measured["balanced_accuracy"] = _resampled(balanced, len(is_case))
        measured["f1"] = _resampled(2 * hits / (cases + calls), len(is_case))
    rows = [*_shares(measured), *_calibration(is_case, probability)]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def validate_classes(
    names: Sequence[str],
    true: NDArray[Any],
    called: NDArray[Any],
    probabilities: Floats,
    groups: NDArray[np.integer],
    seed: int,
) -> pl.DataFrame:
    """The metrics of the calls, and then of each class's probability against the rest."""
    weights = resample_groups(groups, seed)
    values = class_metrics(true, called, weights)
    rows = list(_shares({name: _resampled(each, len(true)) for name, each in values.items()}))
    for number, name in enumerate(names):
        is_member, probability = true == number, probabilities[:, number]
        if min(is_member.sum(), (~is_member).sum()) >= FEWEST_PER_CLASS:
            measured = measure(is_member, probability, weights, 0.5, None)
            rows += _shares({metric: measured[metric] for metric in _OF_EACH_CLASS}, name)
            rows += _calibration(is_member, probability, name)
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _resampled(values: Floats, size: int) -> Measured:
    return Measured(values[0], float(np.nanvar(values[1:], ddof=1)), size)


def _shares(measured: Mapping[str, Measured], name: str | None = None) -> Iterator[Row]:
    for metric, each in measured.items():
        top = LARGEST.get(metric, 1)
        found = proportion(
            [replace(each, value=each.value / top, variance=each.variance / top**2)], 0
        )
        value, low, high = (v and v * top for v in (found.value, found.low, found.high))
        yield metric, name, value, low, high


def _calibration(
    is_case: NDArray[np.bool_], probability: Floats, name: str | None = None
) -> Iterator[Row]:
    for metric, each in calibration(is_case, probability).items():
        found = unbounded([each], 0)
        yield metric, name, found.value, found.low, found.high
