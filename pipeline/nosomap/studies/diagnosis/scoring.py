"""Scores a new dataset's patients a bucket at a time, and finds their strongest diagnoses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nosomap.arrays import Floats
from nosomap.cohort.build import Design
from nosomap.cohort.settings import CohortSettings
from nosomap.evaluation.calibration import log_odds
from nosomap.methods.code_classifier import CodeClassifier
from nosomap.storage.session import literal, query, session
from nosomap.storage.store import Schema
from nosomap.studies.diagnosis.fitting import threshold_at

_CODES_AT_ONCE = 400_000


@dataclass(frozen=True)
class Scorer:
    """`codes` is the dataset's vocabulary, and `design` the cohort that the model learned from."""

    classifier: CodeClassifier
    codes: pl.DataFrame
    design: Design

    def probability(self, histories: pl.Series) -> Floats:
        """For one list per patient, of rows of `codes`."""
        found = [np.empty(0)]
        batches = histories.list.len().cum_sum() // _CODES_AT_ONCE
        for batch in pl.DataFrame({"row": histories, "batch": batches}).partition_by("batch"):
            read_as = pl.lit(self.codes["read_as"]).gather(pl.col("row"))
            entries = batch.with_row_index().explode("row").select("index", token=read_as)
            lists = entries.explode("token").group_by("index", maintain_order=True).agg("token")
            # A patient with no code has left no entry.
            everyone = batch.with_row_index().select("index")
            tokens = everyone.join(lists, on="index", how="left", maintain_order="left")["token"]
            found.append(self.classifier.predict_proba(tokens.fill_null([]))[:, 1])
        return np.concatenate(found)

    @cached_property
    def visible(self) -> pl.DataFrame:
        return self.codes.with_row_index("row").filter(hidden=False).select("token", "row", "known")

    @cached_property
    def alone(self) -> pl.Series:
        """Each code's probability as a patient's only one."""
        rows = self.codes.select(pl.concat_list(pl.int_range(pl.len(), dtype=pl.UInt32)))
        return pl.Series(self.probability(rows.to_series()))


def read_bucket(
    run: Schema, dataset: Schema, bucket: int, design: Design, cohort: CohortSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bucket's patients, and their tokens in order."""
    headline = f"protocol = 'holdout' AND variant = {literal(design.variant)}"
    with session(task=True) as db:
        db.attach_bucket(dataset, bucket, "true")
        db.view("trained", run.files("cohort"), headline)
        db.view("trained_codes", run.files("features"), headline)
        db.set(min_age=cohort.min_age, max_age=cohort.max_age, sex=cohort.sex)
        db.make("cohort/timeline")
        patients, histories = (
            pl.DataFrame(db.connection.sql(query(f"predict/{table}")).pl())
            for table in ("patients", "histories")
        )
    return patients, histories


def score(
    scorer: Scorer, patients: pl.DataFrame, histories: pl.DataFrame, strongest: int
) -> pl.DataFrame:
    """A patient with no code that the model knows gets no probability."""
    entries = histories.join(scorer.visible, on="token", maintain_order="left")
    counted = entries.group_by("subject_id", maintain_order=True).agg(
        "row", codes=pl.len(), unknown_codes=(~pl.col("known")).sum()
    )
    scored = counted.filter(pl.col("codes") > pl.col("unknown_codes"))
    scored = scored.select("subject_id", "row", probability=scorer.probability(scored["row"]))
    if strongest:
        scored = scored.join(_strongest(scorer, scored, strongest), on="subject_id", how="left")
    joined = patients.join(counted.drop("row"), on="subject_id", how="left").join(
        scored.drop("row"), on="subject_id", how="left"
    )
    return joined.select(
        "subject_id",
        "probability",
        (pl.col("probability") > threshold_at(scorer.design.ratio)).alias("called"),
        "in_population",
        "in_training",
        pl.col("codes", "unknown_codes").fill_null(0),
        *scored.columns[3:],
    )


def _strongest(scorer: Scorer, scored: pl.DataFrame, count: int) -> pl.DataFrame:
    """The codes whose removal lowers a patient's log odds most, with that `effect`.

    Removing each code in turn would cost the square of a history's length. So only those that
    score highest alone are tried.
    """
    candidates = (
        scored.select("subject_id", code="row")
        .explode("code")
        .filter(pl.lit(scorer.codes["known"]).gather(pl.col("code")))
        .sort(pl.lit(scorer.alone).gather(pl.col("code")), "code", descending=[True, False])
        .group_by("subject_id")
        .head(count)
        .join(scored, on="subject_id")
    )
    without = (
        candidates.with_row_index()
        .explode("row")
        .group_by("index", maintain_order=True)
        .agg(pl.col("row").filter(pl.col("row") != pl.col("code")))
    )
    whole = log_odds(candidates["probability"].to_numpy())
    ranked = (
        candidates.select("subject_id", "code")
        .with_columns(effect=whole - log_odds(scorer.probability(without["row"])))
        .filter(pl.col("effect") > 0)
        .sort("effect", "code", descending=[True, False])
        .with_columns(place=pl.int_range(1, pl.len() + 1).over("subject_id"))
    )
    names = scorer.codes.select(
        diagnosis=pl.format("ICD-{} {}", "icd_version", "code"), title="title"
    )
    found = scored.select("subject_id")
    for place in range(1, count + 1):
        own = ranked.filter(place=place)
        columns = (
            names[own["code"]].with_columns(own["effect"]).select(pl.all().name.suffix(f"_{place}"))
        )
        found = found.join(columns.with_columns(own["subject_id"]), on="subject_id", how="left")
    return found
