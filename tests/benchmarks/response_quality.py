"""The response study's reference values, its honesty on noise, and its accuracy."""

import numpy as np
import polars as pl
from timing import SHARED, Result, once

import expression
import networks
import planted
from nosomap import PlaidBiclustering, VIPSelector, Workspace

NOISE_SETS = 50
# None of these seeds was used in choosing the defaults.
SEED = 7_000


def _listed(aucs):
    return ", ".join(f"{model} {value:.3f}" for model, value in aucs.items())


def references(scratch):
    folder = SHARED / "omics/gse71443"
    X = pl.read_csv(folder / "matrix.csv.gz")[:, 1:].to_numpy().T
    y = (pl.read_csv(folder / "labels.csv")["label"] != "control").to_numpy()
    theirs = pl.read_csv(SHARED / "reference/vip_ropls.csv")
    for count in (2, 3):
        seconds, selector = once(lambda count=count: VIPSelector(count).fit(X, y))
        error = np.abs(selector.scores_ - theirs[f"vip_{count}comp"].to_numpy()).max()
        yield Result(f"VIP, {count} components", seconds, note=f"error {error:.0e} against ropls")
    for name in networks.NETWORKS:
        given = networks.reference(SHARED, name)
        seconds, scores = once(lambda given=given: networks.score_error(*given))
        note = f"errors against bnlearn: {scores:.0e} and {networks.posterior_error(*given):.0e}"
        yield Result(f"Network scores and posteriors, {name}", seconds, note=note)


def plaid(scratch):
    def fit(X):
        return PlaidBiclustering(random_state=SEED).fit(X)

    new = [planted.planted(SEED + at, planted.STRENGTHS[at % 5]) for at in range(100)]
    for name, cases in (("reference", list(planted.reference_matrices(SHARED))), ("new", new)):
        seconds, found = once(lambda c=cases: [planted.consensus(fit(X), t) for X, t in c])
        note = f"mean consensus {np.mean(found):.3f}, least {min(found):.3f}"
        yield Result(f"Plaid, {len(cases)} {name} planted matrices", seconds, note=note)
    noise = [expression.noise(SEED + at, 500) for at in range(100)]
    seconds, count = once(lambda: sum(len(fit(X).rows_) > 0 for X in noise))
    yield Result("Plaid, 100 noise matrices", seconds, note=f"a layer in {count}")


def noise(scratch):
    workspace = Workspace(scratch / "noise")
    settings = {
        "evaluation.repeats": 20,
        "evaluation.permutations": 99,
        "evaluation.permutation_repeats": 5,
    }

    def one(seed):
        expression.load(workspace, "noise", expression.noise(seed, 2_000))
        run = expression.study(workspace, "noise", settings | {"seed": seed}, workers=None)
        return expression.aucs(run) | {"p": run.schema.details["permutation_test"]["p"]}

    seconds, found = once(lambda: pl.DataFrame([one(SEED + at) for at in range(NOISE_SETS)]))
    means = _listed(found.drop("p").mean().row(0, named=True))
    note = f"{(found['p'] <= 0.05).sum()} declared learned; mean AUC {means}"
    yield Result(f"{NOISE_SETS} noise datasets, 60 x 2,000", seconds, note=note)


def real_data(scratch):
    workspace = Workspace(scratch / "real")
    splits = {"evaluation.repeats": 100, "evaluation.resampling": "split", "seed": SEED}
    splits["evaluation.permutations"] = 0
    for name, own in (
        ("alon_colon", {"group": "patient"}),
        ("golub_leukemia", {}),
        ("gse71443", {"positive": "control"}),
    ):
        expression.load_real(workspace, SHARED, name)
        seconds, run = once(
            lambda name=name, own=own: expression.study(workspace, name, splits | own, workers=None)
        )
        yield Result(f"{name}, 100 splits", seconds, note=f"AUC {_listed(expression.aucs(run))}")

    geo, go = SHARED / "geo", SHARED / "go"
    workspace.load(geo / "GDS507.soft.gz", "gds507", platform=geo / "GPL97.annot.gz")
    settings = splits | {
        "label": "disease_state",
        "group": "individual",
        "enrichment.ontology": str(go / "go_2013-07-13.obo.gz"),
        "enrichment.annotations": str(go / "human_gene_go_2022.tsv.gz"),
    }
    seconds, run = once(lambda: expression.study(workspace, "gds507", settings, workers=None))
    enriched = run.table("enrichment").filter(pl.col("q") < 0.05)
    note = f"AUC {_listed(expression.aucs(run))}; {enriched.height} enriched terms"
    yield Result("GDS507 with GPL97 and GO, 100 splits", seconds, note=note)


BENCHMARKS = [references, plaid, noise, real_data]
