import gc
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from nosomap import Workspace, simulate_mimic
from nosomap.cli import execute
from records import EVERY_MODEL, SMALL_JOB

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# No test, nor any process that one starts, may find real keys or a real endpoint.
for variable in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
    del os.environ[variable]
os.environ.update(
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

# Test processes share the cores, and have so many modules that collections are slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1)
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, which is read in place."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NOSOMAP_TEST_DATA", default))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is missing")
    return folder


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture(scope="session")
def simulated_files(tmp_path_factory):
    return simulate_mimic(tmp_path_factory.mktemp("simulated"), patients=6_000, seed=3, signal=2)


@pytest.fixture
def simulated(workspace, simulated_files):
    """A workspace of its own, with the simulated patients as `sim`."""
    workspace.load(simulated_files, "sim")
    return workspace


@pytest.fixture(scope="session")
def whole_study(tmp_path_factory, simulated_files):
    """Every model, ratio and protocol on the simulated patients. Tests only read it."""
    workspace = Workspace(tmp_path_factory.mktemp("study"))
    workspace.load(simulated_files, "sim")
    overrides = {
        "cohort.controls_per_case": [1, 3],
        "evaluation.models": EVERY_MODEL,
        "evaluation.protocols": ["as_published"],
        "as_published.match": ["sex", "anchor_age"],
    }
    return workspace.run(SMALL_JOB, "whole", overrides=overrides, quiet=True)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def nosomap(workspace, monkeypatch, capsys):
    """Call the command line in this process, on `workspace`."""
    monkeypatch.setenv("NOSOMAP_WORKSPACE", str(workspace.store.root))

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            execute(list(map(str, arguments)))
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def browse():
    """Open a file in Chromium, and return the page. It may ask for nothing else."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)

        def open_file(path):
            page = browser.new_page(offline=True, viewport={"width": 1200, "height": 800})
            requests, errors = [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda message: errors.append(message.text))
            page.goto(path.as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert errors == []
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield open_file
