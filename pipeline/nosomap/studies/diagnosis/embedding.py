"""Chooses whom word2vec learns from, and stores its vectors."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import polars as pl
from sklearn.frozen import FrozenEstimator

from nosomap.methods.embedding import CodeEmbedder
from nosomap.storage.frames import scan
from nosomap.studies.diagnosis.job import EmbeddingSettings
from nosomap.studies.diagnosis.sample import FROM_TOKEN, TOKEN, Sample, Split


def _outsiders(sample: Sample, corpus: Sequence[Path]) -> Iterator[pl.LazyFrame]:
    """A bucket at a time, so that the population is never in memory."""
    members = scan(sample.cohort).select("subject_id").collect().lazy()
    return (scan(bucket).join(members, on="subject_id", how="anti") for bucket in corpus)


def _drawn(sample: Sample, corpus: Sequence[Path], max_codes: int) -> pl.Series:
    """The histories of the outsiders with the lowest lots, up to `max_codes` codes."""
    before = pl.col("code_count").cum_sum() - pl.col("code_count")
    drawn: list[pl.LazyFrame] = []
    for bucket in _outsiders(sample, corpus):
        # The first patient past the cap stays until the end, to bar those with later lots.
        ranked = pl.concat([*drawn, bucket]).sort("lot", "subject_id")
        drawn = [ranked.filter(before <= max_codes).collect().lazy()]
    return drawn[0].filter(pl.col("code_count").cum_sum() <= max_codes).collect()["codes"]


def has_outsiders(sample: Sample, corpus: Sequence[Path]) -> bool:
    """Whether the patients outside the cohort are at least as many as those in it."""
    counts = (bucket.select(pl.len()).collect().item() for bucket in _outsiders(sample, corpus))
    inside = scan(sample.cohort).select(pl.len()).collect().item()
    return any(outside >= inside for outside in accumulate(counts))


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
        histories = _drawn(sample, corpus, settings.max_codes)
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
