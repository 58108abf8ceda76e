from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from nosomap import NosomapError, Workspace, simulate_snp
from nosomap.storage import matrix as blocks
from omics import flipped

QUICK = {
    "study": "audit",
    "data": "d",
    "label": "diagnosis",
    "map": {"grid": [6, 5], "epochs": 10},
    "self_test": {"repeats": 2},
    "evaluation": {"repeats": 2, "percentages": [50, 100]},
}
HOSTILE = "<img src=x onerror=alert(1)>'$\\frac"


def load(workspace, folder, X, name="d", **columns):
    ids = [f"s{at}" for at in range(len(X))]
    values = pl.DataFrame(X.T, ids).fill_nan(None)
    values.select(pl.format("f{}", pl.int_range(pl.len())).alias("id"), pl.all()).write_csv(
        folder / "matrix.csv"
    )
    pl.DataFrame({"sample": ids, **columns}).write_csv(folder / "samples.csv")
    workspace.load(folder / "matrix.csv", name, samples=folder / "samples.csv", replace=True)


def planted(shift=1.5):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 300))
    X[:, :60] += shift * y[:, None]
    return X, y


def names(y):
    return np.array(["control", "case"])[y]


@pytest.fixture(scope="module")
def genotypes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snp")
    workspace = Workspace(folder / "workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_VALUES", 500_000)
        workspace.load(simulate_snp(folder / "files", seed=5, features=8_000), "d")
    assert len(workspace.store.get("d", "dataset").files("matrix")) > 2
    return workspace, pl.read_csv(folder / "files/truth.csv")


def test_planted_wrong_labels_are_found_on_any_number_of_workers(genotypes):
    workspace, truth = genotypes
    one, two = (workspace.run(QUICK, f"on{n}", workers=n, quiet=True) for n in (1, 2))
    for table in one.schema.tables:
        assert_frame_equal(one.table(table), two.table(table), check_exact=True)
    labels = one.table("labels").join(truth, on="sample_id")
    assert (labels["given"] != labels["true_label"]).sum() == 16
    assert (labels["suggested"] != labels["true_label"]).sum() <= 2
    remaining = [count for _, count in one.schema.details["filters"]]
    assert len(remaining) == 6
    assert all(a > b for a, b in pairwise(remaining[1:]))
    mapped = workspace.sql("FROM on1.features JOIN d.features USING (feature_id)")
    assert mapped.height == remaining[-1]
    assert not mapped["chromosome"].is_in(["MT"]).fill_null(True).any()


def test_a_batch_is_flagged_and_an_idle_covariate_is_not(workspace, tmp_path):
    X, y = planted()
    batch = np.arange(60) // 30
    X[:, 200:] += 1.5 * batch[:, None]
    load(workspace, tmp_path, X, diagnosis=names(y), batch=batch, sex=np.arange(60) // 2 % 2)
    found = workspace.run(QUICK, quiet=True).table("confounders")
    assert found.select("covariate", "flagged").rows() == [("batch", True), ("sex", False)]


def test_an_audit_that_misses_planted_flips_says_so_first(workspace, tmp_path):
    X, y = planted()
    load(workspace, tmp_path, X, diagnosis=names(y), site=y, donor=np.arange(60) // 4)
    run = workspace.run(QUICK, overrides={"covariates": "site"}, quiet=True)
    assert "the audit is weak here: it noticed 0%" in run.report().read_text()
    run = workspace.run(QUICK, overrides={"group": "donor"}, quiet=True)
    assert "the audit is weak" not in run.report().read_text()
    assert run.table("confounders")["covariate"].to_list() == ["site"]


def test_the_real_series_is_flagged_as_a_confounder(workspace, shared):
    folder = shared / "omics/gse71443"
    workspace.load(folder / "matrix.csv.gz", "d", samples=folder / "labels.csv")
    overrides = {"label": "label", "map": {}, "preparation.scale": False, "evaluation.repeats": 1}
    run = workspace.run(QUICK, overrides=overrides, quiet=True)
    flagged = run.table("confounders").select("covariate", "flagged").rows()
    assert flagged == [("disease", False), ("id_series", True)]
    assert run.table("map")["quantisation_error"].item() <= 146
    assert "Confounder: &#39;id_series&#39;" in run.report().read_text()


def test_a_batch_that_follows_the_label_is_called_out_unasked(workspace, tmp_path):
    X, y = planted()
    site, plate = np.array(["north", "south"])[y], np.where(y, "c", ["a", "a", "b", "b"] * 15)
    X[plate == "b", 100:250] += 3
    load(workspace, tmp_path, X, diagnosis=names(y), site=site, plate=plate)
    run = workspace.run(QUICK, quiet=True)
    assert dict(run.table("confounders")["covariate", "flagged"].rows())["plate"]
    assert "site&#39; settles the label" in run.report().read_text()


def test_on_noise_nothing_changes_and_only_the_papers_protocol_scores(workspace, tmp_path):
    X, y = planted(shift=0)
    load(workspace, tmp_path, X, diagnosis=names(y))
    overrides = {
        "evaluation.protocols": "as_published",
        "evaluation.repeats": 8,
        "filters.snp": True,
    }
    run = workspace.run(QUICK, overrides=overrides, quiet=True)
    labels = run.table("labels")
    assert (labels["given"] == labels["suggested"]).all()
    assert "no better than they do shuffled labels" in run.report().read_text()
    accuracy = run.metrics.filter(metric="accuracy", model="svm", variant="after")
    by_protocol = dict(accuracy.group_by("protocol").agg(pl.mean("value")).rows())
    assert 0.35 < by_protocol["holdout"] < 0.65 < by_protocol["as_published"]


def test_test_samples_reach_nothing_that_is_fitted(workspace, tmp_path):
    X, y = planted(shift=0.5)
    given = names(flipped(y, 0.1, 0))
    job = {**QUICK, "filters": {"snp": True, "fdr": 0.5}, "evaluation": {"repeats": 1}}
    load(workspace, tmp_path, X, diagnosis=given)
    before = workspace.run(job, quiet=True).table("predictions")
    assert (before["label"] == given[[int(s[1:]) for s in before["sample_id"]]]).all()
    *others, kept = before["sample_id"].unique().sort()
    X[[int(sample[1:]) for sample in others]] = np.random.default_rng(1).normal(5, 9, 300)
    load(workspace, tmp_path, X, diagnosis=given)
    after = workspace.run(job, quiet=True).table("predictions")
    assert_frame_equal(before.filter(sample_id=kept), after.filter(sample_id=kept))


def test_every_option_runs_and_text_stays_text(workspace, tmp_path, browse):
    X, y = planted(shift=3)
    X[:, 100], X[:, 101], X[::9, 5] = 1, np.nan, np.nan
    given = np.array(["control", HOSTILE, ""])[flipped(y, 0.1, 0)]
    given[0] = ""
    load(workspace, tmp_path, X, diagnosis=given, donor=np.arange(60) // 2, age=np.arange(60.0))
    overrides = {
        "rule": "subtypes",
        "group": "donor",
        "where": "age < 58",
        "map.topology": "hexagonal",
        "subtypes.method": "dbscan",
        "evaluation.models": ["svm", "forest", "extra_trees", "mlp"],
    }
    run = workspace.run(QUICK, overrides=overrides, quiet=True)
    labels = run.table("labels")
    assert labels.height == 57
    true = np.array(["control", HOSTILE])[y[[int(s[1:]) for s in labels["sample_id"]]]]
    assert (labels["suggested"] == true).mean() >= 0.95
    everyone = run.metrics.filter(metric="accuracy", subgroup="all")
    assert everyone.filter(pl.col("model") != "majority")["value"].min() > 0.6
    page = browse(run.report())
    assert HOSTILE in page.inner_text("#suspects")
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert sections[:6] == ["answer", "suspects", "gallery", "map", "confounders", "densities"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"label": "diagnoses"}, "no column 'diagnoses'. Did you mean 'diagnosis'"),
        ({"where": "diagnosis = 'case'"}, "only the class 'case'"),
        ({"where": "age < 0"}, "No sample passes"),
        ({"where": "true); DROP TABLE samples; SELECT (1"}, "one SQL condition"),
        ({"where": "EXISTS (FROM read_text('samples.csv'))"}, "where failed"),
        ({"where": "age < 8"}, "two classes of at least 5"),
        ({"label": "age"}, "60 different values"),
        ({"covariates": "diagnosis"}, "cannot also be a covariate"),
        ({"control": "contrl"}, "Did you mean 'control'"),
        ({"preparation.genes": True}, "--platform"),
        ({"preparation.log": True}, "already log ratios"),
        ({"subtypes.radius": 0.5}, "Only DBSCAN"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(workspace, tmp_path, overrides, message):
    X, y = planted(shift=0)
    load(workspace, tmp_path, X, diagnosis=names(y), age=np.arange(60))
    with pytest.raises(NosomapError, match=message):
        workspace.run(QUICK, overrides=overrides, quiet=True)
    assert not (workspace.store.root / "schemas/audit").exists()
