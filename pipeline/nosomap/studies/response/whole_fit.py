"""Fits the pipeline to all samples. That describes the data, and tests nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import zscore

from nosomap.methods.classifier_panel import Features
from nosomap.methods.response_model import ResponseModel
from nosomap.storage.frames import scan
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe

HEAT_MAP_FEATURES = 30
_TEXT, _WHOLE, _REAL = pl.String, pl.Int64, pl.Float64


def named_features(files: Sequence[Path]) -> pl.DataFrame:
    """Each feature's `row` in the matrix, `feature_id` and `gene_symbol`."""
    features = scan(list(files)).with_row_index("row")
    annotated = "gene_symbol" in features.collect_schema()
    symbol = pl.col("gene_symbol") if annotated else pl.lit(None, _TEXT)
    return features.select(pl.col("row").cast(_WHOLE), "feature_id", gene_symbol=symbol).collect()


def fit_everyone(out: Path, matrix: Matrix, design: Design, recipe: Recipe) -> None:
    X, features = matrix.whole(), named_features(matrix.features)
    model = recipe.pipeline(["bayes_net"], recipe.job.seed)
    labels = np.array(design.classes)[design.is_case.astype(int)]
    model.fit(X, labels, covariates=design.covariates, groups=design.groups)
    seen, plaid = model.features(X, design.covariates), model.plaid_
    network = model.panel_.classifiers["bayes_net"][1]
    tables = {
        "genes": features[model.preparation_.kept_].with_columns(
            vip=model.selector_.scores_, selected=model.selector_.support_
        ),
        "representatives": pl.DataFrame(
            {
                "representative": model.names_,
                "bicluster": plaid.bicluster_ + 1,
                "variance_share": plaid.explained_variance_ratio_,
            }
        ).with_columns(pl.col("bicluster").replace(0, None)),
        "network": pl.DataFrame({"bif": [network.to_bif()]}),
        "network_edges": _frame(network.edges_, parent=_TEXT, child=_TEXT),
        **_biclusters(model, seen, design, features),
    }
    for table, frame in tables.items():
        labelled = frame.select(pl.lit(recipe.protocol).alias("protocol"), pl.all())
        labelled.write_parquet(out / f"{table}.parquet")
    loadings = dict(zip(model.names_, plaid.components_, strict=True))
    pl.DataFrame({"row": model.selected_, **loadings}).write_parquet(out / "loadings.parquet")
    pl.DataFrame(dict(seen.representatives)).write_parquet(out / "scores.parquet")


def _frame(rows: Sequence[Any], **columns: Any) -> pl.DataFrame:
    return pl.DataFrame(rows, columns, orient="row")


def _biclusters(
    model: ResponseModel, seen: Features, design: Design, features: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    plaid, values = model.plaid_, seen.genes[:, model.selector_.support_]
    summary, members, samples = [], [], []
    layers = zip(plaid.rows_, plaid.columns_, plaid.effects_, strict=True)
    for number, (inside, columns, effect) in enumerate(layers, 1):
        block, rows = values[:, columns], model.selected_[columns]
        shifts = block[inside].mean(axis=0) - block[~inside].mean(axis=0)
        order = np.argsort(-np.sign(effect) * shifts, kind="stable")
        summary.append((number, len(rows), inside.sum(), design.is_case[inside].sum(), effect))
        members += [(number, rank, rows[at], shifts[at]) for rank, at in enumerate(order, 1)]
        profiles = zscore(block[:, order[:HEAT_MAP_FEATURES]])
        of_samples = (each.tolist() for each in (design.ids, design.is_case, inside, profiles))
        samples += [(number, *row) for row in zip(*of_samples, strict=True)]
    counts = dict.fromkeys(("bicluster", "features", "samples", "positives"), _WHOLE)
    flags = dict.fromkeys(("is_case", "member"), pl.Boolean)
    return {
        "biclusters": _frame(summary, **counts, effect=_REAL),
        "bicluster_features": _frame(
            members, bicluster=_WHOLE, rank=_WHOLE, row=_WHOLE, shift=_REAL
        )
        .join(features, on="row", maintain_order="left")
        .select("bicluster", "rank", "feature_id", "gene_symbol", "shift"),
        "bicluster_samples": _frame(
            samples, bicluster=_WHOLE, sample_id=_TEXT, **flags, profile=pl.List(_REAL)
        ),
    }
