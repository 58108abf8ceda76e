"""Filters the features block by block, once for all samples and once for each training set."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from nosomap.arrays import Flags, Rows
from nosomap.errors import NosomapError
from nosomap.methods.preparation import fill_values, filled, one_probe_per_gene, usable
from nosomap.methods.snp_filters import anova, genotype_counts, hardy_weinberg, prune
from nosomap.runs.runner import Runner, Stage
from nosomap.storage.files import digest
from nosomap.storage.frames import read, scan
from nosomap.storage.matrix import Block
from nosomap.studies.audit.cases import EVERYONE, Cases
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.omics.values import Matrix

# What one task holds in memory: 520 MB, or 640,000 features of 203 samples.
MAX_VALUES = 130_000_000
FEWEST_BY_ANOVA = 50
_PRUNED_TOGETHER = 20_000_000
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y", "XY"]


@dataclass(frozen=True)
class Selection:
    """Rows of the table `features`, for each split. Tasks read them through this."""

    chosen: Stage
    pruned: Stage
    samples: int

    @property
    def key(self) -> str:
        return self.pruned.key

    def pool(self, split: str) -> Rows:
        """Those that pass every filter that uses no label. The relabeller starts from them."""
        return self._most_variable(read(self.chosen.file(split, "passed")))

    def mapped(self, split: str) -> Rows:
        """Those that pass every filter."""
        return self._most_variable(self._passing(split))

    def steps(self) -> list[tuple[str, int]]:
        steps = read(self.chosen.file(EVERYONE, "steps")).rows()
        count = self._passing(EVERYONE).height
        if self.pruned.parts:
            steps.append(("Not in LD with an earlier feature", count))
        if count > MAX_VALUES // self.samples:
            steps.append(("The most variable that fit in memory", MAX_VALUES // self.samples))
        return steps

    def _passing(self, split: str) -> pl.DataFrame:
        passed = read(self.chosen.file(split, "passed")).filter("differs")
        if not self.pruned.parts:
            return passed
        kept = read(self.pruned.files(split))
        return passed.join(kept, on="row", how="semi", maintain_order="left")

    def _most_variable(self, features: pl.DataFrame) -> Rows:
        top = features.sort("variance", "row", descending=[True, False])
        return top["row"].head(MAX_VALUES // self.samples).sort().to_numpy().astype(np.intp)


def select_features(
    run: Runner, job: AuditJob, matrix: Matrix, cases: Cases, *, genotypes: bool
) -> Selection:
    snp = genotypes if job.filters.snp is None else job.filters.snp
    inputs = {
        "values": matrix.key,
        "labels": digest(cases.given.tolist()),
        "splits": digest({name: train.tolist() for name, train in cases.splits.items()}),
        "preparation": job.preparation.model_dump(include={"max_missing", "genes", "missing"}),
        "filters": job.filters.model_dump(exclude={"nsva"}),
    }
    tests = run.stage(
        "filters",
        inputs,
        _test_block,
        {
            f"block{at}": (matrix, block, cases, job, snp, snp and genotypes)
            for at, block in enumerate(matrix.blocks)
        },
    )
    chosen = run.stage(
        "selection",
        {"filters": tests.key},
        _choose,
        {split: (matrix, tests.files(split), job, snp) for split in cases.splits},
    )
    passed = {split: chosen.file(split, "passed") for split in cases.splits}
    stretches = _stretches(matrix, len(cases.ids)) if snp and job.filters.ld < 1 else []
    pruned = run.stage(
        "pruning",
        {"selection": chosen.key},
        _prune,
        {f"part{at}": (matrix, each, passed, cases, job) for at, each in enumerate(stretches)},
    )
    return Selection(chosen, pruned, len(cases.ids))


def _test_block(
    out: Path, matrix: Matrix, block: Block, cases: Cases, job: AuditJob, snp: bool, calls: bool
) -> None:
    every = matrix.read(block)
    for split, train in cases.splits.items():
        values = every.compress(train, axis=1)
        rows = np.flatnonzero(usable(values, job.preparation.max_missing))
        values = values[rows]
        mean = fill_values(values, "mean")
        tests = {"row": rows + block.start, "mean": mean}
        tests["variance"] = filled(values, mean).var(axis=1)
        if calls:
            tests["hardy_weinberg"] = hardy_weinberg(genotype_counts(values))
        if snp:
            tests["anova"] = anova(values, cases.given[train])
        pl.DataFrame(tests).write_parquet(out / f"{split}.parquet")


def _places(matrix: Matrix) -> pl.DataFrame:
    """Each feature's row, chromosome and position. The last two are null where unknown."""
    features = scan(matrix.features)
    known = features.collect_schema()
    columns = {"chromosome": pl.String, "position": pl.Int64}
    selected = (
        (pl.col(name) if name in known else pl.lit(None)).cast(kind).alias(name)
        for name, kind in columns.items()
    )
    return features.select(pl.int_range(pl.len()).alias("row"), *selected).collect()


def _choose(out: Path, matrix: Matrix, tests: list[Path], job: AuditJob, snp: bool) -> None:
    settings, passed = job.filters, read(tests)
    steps = [("In the matrix", sum(block.size for block in matrix.blocks))]

    def keep(step: str, which: pl.Expr | Flags) -> None:
        nonlocal passed
        passed = passed.filter(which)
        steps.append((step, passed.height))
        if passed.height < 2:
            raise NosomapError(
                f"Fewer than two features are left after the filter '{step}'. Check the matrix "
                "and its annotation, or loosen that filter in [filters] or [preparation]."
            )

    keep("Not constant, and seldom missing", pl.lit(True))
    if job.preparation.genes:
        best = one_probe_per_gene(matrix.genes()[passed["row"]], passed["mean"].to_numpy())
        keep("One probe per gene", np.isin(np.arange(passed.height), best))
    if snp and settings.annotated and (places := _places(matrix))["chromosome"].count():
        placed = places["chromosome"].is_in(_CHROMOSOMES).fill_null(False).to_numpy()
        keep("On an autosome or a sex chromosome", placed[passed["row"]])
    if "hardy_weinberg" in passed and settings.hardy_weinberg:
        step = f"Hardy-Weinberg p of at least {settings.hardy_weinberg:g}"
        keep(step, pl.col("hardy_weinberg") >= settings.hardy_weinberg)
    differs = np.ones(passed.height, bool)
    if snp and settings.fdr < 1:
        found = false_discovery_control(passed["anova"].to_numpy()) < settings.fdr
        step = f"ANOVA FDR below {settings.fdr:g}"
        # The best few of a failed search would draw the labels on the map, even from noise.
        if found.sum() >= FEWEST_BY_ANOVA:
            differs = found
        else:
            step += f": skipped, since only {found.sum()} pass"
        steps.append((step, int(differs.sum())))
    passed.select("row", "variance", differs=differs).write_parquet(out / "passed.parquet")
    pl.DataFrame(steps, ["step", "remaining"], orient="row").write_parquet(out / "steps.parquet")


def _stretches(matrix: Matrix, samples: int) -> list[tuple[int, int]]:
    """Spans of the features in genome order, each pruned by one task."""
    count, size = sum(block.size for block in matrix.blocks), _PRUNED_TOGETHER // samples
    return [(start, size) for start in range(0, count, size)]


def _prune(
    out: Path,
    matrix: Matrix,
    stretch: tuple[int, int],
    passed: Mapping[str, Path],
    cases: Cases,
    job: AuditJob,
) -> None:
    places = _places(matrix).sort("chromosome", "position", "row").slice(*stretch)
    candidates = {}
    for split, file in passed.items():
        differing = read(file).filter("differs")
        candidates[split] = places.join(differing, on="row", how="semi", maintain_order="left")
    rows = np.unique(np.concatenate([each["row"].to_numpy() for each in candidates.values()]))
    every = matrix.rows(rows)
    for split, features in candidates.items():
        kept = [features.select("row").clear()]
        for chromosome in features.partition_by("chromosome", maintain_order=True):
            values = every[np.searchsorted(rows, chromosome["row"])][:, cases.splits[split]]
            values = filled(values, fill_values(values, job.preparation.missing))
            stays = prune(values, job.filters.ld, job.filters.ld_window)
            kept.append(chromosome.select("row").filter(stays))
        pl.concat(kept).write_parquet(out / f"{split}.parquet")
