"""The chosen samples' values, after the steps that need no other sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Codes, Flags, Floats, Ints, Values
from nosomap.errors import NosomapError
from nosomap.methods.units import DESCRIPTIONS, SURVEYED, Units, kind_of, survey
from nosomap.runs.runner import Runner
from nosomap.storage.files import digest
from nosomap.storage.frames import read, scan
from nosomap.storage.matrix import Block, blocks_of
from nosomap.storage.store import Schema
from nosomap.studies.omics.job import PreparationSettings
from nosomap.studies.omics.samples import Samples

_MOST_MISSING = 0.5


@dataclass(frozen=True)
class Matrix:
    """Small enough to pass to a task. `key` stands for the data, the samples and the units.

    Imputation, probes to genes and scaling are left to be fitted on training samples.
    """

    key: str
    blocks: list[Block]
    features: list[Path]
    positions: list[int]
    units: Units

    def read(self, block: Block) -> Values:
        """Features x samples in float32, with NaN where a value is missing."""
        return self.units.apply(block.read(self.positions))

    def rows(self, wanted: Codes) -> Values:
        """The features at these ascending rows of the table `features`, x samples."""
        values = np.empty((len(wanted), len(self.positions)), np.float32)
        for block in self.blocks:
            first, last = np.searchsorted(wanted, [block.start, block.start + block.size])
            if first < last:
                raw = block.read(self.positions)[wanted[first:last] - block.start]
                values[first:last] = self.units.apply(raw)
        return values

    def of_samples(self, chosen: Flags) -> "Matrix":
        units = replace(
            self.units, factor=self.units.factor[chosen], floor=self.units.floor[chosen]
        )
        return replace(self, positions=np.array(self.positions)[chosen].tolist(), units=units)

    def whole(self) -> Values:
        """Samples x features."""
        return self.rows(np.arange(sum(block.size for block in self.blocks))).T

    def genes(self) -> Ints:
        """A number for each feature's gene: -1 where it has none, or several."""
        features = scan(self.features)
        names = [name for name in ("gene_symbol", "gene_id") if name in features.collect_schema()]
        if not names:
            raise NosomapError(
                "preparation.genes needs each probe's gene. Load the dataset with --platform FILE."
            )
        gene = pl.col(names[0])
        single = pl.when(~gene.str.contains("///", literal=True) & (gene != "")).then(gene)
        numbers = single.rank("dense").cast(pl.Int64).fill_null(0) - 1
        return features.select(numbers).collect().to_series().to_numpy()


def read_matrix(
    run: Runner, dataset: Schema, samples: Samples, settings: PreparationSettings
) -> Matrix:
    """Survey every block, and so choose the units."""
    blocks = blocks_of(dataset)
    stage = run.stage(
        "survey",
        {"data": dataset.fingerprint, "samples": digest(samples.positions)},
        _survey,
        {f"block{at}": (block, samples.positions) for at, block in enumerate(blocks)},
    )
    sums = np.sum([read(file).to_numpy().T for file in stage.files("survey")], axis=0)
    measured = sums[0]
    if empty := np.flatnonzero(measured <= _MOST_MISSING * np.median(measured)).tolist():
        named = ", ".join(f"'{samples.ids[at]}'" for at in empty[:10])
        raise NosomapError(
            f"{len(empty)} samples have no values, or at most half as many as the others: {named}. "
            f'Leave them out with where = "sample_id NOT IN ({named})".'
        )
    genotypes = dataset.details["genotypes"]
    kind = kind_of(sums, False if genotypes else settings.log)
    return Matrix(
        digest([stage.key, kind]),
        blocks,
        dataset.files("features"),
        samples.positions,
        Units.of(sums, kind),
    )


def describe(matrix: Matrix, settings: PreparationSettings) -> list[str]:
    """What preparation does, for a report."""
    steps = [
        DESCRIPTIONS[matrix.units.kind],
        f"Features that were constant, or missing in over {settings.max_missing:.0%} of the "
        f"training samples, were dropped. Other missing values became the training samples' "
        f"{settings.missing}.",
    ]
    if settings.genes:
        steps.append("Each gene kept its probe of highest mean, and other probes were dropped.")
    if settings.scale:
        steps.append("Features were standardised by the training samples' mean and deviation.")
    return steps


def surveyed(block: Block, positions: Sequence[int]) -> Floats:
    values = block.read(positions)
    if np.isinf(values).any():
        raise NosomapError(
            "The matrix holds infinite values, as the log of 0 gives. Make them missing values, "
            "or load the unlogged matrix."
        )
    return survey(values)


def _survey(out: Path, block: Block, positions: Sequence[int]) -> None:
    frame = pl.DataFrame(dict(zip(SURVEYED, surveyed(block, positions), strict=True)))
    frame.write_parquet(out / "survey.parquet")
