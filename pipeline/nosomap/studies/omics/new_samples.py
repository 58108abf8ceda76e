"""Reads a new dataset's samples as a model's features, and checks that they are of its kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from nosomap.arrays import Flags, Rows, Values
from nosomap.errors import NosomapError
from nosomap.methods.units import Kind, Units, kind_of
from nosomap.storage.frames import read
from nosomap.storage.matrix import blocks_of
from nosomap.storage.store import Schema
from nosomap.studies.omics.job import OmicsJob
from nosomap.studies.omics.reference import ALLELES, Reference, feature_keys
from nosomap.studies.omics.samples import require_values
from nosomap.studies.omics.values import Matrix, surveyed

MOST_ABSENT, MOST_GAPS = 0.2, 0.5
# A value's mean distance from the training mean, in training deviations, is 0.8 for like data.
_ALIKE, _COMPARABLE, _FARTHEST = (0.4, 1.6), (0.1, 5), 20
# Unrelated samples' markers differ by a mean square of 2. A few can be close by chance.
_SAME, _IDENTICAL, _ENOUGH_MARKERS = 0.02, 1e-8, 50
_VALUES_AT_ONCE = 50_000_000
_KINDS: dict[Kind, str] = {
    "as_given": "values that need no log",
    "logged": "unlogged values of a few features",
    "intensities": "unlogged intensities",
    "counts": "counts",
}


@dataclass(frozen=True)
class NewSamples:
    """`rows` has each reference feature's row in the dataset, or -1.

    A `swapped` SNP counts the other allele there.
    """

    name: str
    sheet: pl.DataFrame
    matrix: Matrix
    reference: Reference
    rows: Rows
    swapped: Flags

    @classmethod
    def of(cls, dataset: Schema, reference: Reference, job: OmicsJob) -> Self:
        require_values(dataset)
        sheet, blocks = read(dataset.files("samples")), blocks_of(dataset)
        positions = list(range(sheet.height))
        sums = np.sum([surveyed(block, positions) for block in blocks], axis=0)
        units = Units.of(sums, reference.kind)
        matrix = Matrix("", blocks, dataset.files("features"), positions, units)
        new = cls(dataset.name, sheet, matrix, reference, *_aligned(reference, matrix))
        if (absent := new.absent()).height > MOST_ABSENT * reference.read:
            raise NosomapError(
                f"'{dataset.name}' lacks {absent.height:,} of the model's {reference.read:,} "
                f"features, such as {absent['feature_id'][0][:40]!r}, and may lack at most "
                f"{MOST_ABSENT:.0%}. Give data from the same platform with the same feature ids, "
                "or train on the features that both have."
            )
        kind = kind_of(sums, False if dataset.details["genotypes"] else job.preparation.log)
        # Whether unlogged values are also scaled depends only on how many features they have.
        if kind != reference.kind and {kind, reference.kind} != {"logged", "intensities"}:
            raise NosomapError(
                f"The model was trained on {_KINDS[reference.kind]}, and '{dataset.name}' holds "
                f"{_KINDS[kind]}. Load it in the units of the training data."
            )
        return new

    def absent(self) -> pl.DataFrame:
        """The features that the model reads and the dataset lacks, or has with other alleles."""
        lacking = np.flatnonzero(self.rows[: self.reference.read] < 0)
        return pl.DataFrame({"feature_id": self.reference.features[lacking, 0]})

    def batches(self, width: int = 0) -> Iterator[tuple[Values, pl.DataFrame]]:
        """The model's features x some samples, and their ids and checks.

        A model that needs `width` values per sample gets batches that it can hold.
        """
        count, present = self.sheet.height, self.rows >= 0
        rows, place = np.unique(self.rows[present], return_inverse=True)
        batch = np.arange(count) // max(_VALUES_AT_ONCE // max(width, len(self.rows)), 1)
        for number in range(batch[-1] + 1):
            chosen = batch == number
            values = np.full((len(self.rows), chosen.sum()), np.nan, np.float32)
            values[present] = self.matrix.of_samples(chosen).rows(rows)[place]
            values[self.swapped] = 2 - values[self.swapped]
            ids = self.sheet.select("sample_id").filter(chosen)
            yield values[: self.reference.read], ids.hstack(self._checks(values))

    def _checks(self, values: Values) -> pl.DataFrame:
        reference, count = self.reference, self.reference.read
        centre, spread = reference.centre[:, None], np.maximum(reference.spread, 1e-30)[:, None]
        standard = (values - centre) / spread
        measured = ~np.isnan(standard)
        distances = np.minimum(np.abs(np.nan_to_num(standard[:count])), _FARTHEST).sum(axis=0)
        marks = ((reference.marks - centre[count:]) / spread[count:]).T
        seen = []
        for own, has in zip(standard[count:].T, measured[count:].T, strict=True):
            limit = _SAME if has.sum() >= _ENOUGH_MARKERS else _IDENTICAL
            nearest = cdist(own[None, has], marks[:, has], "sqeuclidean").min()
            seen.append(bool(nearest < limit * has.sum()))
        return pl.DataFrame(
            {
                "in_training": seen,
                "missing": 1 - measured[:count].mean(axis=0),
                "distance": distances / np.maximum(measured[:count].sum(axis=0), 1),
            }
        )

    def cautions(self, checks: pl.DataFrame) -> Iterator[str]:
        """What the batches' checks show. Values on another scale are refused."""
        scored = checks.filter(pl.col("missing") <= MOST_GAPS)
        if scored.is_empty():
            raise NosomapError(
                f"Every sample of '{self.name}' lacks over {MOST_GAPS:.0%} of the model's values. "
                "Check its matrix."
            )
        distance = float(np.median(scored["distance"].to_numpy()))
        found = (
            f"The values of '{self.name}' lie {distance:.2g} standard deviations from the training "
            "means, where like data lie about 0.8."
        )
        if not _COMPARABLE[0] <= distance <= _COMPARABLE[1]:
            raise NosomapError(
                f"{found} They are in other units, or normalised otherwise. Prepare them as the "
                "training data was, and load them again."
            )
        if not _ALIKE[0] <= distance <= _ALIKE[1]:
            yield f"{found} Another batch or normalisation may shift every score."
        if absent := self.absent().height:
            yield (
                f"{absent:,} of the model's {self.reference.read:,} features are missing, and were "
                "filled in from the training samples."
            )
        else:
            yield f"None of the model's {self.reference.read:,} features is missing."
        if swapped := int(self.swapped[: self.reference.read].sum()):
            yield f"{swapped:,} SNPs count the other allele, and were turned round."
        if unscored := checks.height - scored.height:
            yield f"{unscored} samples lack over {MOST_GAPS:.0%} of its values, and have no score."


def _aligned(reference: Reference, matrix: Matrix) -> tuple[Rows, Flags]:
    first, second = (pl.col(name) for name in ALLELES)
    ours, theirs = (
        pl.concat_list(first, second),
        pl.concat_list(pl.col(f"{n}_new") for n in ALLELES),
    )
    unstated = (first == "") | (pl.col(f"{ALLELES[0]}_new") == "")
    new = feature_keys(matrix).with_row_index("row").unique("feature_id", keep="first")
    wanted = pl.DataFrame(dict(zip(("feature_id", *ALLELES), reference.features.T, strict=True)))
    joined = wanted.join(new, on="feature_id", how="left", suffix="_new", maintain_order="left")
    same = (unstated | (ours == theirs)).fill_null(False)
    swapped = ~same & (ours == theirs.list.reverse()).fill_null(False)
    found = joined.select(
        row=pl.when(same | swapped).then(pl.col("row").cast(pl.Int64)).fill_null(-1),
        swapped=swapped,
    )
    return found["row"].to_numpy(), found["swapped"].to_numpy()
