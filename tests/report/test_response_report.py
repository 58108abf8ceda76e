import base64
import tomllib

import polars as pl
import pytest

from expression import QUICK, aucs
from nosomap import Workspace, simulate_expression
from nosomap.studies.ready_jobs import ready_jobs

SECTIONS = ["answer", "models", "benefit", "subgroups", "checks", "vip", "biclusters"]
SECTIONS += ["enrichment", "network", "stability", "roc", "method"]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """A workspace with the simulated series, and the folder that it came from."""
    file = simulate_expression(tmp_path_factory.mktemp("series"), seed=5, features=1_000)
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    workspace.load(file, "gse45484", platform=next(file.parent.glob("GPL*")))
    return workspace, file.parent


def test_the_papers_job_reports_the_answer_first_and_the_planted_terms(series, browse, tmp_path):
    workspace, folder = series
    overrides = QUICK | {
        "evaluation.permutations": 19,
        "evaluation.permutation_repeats": 2,
        "enrichment.ontology": str(folder / "go.obo"),
        "enrichment.annotations": str(folder / "annotations.gaf"),
    }
    job = tomllib.loads(ready_jobs()["response_paper"])
    run = workspace.run(job, overrides=overrides, workers=1, quiet=True)
    page = browse(run.report())
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == SECTIONS
    answer = page.locator("#answer")
    assert answer.bounding_box()["y"] < 250
    assert answer.inner_text().startswith("Yes.")
    assert f"AUC of {aucs(run)['bayes_net']:.3f}" in answer.inner_text()
    assert "shuffled within treatment_group" in answer.inner_text()
    assert page.locator("#simulated").is_visible()
    assert page.locator("#unsupported").count() == 0
    assert page.locator("#models .caution", has_text="Optimistic").count() == 1
    assert page.locator("#models .metrics tbody tr").count() == 2 * 6
    found = run.table("biclusters").filter(protocol="holdout")
    assert page.locator("#biclusters img").count() == found.height >= 3
    for planted in (1, 2, 3):
        assert f"simulated term {planted} (" in page.locator("#enrichment").inner_text()
    assert run.table("edges").filter("averaged", protocol="holdout", parent="responder").height
    assert run.table("genes").filter(pl.col("frequency") == 1).height >= 100
    link = page.locator("#network a").first.get_attribute("href")
    assert "variable responder" in base64.b64decode(link.partition(",")[2]).decode()
    text = page.locator("body").inner_text()
    assert text.count("confidence interval") == text.count("no confidence interval") > 0
    calibrated = page.locator("#benefit tbody").inner_text()
    assert "Bayesian network" in calibrated
    assert "SVM" not in calibrated
    assert "Sex: F" in page.locator("#subgroups").inner_text()
    exported = " ".join(
        file.read_text("utf-8") for file in run.export(tmp_path) if file.suffix in (".csv", ".txt")
    )
    assert exported.count("confidence interval") == exported.count("no confidence interval") > 3
    methods = (tmp_path / "methods.txt").read_text("utf-8")
    for fact in ("simulated", "19 permutations of the labels within treatment_group", "20 trees"):
        assert fact in methods
    for width in (1200, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_lithium_job_takes_one_arm_at_baseline(series, nosomap, tmp_path):
    (job := tmp_path / "lithium.toml").write_text(nosomap("init", "response_lithium").out)
    settings = [part for key, value in QUICK.items() for part in ("--set", f"{key}={value}")]
    done = nosomap("--workspace", series[0].store.root, "run", job, *settings)
    assert done.code == 0, done.err
    assert "No permutation test was run" in done.out
    assert "nosomap download go" in done.err
    samples = series[0].result("lithium").table("sample_checks")
    assert (samples.height, samples["is_case"].sum()) == (28, 9)
