"""Every public estimator, small and large, against what a Python user would otherwise run."""

import warnings
from functools import partial

import numpy as np
import peers
import polars as pl
from inputs import PROBES, SEED, SNPS, histories, intensities, two_groups
from sklearn import neighbors
from sklearn.cluster import SpectralCoclustering
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.metrics import consensus_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from threadpoolctl import threadpool_limits
from timing import SHARED, compared

import nosomap
import planted
from omics import flipped, real_matrix

warnings.simplefilter("ignore")


def _shape(X):
    return "{:,} x {:,}".format(*X.shape)


def _halves(X, y):
    half = len(y) // 2
    return X[:half], y[:half], X[half:]


def feature_som(scratch):
    matrices = {
        "Golub": lambda: np.log2(np.maximum(real_matrix(SHARED, "golub_leukemia")[0], 1)),
        "GSE71443": lambda: real_matrix(SHARED, "gse71443")[0],
        "simulated": lambda: intensities(SNPS),
    }
    for name, made in matrices.items():
        X = made()
        rows = np.ascontiguousarray(X.T, np.float32)
        others = {"XPySom": partial(peers.xpysom, rows, np)}
        if name == "Golub":  # It visits one feature at a time, and would take hours on the largest.
            others["MiniSom"] = partial(peers.minisom, rows)
        # This radius is about XPySom's last one, so both trade the two errors alike.
        som = nosomap.FeatureSOM(radius=0.6, random_state=0)
        result, _, theirs, *_ = compared(
            f"FeatureSOM, {name} {_shape(X)}", partial(som.fit, X), others, rounds=9
        )
        some = rows[:50_000]
        yield result.noting(
            f"errors {som.quantisation_error_:.4g}, {som.topographic_error_:.3f}; XPySom's "
            f"{theirs.quantization_error(some):.4g}, {theirs.topographic_error(some):.3f}"
        )


def kernel_density(scratch):
    rng = np.random.default_rng(SEED)
    for (count, asked, dimensions), kernel, bandwidth in (
        ((2_000, 500, 8), "exponential", 0.2),
        ((20_000, 4_000, 160), "exponential", 0.2),
        ((20_000, 4_000, 160), "gaussian", 1.0),
    ):
        points, queries = (rng.normal(size=(rows, dimensions)) for rows in (count, asked))
        points[:500], queries[:200] = points[500:1000], points[:200]

        def scores(kind, points=points, queries=queries, **settings):
            return kind(**settings).fit(points).score_samples(queries)

        scores = partial(scores, kernel=kernel, bandwidth=bandwidth)
        result, ours, exact, _ = compared(
            f"KernelDensity, {kernel}, {count:,} x {asked:,} x {dimensions}",
            partial(scores, nosomap.KernelDensity),
            {
                # With one leaf, scikit-learn is exact.
                "scikit-learn, one leaf": partial(scores, neighbors.KernelDensity, leaf_size=count),
                "scikit-learn's defaults": partial(scores, neighbors.KernelDensity),
            },
        )
        yield result.noting(f"within {np.abs(ours - exact).max():.0e}")


def preparation(scratch):
    for features in (2_000, 200_000):
        X = intensities(features)
        X[::7, ::50] = np.nan
        plain = make_pipeline(VarianceThreshold(), SimpleImputer(), StandardScaler())
        result, ours, theirs = compared(
            f"Preparation, {_shape(X)}",
            partial(nosomap.Preparation(log=False).fit_transform, X),
            {"scikit-learn": partial(plain.fit_transform, X)},
        )
        yield result.noting(f"within {np.abs(ours - theirs).max():.0e}")


def nsva_selector(scratch):
    for features in (2_000, SNPS):
        X = np.abs(intensities(features))
        result, ours, theirs = compared(
            f"NSVASelector, {_shape(X)}",
            partial(nosomap.NSVASelector().fit, X),
            {"TruncatedSVD": partial(TruncatedSVD(1, random_state=0).fit, X)},
        )
        yield result.noting(f"within {np.abs(ours.scores_ - theirs.components_[0]).max():.0e}")


def label_auditor(scratch):
    for shape in ((60, 2_000), (600, PROBES)):
        X, y = two_groups(*shape)
        given = flipped(y, 0.1, SEED)
        result, ours, theirs = compared(
            f"LabelAuditor, {_shape(X)}, 10% flipped",
            partial(nosomap.LabelAuditor().fit, X, given),
            {"cleanlab": partial(peers.cleanlab, X, given, SEED)},
        )
        wrong = (np.mean(labels != y) for labels in (ours.suggested_labels_, theirs))
        yield result.noting("{:.1%} left wrong; cleanlab {:.1%}".format(*wrong))


def vip_selector(scratch):
    for shape in ((60, 2_000), (600, PROBES)):
        X, y = two_groups(*shape)
        result, ours, theirs = compared(
            f"VIPSelector, {_shape(X)}",
            partial(nosomap.VIPSelector().fit, X, y),
            {"PLSRegression": partial(peers.vip, X, y)},
        )
        yield result.noting(f"within {np.abs(ours.scores_ - theirs).max():.0e}")


def plaid_biclustering(scratch):
    for times in (1, 5):
        truth = tuple(np.repeat(mask, times, axis=1) for mask in planted.planted(SEED, 3)[1])
        X = 3.0 * truth[0].T @ truth[1]
        X += np.random.default_rng(SEED).normal(size=X.shape)
        result, *fits = compared(
            f"PlaidBiclustering, {_shape(X)}",
            partial(nosomap.PlaidBiclustering(random_state=0).fit, X),
            {
                "SpectralCoclustering": partial(
                    SpectralCoclustering(4, random_state=0).fit, X - X.min()
                )
            },
        )
        found = (consensus_score(fit.biclusters_, truth) for fit in fits)
        yield result.noting("consensus {:.2f}; the peer, another model, {:.2f}".format(*found))


def discretiser(scratch):
    for shape in ((60, 12), (100_000, 50)):
        X = two_groups(*shape)[0]
        result, ours, theirs = compared(
            f"Discretiser, {_shape(X)}",
            partial(nosomap.Discretiser().fit_transform, X),
            {"KBinsDiscretizer": partial(KBinsDiscretizer(3, encode="ordinal").fit_transform, X)},
        )
        yield result.noting(f"{np.mean(ours == theirs):.2%} of the codes agree")


def _classified(what, ours, name, peer, X, y):
    """Fit to one half, and score the other."""
    train, labels, test = _halves(X, y)
    result, *scores = compared(
        what,
        lambda: ours.fit(train, labels).predict_proba(test)[:, 1],
        {name: partial(peer, train, labels, test)},
    )
    aucs = (roc_auc_score(y[len(labels) :], each) for each in scores)
    return result.noting("AUC {:.3f}; the peer's {:.3f}".format(*aucs))


def bayes_net_classifier(scratch):
    for shape in ((120, 10), (20_000, 40)):
        X, y = two_groups(*shape)
        what = f"BayesNetClassifier, {_shape(X)}"
        yield _classified(what, nosomap.BayesNetClassifier(), "pgmpy", peers.network, X, y)


def response_model(scratch):
    for shape in ((120, 2_000), (600, PROBES)):
        X, y = two_groups(*shape)
        what, name = f"ResponseModel, {_shape(X)}", "scikit-learn and pgmpy, no plaid"
        yield _classified(what, nosomap.ResponseModel(), name, peers.response_model, X, y)


def code_embedder(scratch):
    for patients in (2_000, 50_000):
        lists, embedder = histories(patients)[0], nosomap.CodeEmbedder(epochs=3, random_state=0)
        yield compared(
            f"CodeEmbedder, {patients:,} patients",
            partial(embedder.fit_transform, lists),
            {"gensim, same settings": partial(peers.embedded, lists, 3)},
        )[0].noting("gensim does the training in both")


def diagnosis_classifier(scratch):
    for patients in (2_000, 50_000):
        ours = nosomap.DiagnosisClassifier(nosomap.CodeEmbedder(epochs=3), random_state=0)
        what, name = f"DiagnosisClassifier, {patients:,} patients", "gensim and scikit-learn"
        yield _classified(what, ours, name, peers.diagnosis_model, *histories(patients))


def enrichment(scratch):
    """From the GO files to ten gene lists' tests."""
    from nosomap.methods.enrichment import GeneSets
    from nosomap.sources.gene_annotations import read_annotations
    from nosomap.sources.gene_ontology import read_ontology
    from nosomap.studies.response.gene_sets import propagated

    files = peers.unzipped(
        SHARED / "go/go_2013-07-13.obo.gz", SHARED / "go/gene_association.sgd.gz", into=scratch
    )
    every = sorted({row[2].upper() for row in peers.gaf_rows(files[1])})
    for measured in (every[::8], every):
        rng = np.random.default_rng(SEED)
        lists = [rng.choice(measured, 50, replace=False).tolist() for _ in range(10)]

        def ours(measured=measured, lists=lists):
            ontology, pairs = read_ontology(files[0]), read_annotations(files[1], measured)[0]
            sets = GeneSets.of(ontology.terms, propagated(pairs, ontology), pl.Series(measured))
            return [sets.enrichment(pl.Series(chosen)) for chosen in lists]

        peer = {"goatools": partial(peers.goatools, *files, measured, lists)}
        yield compared(f"GO enrichment of ten lists, {len(measured):,} yeast genes", ours, peer)[0]


def replicate(scratch):
    from nosomap.evaluation.metrics import values_only
    from nosomap.storage.matrix import blocks_of
    from nosomap.studies.job_file import read_job
    from nosomap.studies.response.splitting import Split, checked_already, refit
    from nosomap.studies.response.study import check

    series = nosomap.simulate_expression(scratch / "series", seed=SEED)
    dataset = nosomap.Workspace(scratch / "workspace").load(series, "series")
    tables = {"study": "response", "data": "series", "label": "responder", "positive": "YES"}
    job = read_job(tables | {"where": "time_point = 'baseline'"})
    samples, design, recipe = check(job, dataset)
    X = np.hstack([block.read(samples.positions).T for block in blocks_of(dataset)]).copy("C")
    y, splits = design.is_case, [Split.of(design, job, repeat) for repeat in range(30)]

    def ours(split):
        with checked_already():
            model, test = refit(X, design, recipe, recipe.models, split)
            found = model.panel_.probabilities(test)
        return {name: values_only(y[split.test], p, 0.5)["auc"] for name, p in found.items()}

    def over_splits(one):
        one(splits[0])  # imports
        return lambda: pl.DataFrame([one(split) for split in splits]).mean().row(0, named=True)

    plain = "scikit-learn and pgmpy, no plaid, comparators on {}".format
    with threadpool_limits(1):
        result, *aucs = compared(
            f"{len(splits)} default response replicates, {_shape(X)}, one thread",
            over_splits(ours),
            {
                plain("10 PCs"): over_splits(partial(peers.replicate, X, y, on_genes=False)),
                plain("1,000 genes"): over_splits(partial(peers.replicate, X, y, on_genes=True)),
            },
        )
    listed = (", ".join(f"{each[model]:.2f}" for model in aucs[-1]) for each in aucs)
    yield result.noting("AUC of network, SVM, forest {}; the peers' {} and {}".format(*listed))


BENCHMARKS = [
    *(feature_som, kernel_density, preparation, nsva_selector, label_auditor, vip_selector),
    *(plaid_biclustering, discretiser, bayes_net_classifier, response_model),
    *(code_embedder, diagnosis_classifier, enrichment, replicate),
]
