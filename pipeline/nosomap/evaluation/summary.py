"""The tables that sum up repeated splits, for any study with two classes."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from nosomap.evaluation.delong import delong
from nosomap.evaluation.intervals import difference, proportion
from nosomap.evaluation.metrics import Measured, curves

KEY = ("protocol", "variant", "features", "model")
_ESTIMATE = dict.fromkeys(("value", "sd", "low", "high"), pl.Float64)
_GRID = np.linspace(0, 1, 101)


def _groups(frame: pl.DataFrame, *by: str) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    for key, group in frame.group_by(by, maintain_order=True):
        yield dict(zip(by, key, strict=True)), group


def metrics(repeats: pl.DataFrame, test_fraction: float) -> pl.DataFrame:
    """One row per model and metric, from each repeat's value, variance and size."""
    rows = []
    for key, group in _groups(repeats, *KEY, "metric"):
        measured = [Measured(*row) for row in group.select("value", "variance", "size").to_numpy()]
        rows.append({**key, "subgroup": "all", **asdict(proportion(measured, test_fraction))})
    labels = dict.fromkeys((*KEY[:2], "subgroup", *KEY[2:], "metric"), pl.String)
    return pl.DataFrame(rows, schema=labels | _ESTIMATE)


def comparisons(predictions: pl.DataFrame, baseline: str, test_fraction: float) -> pl.DataFrame:
    """Each model's AUC minus the baseline's, on the same test patients, by paired DeLong."""
    patient = ["protocol", "variant", "repeat", "subject_id"]
    is_baseline = pl.col("model") == baseline
    theirs = predictions.filter(is_baseline).select(*patient, reference="probability")
    paired = predictions.filter(~is_baseline).join(theirs, on=patient, maintain_order="left")
    rows = []
    for key, group in _groups(paired, *KEY):
        gains = []
        for _, split in _groups(group, "repeat"):
            columns = (split[name].to_numpy() for name in ("is_case", "probability", "reference"))
            auc, cov = delong(*columns)
            gains.append(
                Measured(auc[0] - auc[1], max(cov.trace() - 2 * cov[0, 1], 0), split.height)
            )
        estimate, p = difference(gains, test_fraction)
        rows.append({**key, "baseline": baseline, "metric": "auc", **asdict(estimate), "p": p})
    labels = dict.fromkeys((*KEY, "baseline", "metric"), pl.String)
    return pl.DataFrame(rows, schema=labels | _ESTIMATE | {"p": pl.Float64})


def mean_curves(predictions: pl.DataFrame) -> pl.DataFrame:
    """ROC and precision-recall curves: y's mean over repeats at each x, and its range."""
    frames = []
    for key, group in _groups(predictions, *KEY):
        each = [
            curves(split["is_case"].to_numpy(), split["probability"].to_numpy(), _GRID)
            for _, split in _groups(group, "repeat")
        ]
        for curve in each[0]:
            y = np.array([of_split[curve] for of_split in each])
            values = {"x": _GRID, "y": y.mean(axis=0), "low": y.min(axis=0), "high": y.max(axis=0)}
            frames.append(pl.DataFrame({**key, "curve": curve, **values}))
    return pl.concat(frames)
