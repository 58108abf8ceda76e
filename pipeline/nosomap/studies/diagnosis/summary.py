"""Sums up the repeats."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from nosomap.evaluation.summary import comparisons, mean_curves, metrics
from nosomap.storage.frames import scan
from nosomap.studies.diagnosis.job import EvaluationSettings
from nosomap.studies.diagnosis.sample import titled


def summarise(
    out: Path,
    predictions: Sequence[Path],
    repeats: Sequence[Path],
    branches: Sequence[Path],
    dictionary: Sequence[Path],
    settings: EvaluationSettings,
) -> None:
    predicted = scan(predictions).collect()
    tables = {
        "metrics": metrics(scan(repeats).collect(), settings.test_fraction),
        "comparisons": comparisons(predicted, "logistic", settings.test_fraction),
        "curves": mean_curves(predicted),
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
