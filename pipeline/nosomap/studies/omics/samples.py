"""Chooses an omics job's samples, with their labels, groups and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nosomap.arrays import Flags, Ints
from nosomap.errors import NosomapError, suggest
from nosomap.storage.frames import read
from nosomap.storage.session import session, sql_errors
from nosomap.storage.store import Schema
from nosomap.studies.omics.job import OmicsJob

MAX_CLASSES = 20
_UNKNOWN = ["", "na", "n/a", "nan", "null", "--", "-", "?"]


@dataclass(frozen=True)
class Samples:
    """One entry per chosen sample. `positions` are their columns in the matrix.

    `groups` numbers the people: with no `group` in the job, each sample is one. `sheet` has the
    chosen rows of the table `samples`, and `label` and `covariates` name columns of it.
    """

    positions: list[int]
    ids: list[str]
    labels: NDArray[np.str_]
    groups: Ints
    sheet: pl.DataFrame
    label: str
    covariates: list[str]
    notes: list[str]


def require_values(dataset: Schema) -> None:
    if not dataset.details["block_sizes"]:
        raise NosomapError(f"'{dataset.name}' has no values. Load its matrix with its samples.")


def choose_samples(dataset: Schema, job: OmicsJob) -> Samples:
    """The samples that pass `where` and have a label. There are at least two classes."""
    require_values(dataset)
    sheet = read(dataset.files("samples"))
    label = column_named(sheet, "label", job.label)
    covariates = [column_named(sheet, "covariates", name) for name in job.covariates]
    group = job.group and column_named(sheet, "group", job.group)
    if label in covariates:
        raise NosomapError(f"'{label}' is the label, so it cannot also be a covariate.")
    if label == group:
        raise NosomapError(
            f"'{label}' is the label, so it cannot also be the group. Set group to the column "
            "that names the person, or leave it out."
        )

    wanted = passing(dataset, job.where, sheet) if job.where else np.ones(sheet.height, bool)
    labels = as_text(sheet[label])
    chosen = wanted & labels.is_not_null().to_numpy()
    notes = []
    if unlabelled := int((wanted & ~chosen).sum()):
        notes.append(f"{unlabelled} of {wanted.sum()} samples have no {label}, and were left out.")
    sheet, labels = sheet.filter(chosen), labels.filter(chosen)
    _check_classes(label, labels.unique().sort().to_list())

    groups = np.arange(sheet.height)
    if group:
        people = as_text(sheet[group])
        if people.has_nulls():
            raise NosomapError(
                f"{people.null_count()} samples have no {group}, so they cannot be grouped. Fill "
                f'it in, or leave them out with where = "{group} IS NOT NULL".'
            )
        groups = people.rank("dense").to_numpy().astype(np.int64) - 1
    return Samples(
        np.flatnonzero(chosen).tolist(),
        sheet["sample_id"].to_list(),
        np.array(labels.to_list(), dtype=str),
        groups,
        sheet,
        label,
        covariates,
        notes,
    )


def column_named(sheet: pl.DataFrame, key: str, name: str) -> str:
    """A column, by its name in the table or as the source file spells it."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    found = [name] if name in sheet else [c for c in sheet.columns if letters(c) == letters(name)]
    if len(found) != 1:
        raise NosomapError(
            f"{key}: the samples have no column '{name}'. {suggest(name, sheet.columns)}"
        )
    return found[0]


def as_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.set(text.str.to_lowercase().is_in(_UNKNOWN).fill_null(True), None)


def passing(dataset: Schema, where: str, sheet: pl.DataFrame) -> Flags:
    with session(task=True) as db, sql_errors("where failed"):
        db.view("stored", dataset.files("samples"))
        db.execute("CREATE TABLE samples AS FROM stored")
        db.confine([])
        select = f"SELECT sample_id FROM samples WHERE (\n{where}\n)"
        if len(db.connection.extract_statements(select)) != 1:
            raise NosomapError("where must be one SQL condition, such as: sex = 'F'")
        ids = [row[0] for row in db.rows(select)]
    if not ids:
        raise NosomapError(
            f"No sample passes where = {where!r}. See their values with: "
            f'nosomap sql "FROM {dataset.name}.samples"'
        )
    return sheet["sample_id"].is_in(ids).to_numpy()


def _check_classes(label: str, classes: Sequence[str]) -> None:
    if len(classes) < 2:
        found = f"only the class '{classes[0]}'" if classes else "no value"
        raise NosomapError(
            f"The chosen samples have {found} in '{label}', and a study needs two classes. "
            "Choose another label, or widen where."
        )
    if len(classes) > MAX_CLASSES:
        raise NosomapError(
            f"'{label}' has {len(classes):,} different values, and a label can have at most "
            f"{MAX_CLASSES}. Choose a column of classes, not of ids or measurements."
        )
    spelled: dict[str, str] = {}
    for name in classes:
        if (other := spelled.setdefault(name.casefold(), name)) != name:
            raise NosomapError(
                f"'{label}' has both '{other}' and '{name}'. If they are one class, spell them "
                "alike in the sample sheet; if not, give them different names."
            )
