"""A cohort's files as a frame of patients, and its splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Flags
from nosomap.cohort.build import Design
from nosomap.evaluation.splits import holdout
from nosomap.storage.frames import scan

# 493 V and E codes exist in both ICD versions, with other meanings.
TOKEN = pl.format("{}:{}", "icd_version", "code").alias("token")
FROM_TOKEN = (
    pl.col("token").str.extract(r"^(\d+):").cast(pl.Int8).alias("icd_version"),
    pl.col("token").str.replace(r"^\d+:", "").alias("code"),
)


def titled(frame: pl.DataFrame, dictionary: Sequence[Path]) -> pl.DataFrame:
    """`frame` with its tokens spelled out as version, code and title."""
    spelled = frame.select(*FROM_TOKEN, pl.exclude("token"))
    titles = scan(dictionary).collect()
    joined = spelled.join(titles, on=["icd_version", "code"], how="left", maintain_order="left")
    return joined.select("icd_version", "code", "title", *spelled.columns[2:])


@dataclass(frozen=True)
class Sample:
    design: Design
    cohort: Path
    features: Sequence[Path]

    def patients(self) -> pl.DataFrame:
        """subject_id, is_case, matched_set and codes, in an order that no bucket changes."""
        buckets = (scan(file).group_by("subject_id") for file in self.features)
        codes = pl.concat(b.agg(codes=TOKEN.sort_by("position")).collect() for b in buckets).lazy()
        return (
            scan([self.cohort])
            .select("subject_id", "is_case", "matched_set")
            .join(codes, on="subject_id")
            .sort("matched_set", "subject_id")
            .collect()
        )


@dataclass(frozen=True)
class Split:
    """With a `test_fraction` of 0, everybody trains."""

    repeat: int
    test_fraction: float
    seed: int

    def test_rows(self, design: Design, patients: pl.DataFrame) -> Flags:
        if not self.test_fraction:
            return np.zeros(patients.height, bool)
        if design.protocol == "holdout":
            groups = patients["matched_set"].to_numpy()
        else:
            groups = np.arange(patients.height)  # The paper splits patients, and so parts sets.
        return holdout(groups, self.test_fraction, self.seed, self.repeat)

    @property
    def name(self) -> str:
        return f"repeat{self.repeat}" if self.test_fraction else "everybody"

    @property
    def model_seed(self) -> int:
        return int(np.random.SeedSequence([self.seed, self.repeat, 1]).generate_state(1)[0])
