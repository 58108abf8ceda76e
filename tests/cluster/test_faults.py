"""Whatever dies, and whenever, the results are those of an undisturbed run."""

import os
import subprocess
import sys
from itertools import cycle

import pytest

from hosts import kill, require, until
from nosomap import Workspace
from nosomap.storage.files import listing

FAULTS = ("worker", "driver", "scheduler", "cli")


def checkpoints(workspace, study):
    """Each finished task's marker, which names the attempt that did it."""
    folder = workspace.store.folder(study)
    markers = [
        folder / stage / name for stage in listing(folder) for name in listing(folder / stage)
    ]
    return {str(file): file.read_bytes() for file in markers if file.name.endswith(".done.json")}


@pytest.mark.parametrize(
    ("study", "faults", "storage"),
    [
        *(("diagnosis", [fault], "folder") for fault in FAULTS),
        ("audit", FAULTS, "folder"),
        ("response", FAULTS[:3], "objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_a_sigkill_in_each_stage(
    cluster, user, workspace, bucket, undisturbed, study, faults, storage
):
    if storage == "objects":
        undisturbed.stock(workspace := Workspace(bucket))
    folder, kept, struck = workspace.store.folder(study), {}, 0
    stages = undisturbed.workspace.result(study).schema.details["stages"].values()
    command = sys.executable, "-m", "nosomap", "run", f"{study}.toml", "--scheduler"

    def state():
        return (status := workspace.store.status(study)) and status.state

    for stage, fault in zip(stages, cycle(faults)):
        if fault == "cli":
            if state() == "running":
                workspace.cancel(study)
            terminal = user.start(*command, cluster.ready())
            until(lambda pid=terminal.pid: state() and workspace.status(study).pid == pid)
        elif state() != "running":
            workspace.submit(f"{study}.toml", scheduler=cluster.ready())
        until(lambda stage=stage: listing(folder / stage))
        kept |= checkpoints(workspace, study)
        driver = workspace.status(study)
        if driver.state == "finished":
            break
        struck += 1
        if fault == "cli":
            kill(terminal)
            assert state() in ("lost", "finished")
        elif fault == "scheduler":
            kill(cluster.scheduler)
            until(lambda: state() != "running", pause=0.1)
            assert state() in ("failed", "lost", "finished")
        else:
            kill(next(w for w in cluster.workers if (w.pid == driver.pid) == (fault == "driver")))
            cluster.mend()
            # Nobody submits it again: Dask starts the driver on another worker.
            until(lambda: state() in ("running", "finished"), pause=0.1)

    assert struck >= len(stages) - 2
    if set(faults) - {"worker", "driver"} and state() != "running":
        workspace.submit(f"{study}.toml", scheduler=cluster.ready())
    workspace.wait(study, timeout=300)
    undisturbed.assert_equalled(workspace, study)
    assert kept.items() <= checkpoints(workspace, study).items()


def test_a_foreground_run_says_that_its_scheduler_died(cluster, user, workspace, undisturbed):
    options = "--set", "evaluation.repeats=100", "--scheduler", cluster.ready()
    terminal = user.start(sys.executable, "-m", "nosomap", "run", "diagnosis.toml", *options)
    until(lambda: list(workspace.store.folder("diagnosis").glob("models-*/*.done.json")))
    kill(cluster.scheduler)
    assert terminal.wait(120) == 2
    said = (user.folder / "output.log").read_text()
    assert "connection to the scheduler was lost in the stage 'models'" in said
    assert "Traceback" not in said
    assert "failed" in user.nosomap("status", "diagnosis")
    assert "embedding    kept" in user.nosomap("run", "diagnosis.toml")
    undisturbed.assert_equalled(workspace, "diagnosis")


@pytest.fixture
def small_disk(tmp_path):
    require(os.geteuid() == 0, "mounting a small disk needs root")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("study", ["diagnosis", "audit", "response"])
def test_a_full_disk_at_any_point(user, small_disk, undisturbed, study):
    workspace, filler = Workspace(small_disk / "workspace"), small_disk / "filler"
    undisturbed.stock(workspace)

    def leave(kilobytes):
        filler.unlink(missing_ok=True)
        free = os.statvfs(small_disk)
        filler.write_bytes(bytes(free.f_bavail * free.f_frsize - 1024 * kilobytes))

    leave(40)
    where = "-w", workspace.store.root
    assert "disk is full" in user.nosomap(
        "load", "snp", "--name", "sim", "--replace", *where, code=2
    )
    kept, failures = {}, 0
    for kilobytes in (0, 12, 24, 48, 96, 192, 384, 768, 1_536, 3_072):
        leave(kilobytes)
        done = user.python("-m", "nosomap", "run", f"{study}.toml", *where)
        if not done.returncode:
            break
        failures += 1
        assert (done.returncode, "The disk is full" in done.stderr) == (2, True), done.stderr
        status = workspace.store.status(study)
        assert status is None or status.state in ("failed", "lost")
        kept |= checkpoints(workspace, study)
    assert failures >= 4
    undisturbed.assert_equalled(workspace, study)
    assert kept.items() <= checkpoints(workspace, study).items()
