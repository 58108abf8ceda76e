"""Text stays text in SQL, reports, notebooks and exports, and a job's SQL stays in its place."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

from expression import QUICK, RESPONDS, load, noise
from nosomap import NosomapError, Workspace
from nosomap.report.page import Table
from nosomap.report.spreadsheets import as_csv, as_xlsx
from records import SMALL_JOB, stored_files
from report.exported import rows_of, texts_of

MARKUP = '=1<script>document.title="run"</script></td><img src=x>--> $\\frac$ \x07 (a) (b)'
QUOTES = "@a'); DROP TABLE t; {{ 7 * 7 }}/../x"
OWN = "_<b>mine</b> (1) (2)"
AUDIT = {
    "map.grid": [5, 4],
    "self_test.repeats": 1,
    "evaluation.repeats": 2,
    "evaluation.percentages": [100],
}


def is_formula(cell):
    return bool(re.match(r"\s*[-+=@]", cell)) and not re.fullmatch(r"[-+][\d.]+", cell)


def assert_stays_text(run, browse, folder):
    """Returns the report's text, the cells of the export's tables, and its figures' text."""
    files = run.export(folder)
    assert all(re.fullmatch(r"[a-z0-9_]+\.\w+", file.name) for file in files)
    (folder / "cell.html").write_text('<meta charset="utf-8">' + run._repr_html_(), "utf-8")
    for file in (folder / "cell.html", folder / "report.html"):
        page = browse(file)
        assert page.title() != "run"
        assert page.locator("script, b, img[src=x]").count() == 0
    figures = list(folder.glob("figures/*.svg"))
    assert not [
        file for file in figures if re.search("<(script|img|b)[ >]", file.read_text("utf-8"))
    ]
    cells = [cell for file in folder.rglob("*.csv") for row in rows_of(file) for cell in row]
    assert not list(filter(is_formula, cells))
    drawn = [text for file in figures for text in texts_of(file)]
    return page.locator("body").text_content(), cells, drawn


def test_in_a_codes_title_and_a_patients_record(workspace, simulated_files, browse, tmp_path):
    folder = shutil.copytree(simulated_files, tmp_path / "files") / "hosp"
    changes = {"d_icd_diagnoses": {"long_title": MARKUP}, "admissions": {"insurance": QUOTES}}
    for table, values in changes.items():
        file = folder / f"{table}.csv.gz"
        frame = pl.read_csv(file, infer_schema=False)
        frame.with_columns(**{name: pl.lit(text) for name, text in values.items()}).write_csv(
            file.with_suffix("")
        )
        file.unlink()
    workspace.load(folder, "sim")
    assert workspace.sql("SELECT DISTINCT title FROM codes").item() == MARKUP
    overrides = {
        "evaluation.models": ["tree"],
        "evaluation.repeats": 1,
        "cohort.cases": {"icd9": ["4019"], "icd10": ["I10"]},
    }
    run = workspace.run(SMALL_JOB, overrides=overrides, quiet=True)
    page, cells, drawn = assert_stays_text(run, browse, tmp_path / "paper")
    assert MARKUP in page
    assert {f"'{MARKUP}", f"Insurance: {QUOTES}"} <= set(cells)
    assert any(text.startswith(MARKUP[:30]) for text in drawn)


@pytest.mark.parametrize("study", ["audit", "response"])
def test_in_labels_ids_features_and_a_models_name(workspace, browse, tmp_path, study):
    is_case = np.arange(60) < 26
    X = noise(0, 120)
    X[is_case, :40] += 2
    is_case[0] = False  # a wrong label, for the audit to name
    ids = [f"{QUOTES}{at}" for at in range(60)]
    sheet = {
        "sample": ids,
        "kind": np.where(is_case, MARKUP, QUOTES),
        "sex": [QUOTES, MARKUP] * 30,
    }
    pl.DataFrame(sheet).write_csv(tmp_path / "samples.csv")
    features = [f"=<b>{at}</b>" for at in range(120)]
    matrix = tmp_path / "it's <b>.csv"
    pl.DataFrame({"gene": features, **dict(zip(ids, X, strict=True))}).write_csv(matrix)
    workspace.load(matrix, "d", samples=tmp_path / "samples.csv")
    assert workspace.sql("SELECT sample_id FROM samples WHERE kind = ?", [MARKUP]).height == 25

    (sets := tmp_path / "sets.gmt").write_text("\t".join([MARKUP, "", *features[:30]]))
    run = workspace.run(
        {"study": study, "data": "d", "label": "kind"},
        overrides=AUDIT
        if study == "audit"
        else QUICK | {"positive": MARKUP, "enrichment.gene_sets": str(sets)},
        models={OWN: GaussianNB()},
        quiet=True,
    )
    assert set(run.table("predictions")["sample_id"]) <= set(ids)
    page, cells, drawn = assert_stays_text(run, browse, tmp_path / "paper")
    for text in (MARKUP, QUOTES, OWN):
        assert text in page
    assert f"Sex: {MARKUP.lower()}" in cells
    assert OWN in (tmp_path / "paper/methods.txt").read_text("utf-8")
    if study == "audit":
        assert f"'{ids[0]}" in cells
        assert any(text.startswith(ids[0][:20]) for text in drawn)
    else:
        assert f"'{MARKUP}" in cells
        assert OWN in drawn
        assert set(features) & set(drawn)


@pytest.mark.parametrize("name", ['a"; DROP SCHEMA b', "../outside", "<b>x</b>", "=1+1", "a\n"])
def test_a_dataset_or_a_run_cannot_have_such_a_name(both, simulated_files, name):
    before = stored_files(both)
    with pytest.raises(NosomapError, match="cannot name a SQL schema"):
        both.load(simulated_files, name)
    with pytest.raises(NosomapError, match="cannot name a SQL schema"):
        both.run(SMALL_JOB, name, quiet=True)
    assert stored_files(both) == before


def test_no_cell_of_a_spreadsheet_is_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-1+A1", "@SUM(1)", " =1", "\t=1", "{=1}", "-1 to +A1", "007"]
    texts += ["http://127.0.0.1/", "<r><t>a</t></r>", "<r>&</r>", 'a,"b"\n=1']
    table = Table(("=header", "number"), [[text, -1.5] for text in texts])
    (tmp_path / "t.xlsx").write_bytes(as_xlsx(table))
    assert rows_of(tmp_path / "t.xlsx") == [list(table.header), *table.rows]
    (tmp_path / "t.csv").write_bytes(as_csv(table))
    header, *rows = rows_of(tmp_path / "t.csv")
    assert not any(is_formula(row[0]) for row in (header, *rows))
    assert [[text.removeprefix("'"), float(number)] for text, number in rows] == table.rows


@pytest.fixture(scope="module")
def both(tmp_path_factory, simulated_files):
    workspace = Workspace(tmp_path_factory.mktemp("both") / "workspace")
    workspace.load(simulated_files, "sim")
    load(workspace, "x", noise(0, 20), RESPONDS)
    return workspace


@pytest.mark.parametrize("key", ["cohort.exclude.sql", "where"])
@pytest.mark.parametrize(
    "source",
    [
        "read_text('{folder}/private.csv')",
        "'{folder}/private.csv'",
        "glob('{folder}/*')",
        "read_csv('{climb}/private.csv')",
        "query('COPY (SELECT 1) TO ''{folder}/written.csv''')",
        "enable_logging(storage = 'file', storage_path = '{folder}/written.csv')",
    ],
)
def test_a_jobs_sql_neither_reads_nor_writes_outside(both, tmp_path, key, source):
    (tmp_path / "private.csv").write_text("secret\n1\n")
    inside = both.store.folder("sim")
    climb = f"{inside}{'/..' * len(inside.parts)}{tmp_path}"
    condition = f"EXISTS (FROM {source.format(folder=tmp_path, climb=climb)})"
    if key == "where":
        job, sql = {"study": "audit", "data": "x", "label": "label"}, condition
    else:
        job, sql = SMALL_JOB, f"SELECT subject_id FROM patients WHERE {condition}"
    before = stored_files(both)
    with pytest.raises(NosomapError, match=r"Permission|single SELECT|locked|Invalid Input"):
        both.run(job, overrides={key: sql}, quiet=True)
    assert [file.name for file in tmp_path.iterdir()] == ["private.csv"]
    assert stored_files(both) == before
