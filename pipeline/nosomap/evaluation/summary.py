"""The tables that sum up repeated splits, for any study with two classes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import polars as pl

from nosomap.arrays import Array
from nosomap.evaluation.delong import delong
from nosomap.evaluation.intervals import Estimate, difference, proportion, spread, unbounded
from nosomap.evaluation.metrics import Measured, curves

KEY = ("protocol", "variant", "features", "model")
_ESTIMATE = dict.fromkeys(("value", "sd", "low", "high"), pl.Float64)
_GRID = np.linspace(0, 1, 101)


def groups(frame: pl.DataFrame, *by: str) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    for key, group in frame.group_by(by, maintain_order=True):
        yield dict(zip(by, key, strict=True)), group


def by_split(
    predictions: pl.DataFrame, measure: Callable[..., Mapping[str, Measured]], *columns: str
) -> pl.DataFrame:
    """What `measure` makes of `columns` in each repeat of each model and subgroup."""
    rows = [
        (*key.values(), metric, each.value, each.variance, each.size)
        for key, group in groups(predictions, *KEY, "subgroup")
        for split in splits(group, *columns)
        for metric, each in measure(*split).items()
    ]
    labels = dict.fromkeys((*KEY, "subgroup", "metric"), pl.String)
    numbers = dict.fromkeys(("value", "variance", "size"), pl.Float64)
    return pl.DataFrame(rows, labels | numbers, orient="row")


def metrics(repeats: pl.DataFrame, test_fraction: float) -> pl.DataFrame:
    """One row per model and metric, from each repeat's value, variance and size."""

    def estimate(group: pl.DataFrame) -> Estimate:
        measured = [Measured(*row) for row in group.select("value", "variance", "size").to_numpy()]
        is_share = not group["metric"][0].startswith("calibration")
        return (proportion if is_share else unbounded)(measured, test_fraction)

    return _metrics(repeats, estimate)


def spreads(repeats: pl.DataFrame) -> pl.DataFrame:
    """The same table from each repeat's value alone: `low` and `high` are their spread."""
    return _metrics(repeats, lambda group: spread(group["value"].to_numpy()))


def _metrics(repeats: pl.DataFrame, estimate: Callable[[pl.DataFrame], Estimate]) -> pl.DataFrame:
    if "subgroup" not in repeats.columns:
        repeats = repeats.with_columns(subgroup=pl.lit("all"))
    rows = [
        {**key, **asdict(estimate(group))}
        for key, group in groups(repeats, *KEY, "subgroup", "metric")
    ]
    labels = dict.fromkeys((*KEY[:2], "subgroup", *KEY[2:], "metric"), pl.String)
    return pl.DataFrame(rows, schema=labels | _ESTIMATE)


def comparisons(
    predictions: pl.DataFrame,
    baseline: str,
    test_fraction: float,
    *,
    unit: str = "subject_id",
    metric: Literal["auc", "accuracy"] = "auc",
) -> pl.DataFrame:
    """Each model's metric minus the baseline's, paired on the same test rows.

    The column `unit` identifies a row. AUC's variance is DeLong's.
    """
    column, gain = ("probability", _auc_gain) if metric == "auc" else ("called", _accuracy_gain)
    row = ["protocol", "variant", "repeat", unit]
    is_baseline = pl.col("model") == baseline
    theirs = predictions.filter(is_baseline).select(*row, reference=column)
    paired = predictions.filter(~is_baseline).join(theirs, on=row, maintain_order="left")
    rows = []
    for key, group in groups(paired, *KEY):
        gains = [gain(*split) for split in splits(group, "is_case", column, "reference")]
        estimate, p = difference(gains, test_fraction)
        rows.append({**key, "baseline": baseline, "metric": metric, **asdict(estimate), "p": p})
    labels = dict.fromkeys((*KEY, "baseline", "metric"), pl.String)
    return pl.DataFrame(rows, schema=labels | _ESTIMATE | {"p": pl.Float64})


def splits(frame: pl.DataFrame, *columns: str) -> Iterator[list[Array]]:
    """These columns of each repeat."""
    arrays = [frame[name].to_numpy() for name in columns]
    repeats = frame.with_row_index().group_by("repeat", maintain_order=True).agg("index")
    for rows in repeats["index"].to_numpy():
        yield [array[rows] for array in arrays]


def _auc_gain(is_case: Array, ours: Array, theirs: Array) -> Measured:
    auc, cov = delong(is_case, ours, theirs)
    return Measured(auc[0] - auc[1], max(cov.trace() - 2 * cov[0, 1], 0), len(is_case))


def _accuracy_gain(is_case: Array, ours: Array, theirs: Array) -> Measured:
    gains = (ours == is_case).astype(float) - (theirs == is_case)
    return Measured(gains.mean(), gains.var(ddof=1) / len(gains), len(gains))


def mean_curves(predictions: pl.DataFrame, band: tuple[float, float] = (0, 1)) -> pl.DataFrame:
    """ROC and precision-recall curves: y's mean over repeats at each x, and two quantiles."""
    frames = []
    for key, group in groups(predictions, *KEY):
        repeats = splits(group, "is_case", "probability")
        each = [curves(is_case, probability, _GRID) for is_case, probability in repeats]
        for curve in each[0]:
            y = np.array([of_split[curve] for of_split in each])
            low, high = np.quantile(y, band, axis=0)
            values = {"x": _GRID, "y": y.mean(axis=0), "low": low, "high": high}
            frames.append(pl.DataFrame({**key, "curve": curve, **values}))
    return pl.concat(frames)
