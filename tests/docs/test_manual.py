"""The manual's examples run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest

import expression
from hosts import Host, free_ports, until
from nosomap import Workspace, simulate_expression, simulate_mimic
from nosomap.cli.commands import nosomap as command_line
from sources.clinical_forms import write_form

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert found
    return found


def terminal(folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "NOSOMAP_WORKSPACE": str(folder / "workspace")}


def run(command, folder, **environment):
    settings = {**os.environ, **terminal(folder), **environment}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(script, folder, **environment):
    return run(["bash", "-euc", script], folder, **environment)


def report_of(printed):
    return Path(printed.rpartition("Report: ")[2].partition("\n")[0])


@pytest.mark.parametrize("page", ["diagnosis.md", "audit.md", "response.md"])
def test_a_tutorial_ends_in_a_report(page, tmp_path):
    assert report_of(shell(blocks(page, "sh")[0], tmp_path)).is_file()


def test_the_prediction_tutorial_ends_in_a_validation(tmp_path):
    shell(blocks("predict.md", "sh")[0], tmp_path)
    assert pl.read_csv(tmp_path / "scores.csv").height == 8_000
    assert "auc" in pl.read_csv(tmp_path / "validation.csv")["metric"]


def test_the_python_examples_run(tmp_path):
    script = "\n".join([*blocks("python.md", "python"), *blocks("response.md", "python")])
    assert "report.html" in run([sys.executable, "-c", script], tmp_path)


def test_the_worked_queries_and_the_export_work_on_the_demo(nosomap, workspace, tmp_path):
    demo = nosomap("demo")
    assert demo.code == 0
    assert demo.out.count("Simulated data") == demo.out.count("Report: ") == 3
    for query in blocks("sql.md", "sql"):
        assert workspace.sql(query).height, query
    shell(blocks("publishing.md", "sh")[0], tmp_path)
    assert (tmp_path / "paper/methods.txt").is_file()


def test_each_clinical_source_loads(shared, workspace, tmp_path):
    shutil.make_archive(tmp_path / "mimic-iv-3.1", "zip", shared / "clinical/mimic-iv-demo")
    records = simulate_mimic(tmp_path / "records", 200)
    write_form("omop", records, tmp_path / "cdm")
    write_form("meds", records, tmp_path / "meds")
    extract = pl.read_csv(write_form("long", records, tmp_path), infer_schema=False)
    extract.rename({"patient_id": "who"}).write_excel(tmp_path / "discharges.xlsx")
    (tmp_path / "columns.toml").write_text('patient = "who"')
    shell(blocks("clinical-data.md", "sh")[0], tmp_path)
    assert workspace.store.names() == ["meds", "mimic", "omop", "ours"]


def test_omics_data_is_downloaded_loaded_and_queried(workspace, tmp_path):
    series = simulate_expression(tmp_path / "series", features=500)
    for file, place in (
        (series, "series/GSE45nnn/GSE45484/matrix/GSE45484_series_matrix.txt.gz"),
        (next(series.parent.glob("GPL*")), "platforms/GPL10nnn/GPL10558/annot/GPL10558.annot.gz"),
    ):
        (tmp_path / place).parent.mkdir(parents=True)
        file.rename(tmp_path / place)
    expression.load(Workspace(tmp_path / "other"), "x", expression.noise(0, 20))
    pl.read_csv(tmp_path / "x-files/x.csv").write_excel(tmp_path / "counts.xlsx")
    (tmp_path / "x-files/samples.csv").rename(tmp_path / "sheet.csv")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        script = "".join(blocks("omics-data.md", "sh"))
        shell(script, tmp_path, NOSOMAP_GEO_URL=site, NOSOMAP_CACHE=str(tmp_path / "cache"))
        server.shutdown()
    assert workspace.store.names() == ["lithium", "mine", "snps", "trial"]
    for query in blocks("omics-data.md", "sql"):
        assert workspace.sql(query).height > 1


@pytest.mark.cluster
def test_the_readmes_job_runs_here_and_on_the_manuals_cluster(tmp_path):
    records = simulate_mimic(tmp_path / "records")
    shutil.make_archive(tmp_path / "mimic-iv-3.1", "zip", records)
    assert report_of(shell(blocks("../README.md", "sh")[1], tmp_path)).is_file()
    Workspace(tmp_path / "workspace").remove("bipolar")

    port, dashboard = map(str, free_ports(2))
    script = blocks("clusters.md", "sh")[0].replace("8786", port).replace("8787", dashboard)
    host = Host(tmp_path, **terminal(tmp_path))
    try:
        host.start("bash", "-euc", f"trap 'echo $? > code; wait' EXIT\n{script}")
        code = until(lambda: "".join(f.read_text() for f in tmp_path.glob("code")), 400, 0.5)
    finally:
        host.close()
    printed = (tmp_path / "output.log").read_text()
    assert code == "0\n", printed
    assert report_of(printed).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_that_a_page_names_exist(page):
    text = page.read_text("utf-8").replace("\\\n", "")
    for name, rest in re.findall(
        r"(?:^|`|\$\()nosomap ([a-z]+)((?: [^`\n|)]*)?(?=[`|)]|$))", text, re.M
    ):
        if name in command_line.commands or f"`nosomap {name}" in text:
            command = command_line.commands[name]
            kinds = getattr(command, "commands", {name: command}).values()
            known = {flag for kind in kinds for option in kind.params for flag in option.opts}
            assert set(re.findall(r" (--[a-z]+)", rest)) <= {*known, "--help"}, (name, rest)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
