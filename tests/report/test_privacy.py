"""No clinical report, export, printout or log holds a patient's id or a count from 1 to 10."""

import html
import re

from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.page import reading
from records import SMALL_JOB, SMALL_TOML, Stay, write_mimic
from report.exported import records_of, texts_of

SMALL = set(map(str, range(1, 11)))


def test_nothing_that_leaves_the_workspace_points_to_a_patient(simulated, nosomap, tmp_path):
    (job := tmp_path / "job.toml").write_text(SMALL_TOML)
    three = "SELECT subject_id FROM patients WHERE subject_id IN (10000007, 10000008, 10000009)"
    settings = [f"cohort.exclude.sql={three}", "cohort.max_cases=150", "cohort.min_age=17"]
    done = nosomap("run", job, *(part for each in settings for part in ("--set", each)))
    assert done.code == 0, done.err
    run = simulated.result("job")
    files = run.export(tmp_path / "paper")

    said = [done.out, done.err, run._repr_html_(), *simulated.logs("job")]
    for file in files:
        text = " ".join(texts_of(file)) if file.suffix == ".svg" else file.read_text("utf-8")
        said.append(html.unescape(re.sub(r'base64,[^"]+', "", text)))
    ids = simulated.sql("SELECT subject_id FROM patients UNION SELECT visit_id FROM visits")
    assert 10000007 in ids["subject_id"]
    assert not set(map(int, re.findall(r"\b\d{8}\b", " ".join(said)))) & set(ids["subject_id"])
    counted = re.findall(
        r"(?<![\d,.:<])(\d+) (?:matched )?(?:patients|cases|controls)", " ".join(said)
    )
    assert counted
    assert not set(counted) & SMALL

    assert run.table("attrition")["controls_removed"].is_between(1, 10).any()
    tables = tmp_path / "paper" / "tables"
    counts = [
        cell.split(" (")[0]
        for name in ("cohort_flow_1_1_holdout", "balance_1_1_holdout", "subgroups")
        for row in records_of(tables / f"{name}.csv")
        for column, cell in row.items()
        if column.startswith(("Cases", "Controls", "Others", "Tested"))
    ]
    assert "<11" in counts
    assert not set(counts) & SMALL

    withheld = run.table("subgroups").filter("withheld")["subgroup"].to_list()
    assert 0 < len(withheld) < run.table("subgroups").height
    assert not run.metrics["subgroup"].is_in(withheld).any()
    for row in records_of(tables / "subgroups.csv")[1:]:
        if row["Subgroup"].lower() in map(str.lower, withheld):
            assert (row["Tested"], row["Cases"], row["AUC"]) == ("", "", "too few")
        else:
            assert re.fullmatch(r"\d+ to \d+", row["Cases"])


def test_the_few_whose_sex_is_not_recorded_cannot_be_counted(workspace, tmp_path):
    sexes = ["F"] * 30 + ["M"] * 20 + [""] * 3
    stays = [
        Stay(100 * arm + at, codes, sex=sex)
        for arm, codes in enumerate(["29650 4019", "4019 0389"], 1)
        for at, sex in enumerate(sexes)
    ]
    workspace.load(write_mimic(tmp_path / "files", stays), "sim")
    run = workspace.cohort(SMALL_JOB, overrides={"cohort.match": ["age"]}, quiet=True)
    with reading(run.schema) as db:
        (tables,) = cohort_tables(db)
    shown = {row[0]: row[1] for row in tables.balance.rows if row[0].startswith("Sex")}
    assert shown == {"Sex: F": "30 (57%)", "Sex: (rarer values)": "23 (43%)"}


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
