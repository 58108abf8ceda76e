"""How many wrong labels the auditor leaves, and how often it changes shuffled ones."""

import warnings

import numpy as np
from peers import cleanlab
from sklearn import datasets
from timing import SHARED, Result, once

from nosomap import LabelAuditor, Preparation
from omics import flipped, real_matrix, two_classes

SEEDS = range(1_000, 1_020)

warnings.simplefilter("ignore")


def _labelled():
    for name in ("gse71443", "alon_colon", "golub_leukemia"):
        yield name, *two_classes(SHARED, name)
    # The auditor's settings were chosen without these.
    X, sheet = real_matrix(SHARED, "gse71443")
    yield "gse71443 id series", X, (sheet["id_series"] == "A").to_numpy().astype(int), None
    X, sheet = real_matrix(SHARED, "golub_leukemia")
    cell = sheet["cell"].to_numpy()
    known = np.isin(cell, ["B-cell", "T-cell"])
    yield "Golub B or T cell", X[known], (cell[known] == "T-cell").astype(int), None
    X, sheet = real_matrix(SHARED, "gse12654")
    yield "gse12654 sex", X, (sheet["sex"] == "F").to_numpy().astype(int), None
    X, y = datasets.load_wine(return_X_y=True)
    yield "wine 0 or 1", X[y < 2], y[y < 2], None
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits 4 or 9", X[np.isin(y, [4, 9])], (y[np.isin(y, [4, 9])] == 9).astype(int), None


def relabelling(scratch):
    """cleanlab gets the better of the raw and the logged matrix."""
    for name, X, y, doubted in _labelled():
        scored = np.ones(len(y), bool) if doubted is None else ~doubted
        prepared = Preparation(scale=False).fit(X)
        forms = [X] if prepared.kind_ == "as_given" else [X, prepared.transform(X)]
        for share in (0, 0.2, 0.3):
            flips = {seed: flipped(y, share, seed) for seed in (SEEDS if share else SEEDS[:1])}

            def left(suggest, X, y=y, flips=flips, scored=scored):
                return lambda: np.mean([(suggest(X, g, s) != y)[scored] for s, g in flips.items()])

            seconds, ours = once(
                left(lambda X, g, s: LabelAuditor(random_state=s).fit(X, g).suggested_labels_, X)
            )
            peers = [once(left(cleanlab, form)) for form in forms]
            theirs, least = min(time for time, _ in peers), min(wrong for _, wrong in peers)
            yield Result(
                f"LabelAuditor, {name}, {share:.0%} flipped",
                seconds / len(flips),
                "cleanlab",
                theirs / len(flips),
                note=f"{ours:.1%} left wrong; cleanlab {least:.1%}",
            )


def shuffled(scratch):
    for name in ("gse71443", "alon_colon", "golub_leukemia"):
        X, y, _ = two_classes(SHARED, name)
        shuffles = [np.random.default_rng(seed).permutation(y) for seed in range(1_000, 1_100)]

        def changed(X=X, shuffles=shuffles):
            fits = (LabelAuditor(random_state=at).fit(X, g) for at, g in enumerate(shuffles))
            return sum(
                (f.suggested_labels_ != g).any() for f, g in zip(fits, shuffles, strict=True)
            )

        seconds, count = once(changed)
        yield Result(
            f"LabelAuditor, {name}, shuffled", seconds / 100, note=f"{count} of 100 changed"
        )


BENCHMARKS = [relabelling, shuffled]
