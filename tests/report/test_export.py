import base64
import re

import polars as pl
import pytest

from nosomap import NosomapError
from nosomap.report.export_folder import write_export
from nosomap.storage.store import Schema
from records import SMALL_JOB, aucs
from report.exported import records_of, rows_of, texts_of


@pytest.fixture(scope="module")
def paper(whole_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    whole_study.export(folder)
    return folder


def test_an_export_has_the_reports_own_figures_and_tables(whole_study, paper):
    page = whole_study.report().read_text("utf-8")
    shown = {base64.b64decode(svg) for svg in re.findall(r'svg\+xml;base64,([^"]+)', page)}
    figures = list(paper.glob("figures/*.svg"))
    assert {file.read_bytes() for file in figures} == shown
    assert all("Simulated data" in texts_of(file) for file in figures)
    assert len(list(paper.glob("tables/*"))) == page.count("<table") + 1
    captions = {row["File"]: row for row in records_of(paper / "captions.csv")}
    assert {paper / name for name in captions} == set(paper.glob("*/*"))

    boosted = records_of(paper / "tables/models_1_3_holdout.csv")[0]
    assert boosted["AUC"].startswith(f"{aucs(whole_study)['1:3', 'boosted', 'embedding+kde']:.3f}")
    assert boosted["AUC over baseline"][0] in "0\N{MINUS SIGN}"
    assert boosted["Data"] == "simulated"
    assert (paper / "tables/models_1_3_as_published_optimistic.csv").exists()
    metrics = pl.read_csv(paper / "tables/metrics.csv")
    assert (metrics["value"] - whole_study.metrics["value"]).abs().max() <= 0.0005001


def test_the_command_writes_the_same_tables_as_xlsx(whole_study, paper, nosomap, tmp_path):
    root = whole_study.workspace.store.root
    done = nosomap("export", "whole", tmp_path / "new" / "paper", "--format", "xlsx", "-w", root)
    assert done.code == 0, done.err
    written = tmp_path / "new" / "paper"
    assert str(written / "methods.txt") in done.out.splitlines()
    for name in ("tables/cohort_flow_1_1_holdout", "tables/code_lists", "checklist"):
        assert rows_of(written / f"{name}.xlsx") == rows_of(paper / f"{name}.csv")
    assert isinstance(records_of(written / "tables/metrics.xlsx")[0]["value"], float)


def test_the_methods_follow_the_job(paper, simulated, tmp_path):
    overrides = {
        "cohort.cases": {"icd9": ["401.9"], "icd10": ["I10"]},
        "cohort.sex": "F",
        "cohort.max_age": 80,
        "cohort.max_cases": 70,
        "cohort.window": "all",
        "evaluation.models": "logistic",
        "evaluation.prevalence": 0.07,
        "evaluation.test_fraction": 0.25,
    }
    run = simulated.run(SMALL_JOB, overrides=overrides, quiet=True)
    run.export(tmp_path / "paper")
    whole, other = (
        (each / "methods.txt").read_text("utf-8") for each in (paper, tmp_path / "paper")
    )
    assert whole.count("\n") == 1
    for fact in ("simulated", "age (within 10 years)", "In 2 random splits"):
        assert fact in whole
        assert fact in other
    for fact in ("F30-F31", "barred", "gradient-boosted", "3 control", "Tseng", "20%", "sex: F"):
        assert fact in whole
        assert fact not in other
    for fact in (
        "ICD-9 4019; ICD-10 I10",
        "female and aged 18 to 80",
        "At most 70 cases",
        f"gave {run.table('cohort')['is_case'].sum()} cases",
        "after the index stay",
        "an assumed prevalence of 7%",
        "25% of the matched sets",
    ):
        assert fact in other
        assert fact not in whole


def test_the_checklist_has_every_item_and_points_to_files_that_exist(paper):
    items = records_of(paper / "checklist.csv")
    status = {(item["Guideline"], item["Item"]): item["Status"] for item in items}
    guidelines = [guideline for guideline, _ in status]
    assert (guidelines.count("TRIPOD+AI"), guidelines.count("RECORD")) == (52, 13)
    assert status["TRIPOD+AI", "23a"] == status["RECORD", "7.1"] == "covered"
    assert status["TRIPOD+AI", "17"] == status["RECORD", "6.2"] == "author"
    for item in items:
        assert item["Covered in"] or item["Left to you"]
        for place in filter(None, item["Covered in"].split(", ")):
            assert list(paper.glob(place.split()[0].rstrip("*") + "*")), place


def test_only_an_exports_own_unedited_files_are_replaced(tmp_path):
    def export(fingerprint, files, name="run"):
        write_export(tmp_path, Schema(tmp_path / name, "run", fingerprint, {}, {}), files)
        return {
            str(file.relative_to(tmp_path)): file.read_bytes()
            for file in tmp_path.rglob("[!.]*")
            if file.is_file()
        }

    (tmp_path / "methods.txt").write_bytes(b"mine")
    with pytest.raises(NosomapError, match=r"would overwrite .*methods\.txt"):
        export("a", {"figures/roc.svg": b"1", "methods.txt": b"1"})
    assert export("a", {}) == {"methods.txt": b"mine"}

    export("a", {"tables/a.csv": b"1", "tables/b.csv": b"1", "tables/c.csv": b"1"})
    assert len(export("a", {"tables/a.xlsx": b"1"})) == 5
    (tmp_path / "tables/b.csv").write_bytes(b"edited")
    with pytest.raises(NosomapError, match="has been edited"):
        export("b", {"tables/b.csv": b"2"})
    assert export("b", {"tables/a.csv": b"2"}) == {
        "methods.txt": b"mine",
        "tables/a.csv": b"2",
        "tables/b.csv": b"edited",
    }
    with pytest.raises(NosomapError, match="holds the export of 'run'"):
        export("c", {"tables/a.csv": b"3"}, "other")
    (tmp_path / "link.txt").symlink_to(tmp_path / "absent")
    with pytest.raises(NosomapError, match="would overwrite"):
        export("b", {"link.txt": b"2"})
    (tmp_path / "figures").touch()
    with pytest.raises(NosomapError, match="figures is a file"):
        export("b", {"figures/roc.svg": b"2"})


def test_a_mistaken_export_is_named(whole_study, simulated, tmp_path):
    with pytest.raises(NosomapError, match="csv or xlsx"):
        whole_study.export(tmp_path / "paper", "docx")
    with pytest.raises(NosomapError, match="folder on this machine"):
        whole_study.export("s3://bucket/paper")
    with pytest.raises(NosomapError, match="may delete"):
        whole_study.export(whole_study.schema.folder / "paper")
    cohort = simulated.cohort(SMALL_JOB, quiet=True)
    with pytest.raises(NosomapError, match="only a cohort"):
        cohort.export(tmp_path / "paper")
    assert not (tmp_path / "paper").exists()
    assert "In the cohort" in cohort._repr_html_()


def test_a_notebook_shows_the_answer_and_leaves_the_page_alone(whole_study):
    cell = whole_study._repr_html_()
    assert f"AUC {aucs(whole_study)['1:1', 'boosted', 'embedding+kde']:.3f}" in cell
    assert "Simulated data" in cell
    assert cell.count("<tr>") == 1 + 4 * 15
    assert not re.search("<(style|script|html|img)", cell)
