"""Metrics of a fixed model on new data. No split is involved, so the intervals are plain ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from nosomap.arrays import Array, Codes, Flags, Floats
from nosomap.evaluation.calibration import calibration
from nosomap.evaluation.class_metrics import LARGEST, class_metrics
from nosomap.evaluation.intervals import proportion, unbounded
from nosomap.evaluation.metrics import (
    Measured,
    measure,
    measure_balanced,
    resample_groups,
    resampled,
)

FEWEST_PER_CLASS = 2
_COLUMNS = dict.fromkeys(("metric", "class"), pl.String) | dict.fromkeys(
    ("value", "low", "high"), pl.Float64
)
_OF_EACH_CLASS = ("auc", "brier")

Row = tuple[str, str | None, float | None, float | None, float | None]


def validate_two_classes(
    is_case: Flags,
    probability: Floats,
    groups: Codes,
    threshold: float,
    prevalence: float | None,
    seed: int,
) -> pl.DataFrame:
    """One row per metric, with a 95% interval. Resampling keeps `groups` whole."""
    weights = resample_groups(groups, seed)
    measured = measure(is_case, probability, weights, threshold, prevalence)
    measured |= measure_balanced(is_case, probability > threshold, weights)
    rows = [*_shares(measured), *_calibration(is_case, probability)]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def validate_classes(
    names: Sequence[str],
    true: Array,
    called: Array,
    probabilities: Floats,
    groups: Codes,
    seed: int,
) -> pl.DataFrame:
    """The metrics of the calls, and then of each class's probability against the rest."""
    weights = resample_groups(groups, seed)
    values = class_metrics(true, called, weights)
    rows = list(_shares({name: resampled(each, len(true)) for name, each in values.items()}))
    for number, name in enumerate(names):
        is_member, probability = true == number, probabilities[:, number]
        if min(is_member.sum(), (~is_member).sum()) >= FEWEST_PER_CLASS:
            measured = measure(is_member, probability, weights, 0.5, None)
            rows += _shares({metric: measured[metric] for metric in _OF_EACH_CLASS}, name)
            rows += _calibration(is_member, probability, name)
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _shares(measured: Mapping[str, Measured], name: str | None = None) -> Iterator[Row]:
    for metric, each in measured.items():
        top = LARGEST.get(metric, 1)
        found = proportion(
            [replace(each, value=each.value / top, variance=each.variance / top**2)], 0
        )
        value, low, high = (v and v * top for v in (found.value, found.low, found.high))
        yield metric, name, value, low, high


def _calibration(is_case: Flags, probability: Floats, name: str | None = None) -> Iterator[Row]:
    for metric, each in calibration(is_case, probability).items():
        found = unbounded([each], 0)
        yield metric, name, found.value, found.low, found.high
