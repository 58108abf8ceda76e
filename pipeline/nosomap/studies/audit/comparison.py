"""Compares classifiers trained before and after relabelling, over shares of the features."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nosomap.arrays import Codes, Floats
from nosomap.evaluation.class_metrics import LARGEST, class_metrics
from nosomap.evaluation.intervals import difference
from nosomap.evaluation.metrics import Measured, resample_groups
from nosomap.evaluation.summary import metrics
from nosomap.methods.pmap_classifiers import PmapClassifier
from nosomap.methods.subtypes import Clustering, relabel_by_subtype
from nosomap.settings import Protocol
from nosomap.storage.frames import read
from nosomap.studies.audit.cases import EVERYONE, Cases
from nosomap.studies.audit.filters import Selection
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.audit.maps import imputed, new_map, scores_of, standardise, top_share
from nosomap.studies.audit.relabelling import mixture_rule, subtype_rule, subtypes_of
from nosomap.studies.omics.values import Matrix

GAIN = "gain"


def compare(
    out: Path,
    matrix: Matrix,
    selection: Selection,
    cases: Cases,
    job: AuditJob,
    protocol: Protocol,
    repeat: int,
) -> None:
    """Write one split's `predictions`, and their metrics as `repeats`.

    Under holdout only training labels change. As published, the map and the new labels come from
    all samples, and the new labels also mark the test.
    """
    split = f"repeat{repeat}"
    train, published = cases.splits[split], protocol == "as_published"
    after = cases.given.copy()
    if not published and job.rule == "mixture":
        after[train] = mixture_rule(matrix, selection, split, cases, job)(after[train]).labels
    weights = resample_groups(cases.groups[~train], job.seed + repeat)
    models = [*job.evaluation.models, "majority"]
    predictions, repeats = [], []
    for percent, pmaps in _maps(matrix, selection, EVERYONE if published else split, cases, job):
        if published:
            subtypes = Clustering("dbscan", job.subtypes.min_samples, as_published=True)(pmaps)
            after = relabel_by_subtype(subtypes, cases.given)[0]
        elif job.rule == "subtypes":
            after[train] = subtype_rule(subtypes_of(pmaps[train], job))(cases.given[train]).labels
        for model in models:
            key = {
                "protocol": protocol,
                "features": f"{percent}%",
                "model": model,
                "repeat": repeat,
            }
            own = job.own(model)
            classifier = PmapClassifier(model, job.seed + repeat, own.template if own else None)
            measured, called = {}, np.empty(0, int)
            for variant, labels in (("before", cases.given), ("after", after)):
                if variant == "before" or (after != cases.given)[train].any():
                    classifier.fit(pmaps[train], labels[train], cases.groups[train])
                    called = classifier.predict(pmaps[~train])
                measured[variant] = class_metrics(labels[~train], called, weights)
                predictions.append(_predicted(key, variant, cases, ~train, labels, called))
            measured[GAIN] = {m: measured["after"][m] - v for m, v in measured["before"].items()}
            repeats += [
                {**key, "variant": variant, "metric": metric}
                | asdict(Measured(values[0], values[1:].var(ddof=1), float(len(called))))
                for variant, each in measured.items()
                for metric, values in each.items()
            ]
    pl.concat(predictions).write_parquet(out / "predictions.parquet")
    pl.DataFrame(repeats).write_parquet(out / "repeats.parquet")


def _maps(
    matrix: Matrix, selection: Selection, split: str, cases: Cases, job: AuditJob
) -> Iterator[tuple[int, Floats]]:
    """Every sample's pMAP at each percentage, from a map of the split's training samples."""
    train = cases.splits[split]
    values = imputed(matrix, selection.mapped(split), train, job)
    scores = scores_of(values, train)
    if job.preparation.scale:
        standardise(values, train)
    for percent in sorted(job.evaluation.percentages, reverse=True):
        kept = top_share(scores, percent / 100)
        som = new_map(job).fit(values[np.ix_(kept, train)].T)
        pmaps = np.empty((len(train), som.grid_.units))
        pmaps[train] = som.codebook_.T
        if not train.all():
            pmaps[~train] = som.transform(values[np.ix_(kept, ~train)].T)
        yield percent, pmaps


def _predicted(
    key: dict[str, Any], variant: str, cases: Cases, is_test: Any, labels: Codes, called: Codes
) -> pl.DataFrame:
    tested = {
        "sample_id": np.array(cases.ids)[is_test],
        "label": cases.names(labels[is_test]),
        "predicted": cases.names(called),
    }
    return pl.DataFrame({**key, "variant": variant, **tested})


def summarise(out: Path, files: list[Path], test_fraction: float) -> None:
    """Write `metrics`, and `comparisons`: after minus before, on the same test samples."""
    repeats = read(files)
    largest = pl.col("metric").replace_strict(LARGEST, default=1)
    shares = repeats.filter(pl.col("variant") != GAIN).with_columns(
        pl.col("value") / largest, pl.col("variance") / largest**2
    )
    summed = metrics(shares, test_fraction)
    summed = summed.with_columns(pl.col("value", "sd", "low", "high") * largest)
    summed.write_parquet(out / "metrics.parquet")
    rows, by = [], ("protocol", "features", "model", "metric")
    for key, group in repeats.filter(variant=GAIN).group_by(by, maintain_order=True):
        gains = [Measured(*row) for row in group.select("value", "variance", "size").rows()]
        estimate, p = difference(gains, test_fraction, LARGEST.get(str(key[-1]), 1))
        rows.append({**dict(zip(by, key, strict=True)), **asdict(estimate), "p": p})
    gained = pl.DataFrame(rows, schema_overrides={"sd": pl.Float64})
    gained.write_parquet(out / "comparisons.parquet")
