"""What every stage of an audit is given: the samples, their labels and their splits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from nosomap.arrays import Codes, Flags
from nosomap.errors import NosomapError, suggest
from nosomap.evaluation.splits import stratified_holdout
from nosomap.methods.label_pairs import MIN_CLASS
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.omics.samples import Samples, column_named

EVERYONE = "all"
_CONTROLS = ("control", "controls", "ctrl", "normal", "healthy", "healthy control", "unaffected")
_MOST_LEVELS = 10
_MOST_UNNAMED = 30


@dataclass(frozen=True)
class Cases:
    """`given` numbers the `classes`. `splits` says which samples each fit may learn from.

    `covariates` number their levels, with -1 for none. `named` are those that the job lists.
    """

    ids: list[str]
    classes: list[str]
    given: Codes
    groups: Codes
    covariates: dict[str, Codes]
    named: list[str]
    control: int | None
    splits: dict[str, Flags]

    @classmethod
    def of(cls, samples: Samples, job: AuditJob) -> Self:
        names, given, sizes = np.unique(samples.labels, return_inverse=True, return_counts=True)
        classes = names.tolist()
        if (sizes >= MIN_CLASS).sum() < 2:
            counts = ", ".join(f"'{c}' has {size}" for c, size in zip(classes, sizes, strict=True))
            raise NosomapError(
                f"An audit needs two classes of at least {MIN_CLASS} samples, and in "
                f"'{samples.label}' {counts}. Choose another label, or merge classes."
            )
        splits = {EVERYONE: np.ones(len(given), bool)}
        for repeat in range(job.evaluation.repeats):
            is_test = stratified_holdout(
                given, samples.groups, job.evaluation.test_fraction, job.seed, repeat
            )
            if not is_test.any():
                raise NosomapError(
                    f"'{job.group}' has too few groups to hold some out. It should name the person."
                )
            splits[f"repeat{repeat}"] = ~is_test
        covariates = _covariates(samples, job.group)
        control = _control(classes, job.control)
        return cls(
            samples.ids,
            classes,
            given,
            samples.groups,
            covariates,
            samples.covariates,
            control,
            splits,
        )

    def names(self, codes: Codes) -> list[str]:
        return [self.classes[code] for code in codes]


def _control(classes: list[str], asked: str | None) -> int | None:
    if asked is None:
        return next((at for at, name in enumerate(classes) if name.lower() in _CONTROLS), None)
    if asked not in classes:
        raise NosomapError(f"control: no sample is labelled '{asked}'. {suggest(asked, classes)}")
    return classes.index(asked)


def _covariates(samples: Samples, group: str | None) -> dict[str, Codes]:
    """Those that the job names, or else every other column that groups the samples.

    One that follows the label is kept: that is how the worst batch effects look.
    """
    if samples.covariates:
        return {name: _levels(samples.sheet[name]) for name in samples.covariates}
    found = {}
    people = [column_named(samples.sheet, "group", group)] if group else []
    for column in samples.sheet.drop({"sample_id", samples.label, *people}):
        levels = _levels(column)
        if 1 < len(np.unique(levels)) <= len(levels) / 3:
            found[column.name] = levels
    return dict(list(found.items())[:_MOST_UNNAMED])


def _levels(column: pl.Series) -> Codes:
    """Measurements and dates of many values are cut into quarters, so neighbours go together."""
    if column.dtype == pl.String:
        column = column.str.strip_chars()
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.count() >= 0.8 * column.count() and numbers.n_unique() > _MOST_LEVELS:
            column = numbers
    ranks = column.rank("dense").cast(pl.Int64) - 1
    if column.dtype != pl.String and column.n_unique() > max(_MOST_LEVELS, column.len() / 5):
        ranks = (column.rank("min").cast(pl.Int64) - 1) * 4 // column.count()
    return ranks.fill_null(-1).to_numpy()
