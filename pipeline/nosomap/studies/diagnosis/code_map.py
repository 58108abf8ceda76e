"""Describes each diagnosis over the whole cohort. Nothing here feeds a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.manifold import TSNE

from nosomap.methods.code_density import CodeDensity
from nosomap.methods.code_lists import CodeLists
from nosomap.methods.diagnosis_classifier import BANDWIDTHS
from nosomap.privacy import SMALLEST_SHOWN
from nosomap.studies.diagnosis.embedding import stored_embedder
from nosomap.studies.diagnosis.sample import Sample, titled

MAPPED_CODES = 300
_FEWEST_MAPPED = 10


def map_codes(
    out: Path, sample: Sample, embedding: Path | None, dictionary: Sequence[Path]
) -> None:
    """Write `code_scores`: each code's patients, its densities, and its place on a t-SNE map."""
    patients = sample.patients()
    lists, is_case = CodeLists.of(patients["codes"]), patients["is_case"].to_numpy()
    counts = np.stack([~is_case, is_case]).astype(float) @ lists.bag
    density, ratio, x, y = np.full((4, len(lists.codes)), np.nan)
    if embedding:
        embedder, total = stored_embedder(embedding), counts.sum(axis=0)
        by_arm = CodeDensity(embedder, lists.codes, counts.T, BANDWIDTHS[-1], unit=True)
        density = np.logaddexp(*by_arm.log_counts(lists.codes).T) - np.log(total.sum())
        ratio = by_arm.log_ratios(lists.codes)[:, 0]
        vectors = embedder.vectors_of(lists.codes, unit=True)
        commonest = np.argsort(-total, kind="stable")[:MAPPED_CODES]
        shown = commonest[(total[commonest] >= SMALLEST_SHOWN) & vectors[commonest].any(axis=1)]
        if len(shown) >= _FEWEST_MAPPED:
            layout = TSNE(perplexity=min(20, len(shown) / 4), max_iter=500, random_state=0)
            x[shown], y[shown] = layout.fit_transform(vectors[shown]).T
    scores = pl.DataFrame(
        {
            "token": lists.codes,
            "cases": counts[1].astype(int),
            "controls": counts[0].astype(int),
            "log_density": density,
            "log_ratio": ratio,
            "x": x,
            "y": y,
        }
    )
    titled(scores.fill_nan(None), dictionary).write_parquet(out / "code_scores.parquet")
