"""Looks at the values before any model does: their shape, their spread, and twin samples."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from nosomap.arrays import Array, Flags
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.response.whole_fit import named_features

_QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_TWIN_GAP, _FEATURES_TO_TELL = 0.3, 200
_FEWEST_FOR_NORMALITY = 8
_BLOCK = 5_000


def check_values(out: Path, matrix: Matrix, design: Design, recipe: Recipe) -> None:
    X, preparation = matrix.whole(), recipe.preparation().set_params(scale=True)
    standard = preparation.fit_transform(X)
    blocks = np.array_split(standard, 1 + standard.shape[1] // _BLOCK, axis=1)
    normal, equal = np.hstack([_tests(block.astype(float), design.is_case) for block in blocks])
    features = named_features(matrix.features)[preparation.kept_].select("feature_id")
    features.with_columns(
        mean=preparation.centre_, sd=preparation.scale_, normality_p=normal, equal_spread_p=equal
    ).fill_nan(None).write_parquet(out / "feature_checks.parquet")

    quantiles = np.nanquantile(X, list(_QUANTILES.values()), axis=1)
    pl.DataFrame(
        {
            "sample_id": design.ids,
            "is_case": design.is_case,
            "missing": np.isnan(X).mean(axis=1),
            **dict(zip(_QUANTILES, quantiles, strict=True)),
            "twin": pl.Series(_twins(standard, design), dtype=pl.String),
        }
    ).write_parquet(out / "sample_checks.parquet")


def _tests(block: Array, is_case: Flags) -> Array:
    """D'Agostino and Pearson's p of what the class leaves, and Brown and Forsythe's."""
    classes = block[is_case], block[~is_case]
    left = np.vstack([values - values.mean(axis=0) for values in classes])
    p, varies = np.full((2, block.shape[1]), np.nan), left.std(axis=0) > 1e-6
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(block) >= _FEWEST_FOR_NORMALITY:
            p[0, varies] = stats.normaltest(left[:, varies]).pvalue
        p[1] = stats.levene(*classes, axis=0).pvalue
    return p


def _twins(standard: Array, design: Design) -> list[str | None]:
    """For each sample, one of another group that is far more like it than any third is."""
    if standard.shape[1] < _FEATURES_TO_TELL:
        return [None] * len(standard)
    alike = np.asarray(np.corrcoef(standard, dtype=np.float32))
    alike[design.groups[:, None] == design.groups] = -1
    nearest, (second, first) = alike.argmax(axis=1), np.sort(alike, axis=1)[:, -2:].T
    stands_out = first - second > _TWIN_GAP
    mutual = (nearest[nearest] == np.arange(len(nearest))) & stands_out & stands_out[nearest]
    return [str(design.ids[at]) if twin else None for at, twin in zip(nearest, mutual, strict=True)]
