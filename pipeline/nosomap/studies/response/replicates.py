"""Runs a batch of replicates, and records what each predicted and what it was made of."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from nosomap.arrays import Array, Ints
from nosomap.evaluation.metrics import values_only
from nosomap.methods.classifier_panel import Features, Panel, rows_of
from nosomap.methods.comparators import RadialSVM
from nosomap.methods.covariates import Columns
from nosomap.methods.own_classifier import OwnClassifier
from nosomap.methods.response_model import ResponseModel
from nosomap.storage.frames import read
from nosomap.studies.omics.values import Matrix
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.response.splitting import Split, by_sample, checked_already, refit

THRESHOLD = 0.5
SAME_LOADINGS, SAME_VALUES = 0.25, 0.7
_FEATURES = {"table": "representatives"}
_TEXT = pl.String
_MODEL = {"features": _TEXT, "model": _TEXT}
_COLUMNS: dict[str, dict[str, Any]] = {
    "predictions": _MODEL | {"sample_id": _TEXT, "is_case": pl.Boolean, "probability": pl.Float64},
    "repeats": _MODEL | {"metric": _TEXT, "value": pl.Float64},
    "replicates": dict.fromkeys(("biclusters", "representatives", "unseen_levels"), pl.Int64),
    "nodes": {"node": _TEXT},
    "edges": {"parent": _TEXT, "child": _TEXT},
}


@dataclass(frozen=True)
class _Outcome:
    """`same_as` names the whole-data representative that each of this fit's stands for."""

    panel: Panel
    test: Features
    biclusters: int | None
    same_as: dict[str, str]


def run_replicates(
    out: Path,
    matrix: Matrix,
    design: Design,
    recipe: Recipe,
    repeats: range,
    loadings: Path,
    scores: Path,
) -> None:
    """`loadings` and `scores` are the representatives of the fit to all samples.

    Under `holdout` they only lend their names to a replicate's nodes, once it has been fitted.
    """
    X, splits = by_sample(matrix), [Split.of(design, recipe.job, repeat) for repeat in repeats]
    selected = np.zeros(X.shape[1], np.int64)
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    with checked_already():
        if recipe.protocol == "holdout":
            outcomes = _refitted(X, design, recipe, splits, loadings, scores, selected)
        else:
            outcomes = _as_published(X, design, recipe, splits, scores)
        for repeat, split, outcome in zip(repeats, splits, outcomes, strict=True):
            for table, row in _records(design, split, outcome):
                rows[table].append((repeat, *row))
    labels = {"protocol": recipe.protocol, "variant": recipe.job.evaluation.resampling}
    for table, columns in _COLUMNS.items():
        frame = pl.DataFrame(rows[table], {"repeat": pl.Int64, **columns}, orient="row")
        if table == "predictions":
            frame = frame.with_columns(called=pl.col("probability") > THRESHOLD)
        frame = frame.select(*(pl.lit(v).alias(name) for name, v in labels.items()), pl.all())
        frame.fill_nan(None).write_parquet(out / f"{table}.parquet")
    counts = pl.DataFrame({"row": np.flatnonzero(selected), "times": selected[selected > 0]})
    counts.write_parquet(out / "selected.parquet")


def _refitted(
    X: Array,
    design: Design,
    recipe: Recipe,
    splits: list[Split],
    loadings: Path,
    scores: Path,
    selected: Ints,
) -> Iterator[_Outcome]:
    whole_loadings, whole_scores = _arrays(loadings), _arrays(scores)
    for split in splits:
        model, test = refit(X, design, recipe, recipe.models, split)
        selected[model.selected_] += 1
        same_as = _matched(model, test, whole_loadings, rows_of(whole_scores, split.test))
        yield _Outcome(model.panel_, test, len(model.plaid_.rows_), same_as)


def _as_published(
    X: Array, design: Design, recipe: Recipe, splits: list[Split], scores: Path
) -> Iterator[_Outcome]:
    """Only the classifiers are refitted: the representatives have seen every label."""
    representatives = _arrays(scores)
    everyone = Features(recipe.preparation().fit_transform(X), representatives, design.covariates)
    for split in splits:
        train, is_case = everyone.take(split.train), design.is_case[split.train]
        panel = Panel.fit(
            recipe.classifiers(recipe.models), train, is_case, split.weights, split.seed
        )
        yield _Outcome(panel, everyone.take(split.test), None, {n: n for n in representatives})


def _arrays(file: Path) -> Columns:
    return {column.name: column.to_numpy() for column in read(file)}


def _matched(
    model: ResponseModel, test: Features, loadings: Columns, scores: Columns
) -> dict[str, str]:
    """Pair representatives one to one, if they share genes and agree on the test samples.

    On the training samples, any two that were selected for the label would agree.
    """
    names, count = list(scores), len(model.names_)
    _, ours, theirs = np.intersect1d(model.selected_, loadings["row"], return_indices=True)
    shared = np.column_stack([loadings[name][theirs] for name in names])
    cosines = np.abs(model.plaid_.components_[:, ours] @ shared)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.corrcoef([*test.representatives.values(), *scores.values()])
    cosines *= (cosines >= SAME_LOADINGS) & (np.abs(np.asarray(r)[:count, count:]) >= SAME_VALUES)
    pairs = zip(*linear_sum_assignment(cosines, maximize=True), strict=True)
    return {model.names_[a]: names[b] for a, b in pairs if cosines[a, b]}


def _gives_probabilities(classifier: Any) -> bool:
    """An SVM's score is no probability."""
    if isinstance(classifier, OwnClassifier):
        return hasattr(classifier.estimator_, "predict_proba")
    return not isinstance(classifier, RadialSVM)


def _records(design: Design, split: Split, outcome: _Outcome) -> Iterator[tuple[str, Any]]:
    panel, test, is_case = outcome.panel, outcome.test, design.is_case[split.test]
    samples = design.ids[split.test].tolist(), is_case.tolist()
    for model, probability in panel.probabilities(test).items():
        inputs, classifier = panel.classifiers[model]
        key = _FEATURES.get(inputs, inputs), model
        for row in zip(*samples, probability.tolist(), strict=True):
            yield "predictions", (*key, *row)
        for metric in values_only(is_case, probability, THRESHOLD).items():
            if metric[0] != "brier" or _gives_probabilities(classifier):
                yield "repeats", (*key, *metric)
    unseen = panel.coding.unseen(test.covariates)
    yield "replicates", (outcome.biclusters, len(test.representatives), unseen)

    nodes = outcome.same_as | {name: name for name in (design.label, *design.covariates)}
    yield from (("nodes", (node,)) for node in nodes.values())
    if "bayes_net" in panel.classifiers:
        for parent, child in panel.classifiers["bayes_net"][1].edges_:
            if parent in nodes and child in nodes:
                yield "edges", (nodes[parent], nodes[child])
