"""Who is in the study, who responded, and whether they can be split soundly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nosomap.arrays import Array, Codes, Flags, Ints
from nosomap.errors import NosomapError, suggest
from nosomap.evaluation.permutation import donors, exchangeable_share
from nosomap.evaluation.splits import stratified_holdout
from nosomap.methods.classifier_panel import rows_of
from nosomap.methods.covariates import Columns
from nosomap.methods.discretise import Discretiser, is_text
from nosomap.studies.omics.samples import MAX_CLASSES, Samples, as_text, column_named
from nosomap.studies.response.job import ResponseJob

FEWEST_TESTED, FEWEST_TRAINED = 2, 3
MISSING = "(missing)"
_PERSON = (
    r"(patient|subject|donor|individual|person|participant)_?(id|no|number|code|name|identifier)?"
)
_OCCASION = r"(.*_)?(time|time_?point|visit|week|day|month|follow_?up|pre_post)s?(_.*)?"
_FEW_EXCHANGEABLE = 0.5
_BELOW_ALL, _PER_LEVEL = -1e300, 5


@dataclass(frozen=True)
class Design:
    """One entry per sample. `classes` names the negative class and then the positive one."""

    ids: NDArray[np.str_]
    label: str
    classes: tuple[str, str]
    is_case: Flags
    groups: Ints
    covariates: Columns
    strata: Codes
    stratified_by: list[str]

    def permuted(self, rng: np.random.Generator) -> "Design":
        """Covariates move with their label, so what they alone predict is kept."""
        donor = donors(self.is_case, self.groups, self.strata, rng)
        return replace(
            self, is_case=self.is_case[donor], covariates=rows_of(self.covariates, donor)
        )


def design_of(samples: Samples, job: ResponseJob) -> Design:
    classes, positive = _classes(samples, job.positive)
    if not (job.group or job.independent):
        _refuse_repeats(samples)
    covariates = {name: covariate_values(samples.sheet[name]) for name in samples.covariates}
    for name, values in covariates.items():
        _check_covariate(name, values)
    asked = samples.covariates if job.evaluation.strata is None else job.evaluation.strata
    by = [column_named(samples.sheet, "evaluation.strata", name) for name in asked]
    design = Design(
        np.array(samples.ids, dtype=str),
        samples.label,
        classes,
        np.isin(samples.labels, positive),
        samples.groups,
        covariates,
        _strata([covariate_values(samples.sheet[name]) for name in by], len(samples.ids)),
        by,
    )
    _check_sizes(design, job)
    return design


def cautions(design: Design, job: ResponseJob) -> Iterator[str]:
    for name, values in design.covariates.items():
        if gaps := int((values == MISSING if is_text(values) else np.isnan(values)).sum()):
            rule = "a level of their own" if is_text(values) else "the training samples' median"
            yield f"{gaps} samples have no {name}, and were given {rule}."
    share = exchangeable_share(design.is_case, design.groups, design.strata)
    if job.evaluation.permutations and share < _FEW_EXCHANGEABLE:
        yield (
            f"Only {share:.0%} of the samples share a stratum with the other class, so the "
            "permutation test can find little. Either the covariates nearly settle the label, or "
            "there are too many: name fewer in evaluation.strata."
        )


def _classes(samples: Samples, asked: list[str]) -> tuple[tuple[str, str], list[str]]:
    names, counts = np.unique(samples.labels, return_counts=True)
    known = {name.casefold(): name for name in names.tolist()}
    if not asked and len(known) > 2:
        raise NosomapError(
            f"'{samples.label}' has {len(known)} classes: {', '.join(names)}. Name one or more "
            "with positive, and the rest count as negative. Or keep two with where."
        )
    for name in asked:
        if name.casefold() not in known:
            raise NosomapError(
                f"positive: no chosen sample has '{name}' in '{samples.label}'. "
                + suggest(name, known.values())
            )
    rarer = str(names[0] if counts[0] < counts[1] else names[1])
    positive = [known[name.casefold()] for name in asked] or [rarer]
    if not (negative := [name for name in known.values() if name not in positive]):
        raise NosomapError("positive names every class. Leave one out to be the negative class.")
    return (" or ".join(negative), " or ".join(positive)), positive


def _refuse_repeats(samples: Samples) -> None:
    """A person on both sides of a split is recognised, and that passes for prediction."""
    otherwise = "If every sample is from a different person, set independent = true."
    columns = {name: as_text(samples.sheet[name]).drop_nulls() for name in samples.sheet.columns}
    for name, values in columns.items():
        if re.fullmatch(_PERSON, name) and 1 < values.n_unique() < len(values):
            raise NosomapError(
                f"Several samples have the same {name}, and a person must not be on both sides of "
                f'a split. Set group = "{name}". {otherwise}'
            )
    for name, values in columns.items():
        if re.fullmatch(_OCCASION, name) and 1 < values.n_unique() <= len(values) / 3:
            raise NosomapError(
                f"The samples have {values.n_unique()} values of {name}, so they look like repeats "
                "of the same people, who must not be on both sides of a split. Keep one, as with "
                f"where = \"{name} = '{values[0]}'\", or set group to the column that names the "
                f"person. {otherwise}"
            )


def covariate_values(column: pl.Series) -> Array:
    """Floats if every known value is a number, and otherwise text."""
    text = as_text(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.is_finite().sum() == text.count():
        return numbers.to_numpy()
    return covariate_levels(column)


def covariate_levels(column: pl.Series) -> NDArray[np.str_]:
    return np.array(as_text(column).fill_null(MISSING).to_list(), dtype=str)


def _check_covariate(name: str, values: Array) -> None:
    count = len(np.unique(values))
    if count < 2:
        raise NosomapError(f"covariates: every chosen sample has the same {name}. Leave it out.")
    if is_text(values) and count > MAX_CLASSES:
        raise NosomapError(
            f"covariates: {name} is text with {count} different values, and can have at most "
            f"{MAX_CLASSES}. If it is a measurement, write it in plain numbers."
        )


def _strata(columns: list[Array], count: int) -> Codes:
    """Every combination of the columns' levels, with numbers in thirds unless they are few."""
    if not columns:
        return np.zeros(count, np.intp)
    filled = [c if is_text(c) else np.nan_to_num(c, nan=_BELOW_ALL) for c in columns]
    # Batches and sites are often numbered.
    filled = [c.astype(str) if len(set(c)) <= count / _PER_LEVEL else c for c in filled]
    return np.unique(Discretiser().learn(filled).codes(filled), axis=0, return_inverse=True)[1]


def _check_sizes(design: Design, job: ResponseJob) -> None:
    """Every split has as many groups of each class as the first."""
    fraction, unit = job.evaluation.test_fraction, "groups" if job.group else "samples"
    is_test = stratified_holdout(design.is_case, design.groups, fraction, job.seed, 0)
    for name, rows in zip(design.classes, (~design.is_case, design.is_case), strict=True):
        tested, trained = (len(set(design.groups[rows & side])) for side in (is_test, ~is_test))
        if tested < FEWEST_TESTED or trained < FEWEST_TRAINED:
            enough = tested + trained >= FEWEST_TESTED + FEWEST_TRAINED
            raise NosomapError(
                f"The class '{name}' is too small to split: its {tested + trained} {unit} give "
                f"{tested} to test and {trained} to train, and a split needs {FEWEST_TESTED} and "
                f"{FEWEST_TRAINED}. "
                + ("Set evaluation.test_fraction = 0.4, or add" if enough else "Add")
                + " samples, as by widening where or by naming several classes in positive."
            )
