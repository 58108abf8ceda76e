"""What every reader of omics files returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from nosomap.arrays import Floats
from nosomap.errors import NosomapError

MAX_SAMPLES = 20_000
MAX_FEATURES = 100_000_000

Chunk = tuple[pl.DataFrame, Floats]
"""Some features (feature_id, then any annotation), and their values: features x samples."""


@dataclass(frozen=True)
class Annotation:
    """A platform's table of text, with the features' ids first."""

    label: str
    table: pl.DataFrame
    accession: str | None = None


@dataclass
class Assay:
    """One matrix. `samples` is text, with sample_id first. `chunks` can be read once."""

    source: str
    samples: pl.DataFrame
    chunks: Iterable[Chunk] = ()
    calls: bool = False
    platform: str | None = None
    annotation: Annotation | None = None
    stated_features: int | None = None
    simulated: bool = False
    notes: list[str] = field(default_factory=list)


def check_shape(label: str, *, features: int = 0, samples: int = 0) -> None:
    if samples > MAX_SAMPLES:
        raise NosomapError(
            f"{label} has more than the limit of {MAX_SAMPLES:,} samples. If those are its "
            "features, add --samples or --format to say which way it lies. Otherwise, split it."
        )
    if features > MAX_FEATURES:
        raise NosomapError(
            f"{label} has more than the limit of {MAX_FEATURES:,} features. Filter it first."
        )
