"""What applying a run's model to a dataset gives, in any study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nosomap.settings import Job
from nosomap.storage.frames import scan
from nosomap.storage.store import Schema
from nosomap.studies.job_file import read_job

# Collins, Ogundimu and Altman (2016)
_ENOUGH_EVENTS = 100


@dataclass(frozen=True)
class Request:
    """`gem` and `strongest` are for diagnosis, and `label` for the omics studies."""

    gem: Path | None
    strongest: int
    label: str | None


@dataclass(frozen=True, repr=False)
class Prediction:
    """`predictions` has a row per patient or sample. `unknown` lists the codes that the model
    does not know, or its features that the dataset lacks.

    Where the dataset has labels, `validation` has the metrics with 95% intervals, beside the
    run's `holdout` values, and `validated` the rows behind them. `summary` says what was done
    and how far to trust it, and holds no patient id or small count.
    """

    predictions: pl.DataFrame
    unknown: pl.DataFrame
    summary: Sequence[str]
    validation: pl.DataFrame | None = None
    validated: pl.DataFrame | None = None

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=3):
            return "\n".join(
                [*self.summary, "" if self.validation is None else str(self.validation)]
            )


def job_of(run: Schema) -> Job:
    """The run's job, with its headline model alone."""
    tables = {key: value for key, value in run.details["job"].items() if key != "own_models"}
    return read_job(tables, {"evaluation.models": tables["evaluation"]["models"][:1]})


def beside_holdout(validation: pl.DataFrame, run: Schema, **headline: Any) -> pl.DataFrame:
    """Add the run's own value of each metric. `headline` picks its rows of `metrics`."""
    own = scan(run.files("metrics")).filter(protocol="holdout", subgroup="all", **headline)
    holdout = own.select("metric", holdout="value").collect()
    joined = validation.join(holdout, on="metric", how="left", maintain_order="left")
    return joined.with_columns(holdout=pl.when(pl.col("class").is_null()).then("holdout"))


def provenance(run: Schema, dataset: Schema) -> Iterator[str]:
    if run.details["simulated"] or dataset.details["simulated"]:
        yield "Simulated data: these figures say nothing about real patients."


def is_training_data(run: Schema, dataset: Schema) -> bool:
    return bool(dataset.details["checksums"].items() <= run.details["checksums"].items())


def training_data(run: Schema, dataset: Schema) -> str:
    return (
        f"'{dataset.name}' is the data that the model was trained on, so these scores are "
        f"optimistic and nothing is validated. For honest figures, see: nosomap report {run.name}"
    )


def imprecision(rarest: int) -> Iterator[str]:
    if rarest < _ENOUGH_EVENTS:
        yield (
            f"A class has under {_ENOUGH_EVENTS} members, so the validation is imprecise. "
            "Read its intervals."
        )
