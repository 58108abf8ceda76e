from nosomap import simulate_mimic
from records import SMALL_JOB, aucs

SECTIONS = [
    "answer",
    "flow",
    "balance",
    "densities",
    "curves",
    "models",
    "subgroups",
    "branches",
    "map",
    "method",
]


def test_the_report_opens_offline_with_the_answer_first(whole_study, browse, tmp_path):
    page = browse(whole_study.report(tmp_path / "alone.html"))
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == SECTIONS
    assert page.locator("img").count() == 8
    answer = page.locator("#answer")
    assert answer.bounding_box()["y"] < 250
    assert f"AUC {aucs(whole_study)['1:1', 'boosted', 'embedding+kde']:.3f}" in answer.inner_text()
    assert "not its onset" in answer.inner_text()
    assert page.locator("#simulated").is_visible()
    assert page.locator("#models tbody tr").count() == 4 * 15
    assert page.locator("#models .caution", has_text="Optimistic").count() == 2
    assert page.locator("#curves tbody tr").count() == 15
    women = whole_study.metrics.filter(subgroup="sex: F", variant="1:1", model="boosted")
    row = page.locator("#subgroups tr", has_text="Sex: F").inner_text()
    assert all(f"{value:.3f}" in row for value in women["value"])
    for width in (1200, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_noise_is_reported_as_no_evidence(workspace, tmp_path):
    workspace.load(simulate_mimic(tmp_path / "noise", 6_000, signal=0), "sim")
    page = workspace.run(
        SMALL_JOB, overrides={"evaluation.models": "logistic"}, quiet=True
    ).report()
    assert "There is no evidence that they can." in page.read_text()
