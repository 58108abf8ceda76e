"""The manual's examples run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert found
    return found


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {**os.environ, "PATH": path, "NOSOMAP_WORKSPACE": str(folder / "workspace")}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", ["diagnosis.md", "audit.md", "response.md"])
def test_a_tutorial_ends_in_a_report(page, tmp_path):
    printed = run(["bash", "-euc", blocks(page, "sh")[0]], tmp_path)
    assert Path(printed.rpartition("Report: ")[2].strip()).is_file()


def test_the_python_examples_run(tmp_path):
    printed = run([sys.executable, "-c", "\n".join(blocks("python.md", "python"))], tmp_path)
    assert "report.html" in printed


def test_the_worked_queries_answer_in_the_demo(nosomap, workspace):
    demo = nosomap("demo")
    assert demo.code == 0
    assert demo.out.count("Simulated data") == demo.out.count("Report: ") == 3
    for query in blocks("sql.md", "sql"):
        assert workspace.sql(query).height, query


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
