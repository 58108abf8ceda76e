"""Groups by sex and age, and what is measured within one."""

import numpy as np
import polars as pl

from nosomap.arrays import Array, Flags, Floats
from nosomap.evaluation.delong import auc, delong
from nosomap.evaluation.metrics import Measured

_UNKNOWN = "unknown"
_AGE_GROUPS = {"0-17": 18, "18-39": 40, "40-64": 65, "65+": 131}
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
_MOST_LEVELS = 8


def memberships(people: pl.DataFrame) -> pl.DataFrame:
    """The columns `sex` and `age` as `subgroup`, in a row each, such as 'age: 40-64'.

    One that is the same for everybody, or that is no category, gives no rows.
    """
    age = pl.coalesce(
        pl.when(pl.col("age").is_between(0, end, closed="left")).then(pl.lit(name))
        for name, end in _AGE_GROUPS.items()
    )
    sex = pl.col("sex").str.to_lowercase().replace(_SEXES)
    levels = people.with_columns(sex.fill_null(_UNKNOWN), age.fill_null(_UNKNOWN).alias("age"))
    return pl.concat(
        levels.filter(pl.col(name).n_unique().is_between(2, _MOST_LEVELS)).select(
            pl.exclude("sex", "age"), subgroup=f"{name}: " + pl.col(name)
        )
        for name in ("sex", "age")
    )


def _share(hits: Flags) -> Measured:
    if not len(hits):
        return Measured(np.nan, np.nan, 0)
    mean = int(hits.sum()) / len(hits)
    return Measured(mean, mean * (1 - mean) / len(hits), len(hits))


def discrimination(
    is_case: Flags, probability: Floats, called: Flags, *, variance: bool = True
) -> dict[str, Measured]:
    """AUC, TPR and TNR. A test set can lack one class of a small group, and then gives NaN."""
    cases = int(is_case.sum())
    fewer = min(cases, len(is_case) - cases)
    if variance and fewer > 1:
        value, covariance = delong(is_case, probability)
        area = Measured(value[0], covariance[0, 0], fewer)
    else:
        area = Measured(auc(is_case, probability) if fewer else np.nan, np.nan, fewer)
    return {"auc": area, "tpr": _share(called[is_case]), "tnr": _share(~called[~is_case])}


def accuracy(label: Array, predicted: Array) -> dict[str, Measured]:
    return {"accuracy": _share(label == predicted)}
