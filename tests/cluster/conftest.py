import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client

from hosts import BUCKET, Host, free_ports, kill, until
from nosomap import Workspace, simulate_expression, simulate_mimic, simulate_snp
from records import SMALL_TOML

JOBS = {
    "diagnosis": SMALL_TOML.replace("repeats = 2", "repeats = 4"),
    "audit": """
study = "audit"
data = "snp"
label = "diagnosis"
map = { grid = [8, 8], full_epochs = 4 }
self_test.repeats = 2
evaluation = { repeats = 3, percentages = [50, 100] }
""",
    "response": """
study = "response"
data = "expression"
label = "responder"
positive = "YES"
where = "time_point = 'baseline'"
evaluation = { repeats = 45, permutations = 19, permutation_repeats = 1, trees = 20 }
enrichment = { ontology = "expression/go.obo", annotations = "expression/annotations.gaf" }
""",
}


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.cluster)


@dataclass
class Undisturbed:
    """Simulated files with a job for each study, and what an embedded run makes of them."""

    files: Path
    workspace: Workspace

    def stock(self, workspace):
        for name in ("sim", "snp", "expression"):
            workspace.load(self.files / name, name)

    def copy_files(self, folder):
        shutil.copytree(self.files, folder, dirs_exist_ok=True)

    def assert_equalled(self, workspace, study, name=None):
        ours, theirs = self.workspace.result(study), workspace.result(name or study)
        assert ours.schema.tables.keys() == theirs.schema.tables.keys()
        for table in ours.schema.tables:
            assert ours.table(table).equals(theirs.table(table)), table
        for key in ("job", "notes", "stages", "checksums"):
            assert ours.schema.details[key] == theirs.schema.details[key]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    simulate_mimic(files / "sim", 6_000, seed=3, signal=2)
    simulate_snp(files / "snp", features=6_000)
    simulate_expression(files / "expression", features=1_500)
    found = Undisturbed(files, Workspace(tmp_path_factory.mktemp("undisturbed")))
    found.stock(found.workspace)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(files)
        for study, text in JOBS.items():
            (files / f"{study}.toml").write_text(text)
            found.workspace.run(f"{study}.toml", quiet=True)
    return found


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("objects"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", host.object_store())
            yield
    finally:
        host.close()


@pytest.fixture
def bucket(endpoint):
    return f"s3://{BUCKET}/{os.urandom(4).hex()}"


class Cluster:
    """A scheduler and two workers as processes on loopback. `mend` replaces the dead."""

    def __init__(self, folder, **environment):
        self.host = Host(folder, **environment)
        self.scheduler, self.workers = None, []
        self.mend()

    def mend(self):
        if self.scheduler is None or self.scheduler.poll() is not None:
            for worker in self.workers:
                kill(worker)
            (port,) = free_ports(1)
            self.address, self.scheduler = f"tcp://127.0.0.1:{port}", self.host.scheduler(port)
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self.host.worker(self.address) for _ in range(2 - len(self.workers))]

    def ready(self):
        self.mend()
        with Client(self.address, timeout=60, set_as_default=False) as client:
            until(lambda: len(client.nthreads()) == 2, pause=0.1)
        return self.address


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, endpoint):
    # Workers die on purpose here, more often than Dask forgives by default.
    started = Cluster(
        tmp_path_factory.mktemp("cluster"), DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="50"
    )
    yield started
    started.host.close()


@pytest.fixture
def user(tmp_path, undisturbed, workspace, monkeypatch):
    """A terminal in a folder with the job files, on a stocked local workspace."""
    undisturbed.copy_files(tmp_path / "user")
    undisturbed.stock(workspace)
    monkeypatch.chdir(tmp_path / "user")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    host = Host(tmp_path / "user", NOSOMAP_WORKSPACE=str(workspace.store.root))
    yield host
    host.close()
