"""Sums up the repeats."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from nosomap.evaluation.summary import KEY, comparisons, mean_curves, metrics
from nosomap.storage.frames import read_groups, scan
from nosomap.studies.diagnosis.job import EvaluationSettings
from nosomap.studies.diagnosis.sample import titled

_BASELINE = "logistic"


def _model(predictions: Path) -> str:
    return str(scan(predictions).select("model").head(1).collect().item())


def summarise(
    out: Path,
    predictions: Sequence[Path],
    repeats: Sequence[Path],
    branches: Sequence[Path],
    dictionary: Sequence[Path],
    settings: EvaluationSettings,
) -> None:
    baseline = [file for file in predictions if _model(file) == _BASELINE]
    gains, curves = [], []
    for rows in read_groups(predictions, *KEY):  # All at once can exceed a worker's memory.
        curves.append(mean_curves(rows))
        if baseline and rows["model"][0] != _BASELINE:
            design = rows.select("protocol", "variant").row(0, named=True)
            rows = pl.concat([rows, scan(baseline).filter(**design).collect()])
        gains.append(comparisons(rows, _BASELINE, settings.test_fraction))
    tables = {
        "metrics": metrics(scan(repeats).collect(), settings.test_fraction),
        "comparisons": pl.concat(gains),
        "curves": pl.concat(curves),
    }
    if branches:
        counted = (
            scan(branches)
            .with_columns(
                leads_to=pl.when("to_cases").then(pl.lit("case")).otherwise(pl.lit("control"))
            )
            .group_by("protocol", "variant", "features", "leads_to", "token")
            .agg(repeats=pl.col("repeat").n_unique(), splits=pl.len(), patients=pl.sum("patients"))
            .sort(pl.all())
        )
        tables["branches"] = titled(counted.collect(), dictionary)
    for table, frame in tables.items():
        frame.write_parquet(out / f"{table}.parquet")
