"""Chooses whom word2vec learns from, and stores its vectors."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from sklearn.frozen import FrozenEstimator

from nosomap.methods.embedding import CodeEmbedder
from nosomap.studies.diagnosis.job import EmbeddingSettings
from nosomap.studies.diagnosis.sample import FROM_TOKEN, TOKEN, Sample, Split, scan


def _outsiders(sample: Sample, corpus: Sequence[Path]) -> pl.LazyFrame:
    return scan(corpus).join(scan([sample.cohort]), on="subject_id", how="anti")


def has_outsiders(sample: Sample, corpus: Sequence[Path]) -> bool:
    """Whether the patients outside the cohort are at least as many as those in it."""
    if not corpus:
        return False
    frames = _outsiders(sample, corpus), scan([sample.cohort])
    outside, inside = (frame.select(pl.len()).collect().item() for frame in frames)
    return bool(outside >= inside)


def embed(
    out: Path,
    sample: Sample,
    split: Split | None,
    corpus: Sequence[Path],
    settings: EmbeddingSettings,
    seed: int,
) -> None:
    """Learn from a random draw of outsiders, and from the training patients of `split` if given.

    `as_published` learns from the cohort itself, test patients included.
    """
    if sample.design.protocol == "as_published":
        histories = sample.patients()["codes"]
    else:
        drawn = (
            _outsiders(sample, corpus)
            .sort("lot", "subject_id")
            .filter(pl.col("code_count").cum_sum() <= settings.max_codes)
            .select("subject_id", "codes")
        )
        histories = drawn.collect()["codes"]
        if split:
            patients = sample.patients()
            training = patients.filter(~split.test_rows(sample.design, patients))
            histories = pl.concat([histories, training["codes"]])
    embedder = CodeEmbedder(settings.dimensions, epochs=settings.epochs, random_state=seed)
    embedder.fit(histories)
    vectors = pl.DataFrame(
        {"token": embedder.codes_, "vector": embedder.vectors_},
        schema={"token": pl.String, "vector": pl.Array(pl.Float32, settings.dimensions)},
    )
    vectors.select(*FROM_TOKEN, "vector").write_parquet(out / "embeddings.parquet")


def stored_embedder(file: Path) -> FrozenEstimator:
    stored = scan([file]).select(TOKEN, "vector").collect()
    embedder = CodeEmbedder.from_vectors(stored["token"].to_list(), stored["vector"].to_numpy())
    return FrozenEstimator(embedder)
