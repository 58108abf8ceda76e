import numpy as np
import polars as pl
import pytest

from expression import QUICK, RESPONDS, aucs, load, load_real, noise, study
from nosomap import NosomapError
from nosomap.studies.job_file import read_job
from nosomap.studies.ready_jobs import ready_jobs
from nosomap.studies.response.design import Design
from nosomap.studies.response.recipe import Recipe
from nosomap.studies.response.shuffles import mean_auc
from nosomap.studies.response.splitting import Split, refit

PERMUTED = {"evaluation.permutations": 19, "evaluation.permutation_repeats": 2}
ONLY_NETWORK = QUICK | {"evaluation.models": "bayes_net"}


def signal(seed=0):
    X = noise(seed)
    X[RESPONDS, :40] += 2
    return X


def plain_design():
    ids, alone = np.arange(60).astype(str), np.arange(60)
    return Design(ids, "label", ("no", "yes"), RESPONDS, alone, {}, alone * 0, [])


def plain_recipe(overrides):
    return Recipe(
        read_job({"study": "response", "data": "x", "label": "label"}, overrides), "label"
    )


@pytest.mark.parametrize(
    ("name", "own", "least"),
    [("alon_colon", {"group": "patient"}, 0.8), ("golub_leukemia", {}, 0.95)],
)
def test_the_network_learns_real_classes(shared, workspace, name, own, least):
    load_real(workspace, shared, name)
    settings = {"evaluation.repeats": 20, "evaluation.resampling": "split"}
    run = study(workspace, name, ONLY_NETWORK | settings | own)
    assert aucs(run)["bayes_net"] >= least
    if own:
        parted = workspace.sql(f"""
            FROM response.predictions JOIN {name}.samples USING (sample_id) SELECT patient
            GROUP BY patient, repeat
            HAVING count(*) < (
                SELECT count(*) FROM {name}.samples s WHERE s.patient = samples.patient)""")
        assert parted.is_empty()


def test_noise_scores_as_chance_over_datasets():
    recipe = plain_recipe({"selection.top": 50, "evaluation.permutation_repeats": 2})
    found = [mean_auc(noise(seed), plain_design(), recipe, 0) for seed in range(50)]
    assert 0.45 < np.mean(found) < 0.55


def test_no_test_value_or_label_reaches_a_fit():
    design, recipe, X = plain_design(), plain_recipe({"evaluation.trees": 20}), signal()
    split = Split.of(design, recipe.job, 0)
    assert split.weights.sum() == 42 > len(split.train)
    spoiled, flipped = X.copy(), RESPONDS.copy()
    spoiled[split.test], flipped[split.test] = 50, ~RESPONDS[split.test]
    other = Design(**vars(design) | {"is_case": flipped})
    models = [
        refit(*given, recipe, recipe.models, split)[0] for given in ((X, design), (spoiled, other))
    ]
    np.testing.assert_equal(*(m.panel_.probabilities(m.features(noise(9))) for m in models))


def test_only_the_papers_order_of_steps_finds_something_in_noise(workspace):
    load(workspace, "x", noise(1, 3_000))
    settings = {"evaluation.protocols": "as_published", "evaluation.repeats": 10}
    run = study(workspace, "x", QUICK | PERMUTED | settings)
    assert aucs(run, "as_published")["forest"] > 0.9
    assert max(aucs(run).values()) < 0.75
    assert run.schema.details["permutation_test"]["p"] > 0.05
    page = run.report().read_text()
    assert "There is no evidence that it does." in page
    assert 'id="unsupported"' in page
    assert "nosomap download go" in page
    assert run.table("enrichment").is_empty()
    assert not run.table("edges").filter("averaged", protocol="holdout").height


@pytest.mark.parametrize("covariate", ["arm", "age"])
def test_what_a_covariate_predicts_is_not_credited_to_expression(workspace, covariate):
    rng = np.random.default_rng(0)
    lithium = RESPONDS | (rng.random(60) < 0.15)
    X = noise(2)
    X[lithium, :40] += 3
    load(
        workspace,
        "x",
        X,
        arm=np.where(lithium, "Li", "OPT"),
        age=30 + 20 * lithium + rng.random(60),
    )
    run = study(workspace, "x", QUICK | PERMUTED | {"covariates": covariate})
    assert min(aucs(run)["bayes_net"], aucs(run)["covariates"]) > 0.8
    assert run.schema.details["permutation_test"]["p"] > 0.05


def test_a_numbered_batch_passes_for_signal_unless_it_is_a_stratum(workspace):
    batch, X = np.arange(60) % 6, noise(3)
    responds = (batch == 2) & (np.arange(60) > 2) | (np.arange(60) < 2)
    X[batch == 2, :40] += 3
    load(workspace, "x", X, responds, batch=batch)
    settings = ONLY_NETWORK | PERMUTED | {"evaluation.permutation_repeats": 5}
    tests = [
        study(workspace, "x", settings | strata).schema.details["permutation_test"]
        for strata in ({}, {"evaluation.strata": "batch"})
    ]
    assert tests[0]["p"] <= 0.05 < tests[1]["p"]


def test_results_depend_on_neither_workers_nor_resuming(workspace, monkeypatch):
    monkeypatch.setattr("nosomap.studies.response.study.REPLICATES_PER_TASK", 2)
    load(workspace, "x", signal())
    study(workspace, "x", QUICK | {"evaluation.repeats": 2}, "resumed")
    (first,) = workspace.result("resumed").schema.files("predictions")
    written = first.stat().st_mtime_ns
    runs = [
        study(workspace, "x", QUICK | PERMUTED, name, workers)
        for name, workers in (("resumed", 1), ("fresh", 3))
    ]
    assert first.stat().st_mtime_ns == written
    assert runs[0].schema.details["permutation_test"] == {
        "permutations": 19,
        "as_good": 0,
        "p": 0.05,
    }
    for table in runs[0].schema.tables:
        assert runs[0].table(table).equals(runs[1].table(table)), table


def test_a_changed_gene_set_file_redoes_only_the_enrichment(workspace, tmp_path):
    load(workspace, "x", signal())
    file, runs = tmp_path / "sets.gmt", []
    for name in ("first", "second"):
        file.write_text("\t".join([name, "", *(f"g{at}" for at in range(30))]))
        runs.append(study(workspace, "x", ONLY_NETWORK | {"enrichment.gene_sets": str(file)}))
        assert runs[-1].table("enrichment").filter(pl.col("q") < 1e-9)["term"].to_list() == [name]
    before, after = (run.schema.details["stages"] for run in runs)
    assert [stage for stage in before if before[stage] != after[stage]] == ["enrichment"]


def test_gaps_rare_levels_and_edge_rules_give_a_sound_result(workspace):
    X = signal()
    X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan
    site, age = ["rare"] + ["a", "b"] * 29 + [None], [None, *range(59)]
    load(workspace, "x", X, site=site, age=age)
    edges = {
        "network.required": [["site", "label"]],
        "network.forbidden": [["*", "*"], ["age", "*"]],
    }
    run = study(workspace, "x", QUICK | edges | {"covariates": ["site", "age"]})
    assert run.table("replicates")["unseen_levels"].sum() > 0
    assert run.table("predictions")["probability"].is_between(0, 1).all(ignore_nulls=False)
    assert aucs(run)["bayes_net"] > 0.85
    assert run.table("edges").filter(parent="site", child="label")["strength"].item() == 1
    assert "training lacked" in run.report().read_text()


def test_the_smallest_study_runs_and_reports(workspace):
    load(workspace, "x", noise(0, 3)[:10], np.arange(10) < 5)
    run = study(
        workspace, "x", QUICK | {"evaluation.repeats": 1, "evaluation.protocols": "as_published"}
    )
    page = run.report().read_text()
    assert "Not tested." in page
    assert "In 1 of 1 replicates plaid found no bicluster" in page


def test_twin_samples_are_pointed_out(workspace):
    X = noise(0)
    X[31] = X[30] + 0.5 * X[31]
    load(workspace, "x", X)
    assert "such as S030 and S031" in study(workspace, "x", ONLY_NETWORK).report().read_text()
    load(workspace, "x", X, patient=[*range(31), *range(30, 59)])
    grouped = study(workspace, "x", ONLY_NETWORK | {"group": "patient"})
    assert grouped.table("sample_checks")["twin"].count() == 0


def test_mistakes_are_explained(workspace, tmp_path):
    columns = {"time_point": ["before", "after"] * 30, "kind": ["a", "b", "c"] * 20, "one": "x"}
    load(workspace, "x", signal(), rare=np.arange(60) < 4, **columns)
    load(workspace, "paired", signal(), subject_id=np.arange(60) // 2)
    (tmp_path / "mouse.gmt").write_text("set\t\tTrp53\n")
    for settings, message in [
        ({"independent": False}, "look like repeats.*where = \"time_point = 'before'\""),
        ({"independent": False, "data": "paired"}, 'group = "subject_id"'),
        ({"label": "lable"}, "Did you mean 'label'"),
        ({"positive": "yess"}, "Did you mean 'yes'"),
        ({"positive": ["yes", "no"]}, "every class"),
        ({"label": "kind"}, "has 3 classes"),
        ({"label": "rare", "positive": True}, "'true' is too small to split: its 4 samples"),
        ({"covariates": "one"}, "the same one"),
        ({"covariates": "sample_id"}, "60 different values"),
        ({"evaluation.strata": "arm"}, "evaluation.strata: the samples have no column"),
        ({"evaluation.permutations": 10}, "19 or more"),
        ({"network.required": [["B1", "label"]]}, "names no node"),
        ({"enrichment.ontology": "go.obo"}, "both ontology and annotations"),
        ({"enrichment.gene_sets": str(tmp_path / "no.gmt")}, "There is no file"),
        ({"enrichment.gene_sets": str(tmp_path / "mouse.gmt")}, "No gene of .* such as G0"),
    ]:
        with pytest.raises(NosomapError, match=message):
            study(workspace, "x", QUICK | {"independent": True} | settings)
    assert workspace.store.names() == ["paired", "x"]


def test_the_default_job_shows_the_defaults(tmp_path):
    (file := tmp_path / "job.toml").write_text(ready_jobs()["response"])
    shown, defaults = read_job(file), plain_recipe({}).job
    for table in ("selection", "biclusters", "network", "evaluation", "enrichment"):
        assert getattr(shown, table) == getattr(defaults, table)
