"""What the training samples looked like, for new samples to be held against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nosomap.arrays import Rows, Values
from nosomap.methods.preparation import fill_values, filled, usable
from nosomap.methods.units import Kind
from nosomap.storage.frames import scan
from nosomap.studies.omics.values import Matrix

ALLELES = ("allele_1", "allele_2")
_MARKERS = 200


@dataclass(frozen=True)
class Reference:
    """`features` has the id and two alleles of each that the model reads, and then of markers.

    `marks` are the markers' values in the training samples, by which those are known again.
    `centre` and `spread` are the features' means and deviations.
    """

    kind: Kind
    features: NDArray[np.str_]
    centre: Values
    spread: Values
    marks: Values

    @classmethod
    def of(cls, matrix: Matrix, rows: Rows, centre: Values, spread: Values) -> Self:
        named = feature_keys(matrix)
        markers = np.unique(np.linspace(0, named.height - 1, _MARKERS).astype(np.intp))
        marks = matrix.rows(markers)
        varies = usable(marks, 0.5)
        markers, marks = markers[varies], marks[varies]
        marks = filled(marks, fill_values(marks, "mean"))
        return cls(
            matrix.units.kind,
            named[np.concatenate([rows, markers])].to_numpy().astype(str),
            np.concatenate([centre, marks.mean(axis=1)]),
            np.concatenate([spread, marks.std(axis=1)]),
            marks,
        )

    @property
    def read(self) -> int:
        """How many of the features the model reads."""
        return len(self.features) - len(self.marks)


def feature_keys(matrix: Matrix) -> pl.DataFrame:
    """Each feature's id and alleles, which are empty where it has none."""
    features = scan(matrix.features)
    known = features.collect_schema()
    alleles = (
        (pl.col(name).cast(pl.String).fill_null("") if name in known else pl.lit("")).alias(name)
        for name in ALLELES
    )
    return features.select("feature_id", *alleles).collect()
