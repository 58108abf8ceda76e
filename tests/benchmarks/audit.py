"""The feature SOM, the label auditor and the audit study."""

import warnings

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import SHARED, Result, fastest, nosomap, peak_megabytes

from nosomap import FeatureSOM, LabelAuditor, NSVASelector, Preparation, simulate_snp
from omics import flipped, real_matrix, two_classes

SNPS, SAMPLES = 627_693, 203
SEEDS = range(1_000, 1_020)


def intensities(features, seed):
    """Simulated samples x features, with a long-tailed spectrum like an array's."""
    sizes = 20 / np.arange(1, 41, dtype=np.float32) ** 0.7
    loadings = np.random.default_rng(0).standard_normal((SAMPLES, 40), np.float32) * sizes
    rng = np.random.default_rng([1, seed])
    values = rng.standard_normal((SAMPLES, features), np.float32)
    values *= 8
    values += loadings @ rng.standard_normal((40, features), np.float32) + 60
    return values


def som(scratch):
    from xpysom import XPySom

    matrices = {"gse71443": real_matrix(SHARED, "gse71443")[0], "simulated": intensities(SNPS, 0)}
    for name, X in matrices.items():
        rows = np.ascontiguousarray(X.T, np.float32)

        def peer(rows=rows):
            trained = XPySom(20, 20, rows.shape[1], random_seed=0, xp=np)
            trained.train(rows, 30)
            return trained

        # This radius is about XPySom's last one, so both trade the two errors alike.
        ours = FeatureSOM(radius=0.6, random_state=0)
        (seconds, _), (theirs, trained) = fastest(
            lambda X=X, ours=ours: ours.fit(X), peer, rounds=5 if name == "gse71443" else 1
        )
        some = rows[:50_000]
        note = (
            f"errors {ours.quantisation_error_:.1f}, {ours.topographic_error_:.3f}; XPySom's "
            f"{trained.quantization_error(some):.1f}, {trained.topographic_error(some):.3f}"
        )
        what = f"FeatureSOM, {name}, {X.shape[1]:,} x {X.shape[0]}"
        yield Result(what, seconds, "XPySom", theirs, note=note)


def intensity_block(block_info):
    here = block_info[None]
    return intensities(here["chunk-shape"][1], here["chunk-location"][1])


def som_beyond_memory(scratch):
    """Its 5.1 GB are more than the workers have, so each pass makes the blocks again."""
    chunks = da.core.normalize_chunks((SAMPLES, 50_000), (SAMPLES, 10 * SNPS))
    X = da.map_blocks(intensity_block, chunks=chunks, meta=np.empty((0, 0), np.float32))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **local) as cluster,
        Client(cluster) as client,
    ):
        ((seconds, fitted),) = fastest(lambda: FeatureSOM(random_state=0).fit(X), rounds=1)
        peak = max(client.run(peak_megabytes).values())
    note = f"errors {fitted.quantisation_error_:.1f}, {fitted.topographic_error_:.3f}"
    yield Result(
        f"FeatureSOM, {10 * SNPS:,} x 203, two 2 GB workers", seconds, "", None, peak, note
    )


def _cleanlab(X, given, seed):
    from cleanlab.filter import find_label_issues

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    probabilities = cross_val_predict(model, X, given, cv=folds, method="predict_proba")
    with warnings.catch_warnings(action="ignore"):
        doubted = find_label_issues(given, probabilities, n_jobs=1)
    return np.where(doubted, probabilities.argmax(axis=1), given)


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

            (seconds, ours), *peers = fastest(
                left(lambda X, g, s: LabelAuditor(random_state=s).fit(X, g).suggested_labels_, X),
                *(left(_cleanlab, form) for form in forms),
                rounds=1,
            )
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

        ((seconds, count),) = fastest(changed, rounds=1)
        yield Result(
            f"LabelAuditor, {name}, shuffled", seconds / 100, note=f"{count} of 100 changed"
        )


def nsva(scratch):
    from sklearn.decomposition import TruncatedSVD

    for X in (real_matrix(SHARED, "gse71443")[0], np.abs(intensities(SNPS, 0))):
        (seconds, _), (theirs, _) = fastest(
            lambda X=X: NSVASelector().fit(X), lambda X=X: TruncatedSVD(1, random_state=0).fit(X)
        )
        yield Result(f"NSVASelector, {X.shape[1]:,} x 203", seconds, "TruncatedSVD", theirs)


def study(scratch):
    workspace, job = scratch / "audit", scratch / "audit.toml"
    job.write_text('study = "audit"\ndata = "snp"\nlabel = "diagnosis"')
    for features in (20_000, SNPS):
        files = simulate_snp(scratch / f"snp{features}", seed=11, features=features)
        for what, arguments in (
            ("load", ("load", files, "--name", "snp", "--replace")),
            ("run audit", ("run", job)),
        ):
            ((seconds, peak),) = fastest(lambda a=arguments: nosomap(workspace, *a), rounds=1)
            yield Result(f"{what}, {features:,} simulated SNPs x 203", seconds, megabytes=peak)


BENCHMARKS = [som, som_beyond_memory, nsva, relabelling, shuffled, study]
