import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import expression
from nosomap import NosomapError
from nosomap.cli.prompt import prompt
from records import SMALL_JOB, SMALL_TOML, stored_files

NUMERICAL = {"numpy", "scipy", "polars", "pyarrow", "duckdb", "dask", "sklearn", "matplotlib"}


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_imports_no_numerical_library(command):
    call = [sys.executable, "-X", "importtime", "-m", "nosomap", *command, "--help"]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & NUMERICAL
    assert "--workspace" in done.stdout


def test_from_files_to_a_report(nosomap, tmp_path):
    assert "simulated" in nosomap("simulate", "mimic", tmp_path / "files", "--patients", 6000).out
    assert "simulated" in nosomap("load", tmp_path / "files", "--name", "sim").out
    job = tmp_path / "my-study.toml"
    job.write_text(SMALL_TOML)
    assert "Cohort flow" in nosomap("cohort", job).out
    assert "only a cohort" in nosomap("report", "my_study").err

    run = nosomap("run", job, "--set", "evaluation.repeats=1", "--set", "cohort.window=all")
    assert run.code == 0
    assert run.out.startswith("Simulated data")
    assert "optimistic" in run.out
    assert "done in" in run.err
    assert Path(run.out.rpartition("Report: ")[2].strip()) == Path(
        nosomap("report", "my_study").out.strip()
    )
    assert (
        nosomap("sql", "SELECT max(repeat) r FROM my_study.predictions", "--format", "csv").out
        == "r\n0\n"
    )
    assert "my_study" in nosomap("list").out
    assert nosomap("remove", "my_study").code == 0
    assert "my_study" not in nosomap("list").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "SELEC 1"], "syntax error"),
        (["sql", "SELECT cod FROM sim.codes"], '"code"'),
        (["sql", "FROM sim.patient"], "patients"),
        (["sql", " -- nothing"], "The query is empty"),
        (["sql", "SELECT 1", "--output", "nowhere/out.csv"], "no such folder: nowhere"),
        (
            [
                "sql",
                "SELECT if(i < 50000, i, error('late')) FROM range(60000) t(i)",
                "-o",
                "kept.csv",
            ],
            "late",
        ),
        (["sql", "SELECT 1", "--output", "out.xls"], "give a --format"),
        (["load", "job.toml", "--name", "x"], "is a single file"),
        (["run", "absent.toml"], "nosomap init diagnosis"),
        (["run", "job.toml", "--set", "data=sin"], "Did you mean 'sim'"),
        (["run", "job.toml", "--set", "cohort.caliper=2"], "Did you mean 'cohort.age_caliper'"),
        (["run", "job.toml", "--set", "cohort.min_age=120"], "The cohort is empty"),
        (["run", "job.toml", "--name", "sim"], "already a dataset"),
        (["report", "absent"], "There is no run named 'absent'"),
        (["sql", "FROM patients", "-w", "typo"], "There is no dataset in"),
        (["sql", "SELECT 1", "-o", "workspace", "--format", "csv"], "not a folder: workspace"),
        (["predict", "a", "sim", "-o", "kept.csv", "--unknown", "./kept.csv"], "its own file"),
        (["predict", "a", "sim", "-o", "absent/scores.csv"], "There is no such folder"),
        (["init", "diagnoses"], "Did you mean 'diagnosis'"),
        (["simulate", "mimic", "new", "--patients", "0"], "Give 1 to"),
        (["list", "--workspace", "gs://bucket/key"], "Give a folder"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(
    nosomap, simulated, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("job.toml").write_text(SMALL_TOML)
    Path("kept.csv").write_text("precious")
    before = stored_files(simulated)
    outcome = nosomap(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err.partition("Error: ")[2]
    assert stored_files(simulated) == before
    assert {file.name for file in tmp_path.iterdir()} == {"job.toml", "kept.csv", "workspace"}
    assert Path("kept.csv").read_text() == "precious"


def test_results_keep_their_values_in_every_format(nosomap, tmp_path):
    query = """SELECT '0389' AS code, 0.1::DOUBLE AS x, NULL::INT AS gap, true AS flag,
        DATE '2150-01-02' AS day"""
    assert nosomap("sql", query).out.splitlines()[2].split() == [
        "0389",
        "0.1",
        "NULL",
        "true",
        "2150-01-02",
    ]
    assert (
        nosomap("sql", query, "--format", "csv").out
        == "code,x,gap,flag,day\n0389,0.1,,true,2150-01-02\n"
    )
    record = {"code": "0389", "x": 0.1, "gap": None, "flag": True, "day": "2150-01-02"}
    assert json.loads(nosomap("sql", query, "--format", "json").out) == [record]
    assert json.loads(nosomap("sql", f"{query} WHERE false", "--format", "json").out) == []
    nosomap("sql", query, "--output", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["code"].item() == "0389"


def test_a_long_result_is_cut_only_on_screen_and_says_so(nosomap, tmp_path):
    assert "Only the first 1,000 rows" in nosomap("sql", "FROM range(25000)").out
    nosomap("sql", "FROM range(25000)", "--output", tmp_path / "all.csv")
    assert pl.read_csv(tmp_path / "all.csv").height == 25_000


def test_text_cannot_act_on_a_spreadsheet_or_a_terminal(nosomap):
    query = """SELECT '=1+1' AS "@a", '-2+3' AS b, '-2' AS c, -2 AS d, chr(27) || '[2J' AS e"""
    header, row = csv.reader(io.StringIO(nosomap("sql", query, "--format", "csv").out))
    assert [header[0], *row[:4]] == ["'@a", "'=1+1", "'-2+3", "-2", "-2"]
    assert "\x1b" not in nosomap("sql", query).out


def test_a_query_can_come_from_a_pipe(nosomap, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("CREATE TABLE t AS SELECT 7 AS n;\nFROM t;"))
    assert nosomap("sql", "--format", "csv").out == "n\n7\n"


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ('study = "audit"\ndata = "sim"\nlabel = "sex"', "needs omics data"),
        ('study = "audit"\ndata = "x"\nlabel = "lable"', "Did you mean 'label'"),
        ('study = "response"\ndata = "x"\nlabel = "label"', 'Set group = "patient"'),
        ('study = "audit"\ndata = "x"\nlabel = "label"\ngroup = "label"', "names the person"),
        ('study = "diagnosis"\ndata = "sim"\ncohort.cases.sql = "FROM visit"', "sql failed"),
    ],
)
def test_submit_refuses_a_mistaken_job_before_it_looks_for_the_cluster(
    nosomap, simulated, tmp_path, job, message
):
    expression.load(simulated, "x", expression.noise(0, 20), patient=list(range(30)) * 2)
    (tmp_path / "job.toml").write_text(job)
    refused = nosomap("submit", tmp_path / "job.toml", "--scheduler", "tcp://127.0.0.1:9")
    assert (refused.code, message in refused.err) == (2, True), refused.err
    assert "job" not in nosomap("list").out


def test_a_query_may_open_with_a_comment_and_go_to_a_pipe(nosomap):
    assert nosomap("sql", "-- one row\nSELECT 1 AS n", "-o", "-").out == "n\n1\n"


def test_a_report_overwrites_nothing_but_a_page(simulated, tmp_path):
    run = simulated.cohort(SMALL_JOB, quiet=True)
    (job := tmp_path / "job.toml").write_text("precious")
    with pytest.raises(NosomapError, match=r"ends in \.html"):
        run.report(job)
    assert job.read_text() == "precious"


def test_the_prompt_takes_several_lines_and_survives_a_mistake(simulated, capsys):
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("SELEC 1;\r.tables\rSELECT count(*) AS n\rFROM patients;\r.quit\r")
        prompt(simulated, "csv")
    out, err = capsys.readouterr()
    assert "syntax error" in err
    assert "sim,diagnoses" in out
    assert out.endswith("n\n6000\n")
