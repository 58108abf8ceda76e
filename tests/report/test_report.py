import base64
import html
import re
import shutil

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from nosomap import simulate_mimic
from nosomap.privacy import masked_flow
from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.page import reading
from records import SMALL_JOB, aucs

SECTIONS = [
    "answer",
    "flow",
    "balance",
    "densities",
    "curves",
    "models",
    "branches",
    "map",
    "method",
]
HOSTILE = '</td><script>document.title="run"</script><img src=x> $\\frac$ \x07'


def test_the_report_opens_offline_with_the_answer_first(whole_study, browse, tmp_path):
    page = browse(whole_study.report(tmp_path / "alone.html"))
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == SECTIONS
    assert page.locator("img").count() == 7
    answer = page.locator("#answer")
    assert answer.bounding_box()["y"] < 250
    assert f"AUC {aucs(whole_study)['1:1', 'boosted', 'embedding+kde']:.3f}" in answer.inner_text()
    assert "not its onset" in answer.inner_text()
    assert page.locator("#simulated").is_visible()
    assert page.locator("#models tbody tr").count() == 4 * 15
    assert page.locator("#models .caution", has_text="Optimistic").count() == 2
    for width in (1200, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hostile_titles_stay_text(workspace, simulated_files, browse, tmp_path):
    file = shutil.copytree(simulated_files, tmp_path / "files") / "hosp/d_icd_diagnoses.csv.gz"
    titles = pl.read_csv(file, infer_schema=False).with_columns(long_title=pl.lit(HOSTILE))
    file.unlink()
    titles.write_csv(file.with_suffix(""))
    workspace.load(file.parent, "sim")
    overrides = {
        "evaluation.models": ["tree"],
        "cohort.cases": {"icd9": ["4019"], "icd10": ["I10"]},
    }
    page = browse(workspace.run(SMALL_JOB, overrides=overrides, quiet=True).report())
    assert page.locator("script").count() == 0
    assert HOSTILE[:40] in page.locator("#branches").inner_text()


def test_noise_is_reported_as_no_evidence(workspace, tmp_path):
    workspace.load(simulate_mimic(tmp_path / "noise", 6_000, signal=0), "sim")
    page = workspace.run(
        SMALL_JOB, overrides={"evaluation.models": "logistic"}, quiet=True
    ).report()
    assert "There is no evidence that they can." in page.read_text()


def test_no_patient_id_reaches_the_report(simulated):
    sql = "SELECT 10000007 AS subject_id"
    run = simulated.run(SMALL_JOB, overrides={"cohort.exclude": {"sql": sql}}, quiet=True)
    page = run.report().read_text()
    figures = re.findall(r'base64,([^"]+)', page)
    drawn = [re.findall(r">([^<]+)</text>", base64.b64decode(svg).decode()) for svg in figures]
    text = html.unescape(re.sub(r'base64,[^"]+', "", page)) + str(drawn)
    ids = simulated.sql("SELECT subject_id FROM patients UNION SELECT visit_id FROM visits")
    assert not set(map(int, re.findall(r"\b\d{8}\b", text))) & set(ids["subject_id"])


def test_no_table_shows_a_count_from_1_to_10(simulated):
    run = simulated.cohort(SMALL_JOB, overrides={"cohort.max_cases": 45}, quiet=True)
    assert run.table("balance")["cases"].is_between(1, 10).any()
    with reading(run.schema) as db:
        (tables,) = cohort_tables(db)
    counts = [cell for row in tables.flow.rows for cell in row[1:]]
    counts += [cell.split()[0] for row in tables.balance.rows for cell in row[1:3] if "%" in cell]
    assert len(counts) > 30
    assert not set(counts) & set(map(str, range(1, 11)))
    assert any("(rarer values)" in row[0] for row in tables.balance.rows)


@given(st.lists(st.sampled_from([0, 3, 10, 11, 57, 400]), min_size=2, max_size=7))
def test_a_masked_step_cannot_be_found_by_subtraction(pieces):
    """The pieces are what each step removes, and last what remains."""
    remaining = [sum(pieces[step:]) for step in range(len(pieces))]
    flow = masked_flow(remaining)

    def is_exact(text):
        return text.replace(",", "").isdigit()

    known = [is_exact(left) for _, left in flow]
    for _ in flow:
        for step in range(1, len(flow)):
            if is_exact(flow[step][0]) and (known[step] or known[step - 1]):
                known[step] = known[step - 1] = True
    for step, removed in enumerate(pieces[:-1], 1):
        if 0 < removed < 11:
            assert flow[step][0] == "<11"
            assert not (known[step - 1] and known[step])
    assert not any(known[step] for step, left in enumerate(remaining) if 0 < left < 11)
