"""Submitting jobs, following them, and the checks before they start."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import nosomap
from hosts import Host, free_ports, until
from nosomap import NosomapError, Workspace

STUDIES = ("diagnosis", "audit", "response")
LONG = "evaluation.repeats=300"


def test_jobs_share_a_cluster_and_outlive_their_submitter(cluster, user, workspace, undisturbed):
    address = cluster.ready()
    for study in STUDIES:
        assert "nosomap wait" in user.nosomap("submit", f"{study}.toml", "--scheduler", address)
    shutil.rmtree(user.folder / "expression")  # The GO files went with the job.
    for study in STUDIES:
        assert "Report: " in user.nosomap("wait", study)
        assert user.nosomap("status", study) == f"'{study}' is finished.\n"
        assert "summary      done in" in user.nosomap("logs", study)
        undisturbed.assert_equalled(workspace, study)
    assert workspace.list().filter(kind="audit")["state"].to_list() == ["finished"]
    user.nosomap("remove", "audit")
    assert "audit" not in user.nosomap("list")
    assert "Nothing is named 'audit'" in user.nosomap("status", "audit", code=2)


def test_a_cancelled_job_stops_and_can_be_resumed(cluster, user, workspace, undisturbed):
    address = cluster.ready()
    user.nosomap("submit", "diagnosis.toml", "--set", LONG, "--scheduler", address)
    until(lambda: workspace.status("diagnosis").stage == "models", pause=0.1)
    assert "running" in user.nosomap("wait", "diagnosis", "--timeout", 0, code=124)
    assert "nosomap cancel" in user.nosomap("remove", "diagnosis", code=2)
    assert "no results yet (running)" in user.nosomap("report", "diagnosis", code=2)
    assert "was cancelled in the stage 'models'" in user.nosomap("cancel", "diagnosis")
    assert "was cancelled" in user.nosomap("wait", "diagnosis", code=1)
    resumed = workspace.submit("diagnosis.toml", scheduler=address)
    resumed.wait()
    assert any("embedding    kept" in line for line in resumed.logs())
    undisturbed.assert_equalled(workspace, "diagnosis")


def test_a_job_whose_only_worker_dies_says_that_it_will_resume(user, workspace, tmp_path):
    (port,) = free_ports(1)
    address, host = f"tcp://127.0.0.1:{port}", Host(tmp_path / "host")
    with closing(host):
        host.scheduler(port)
        worker = host.worker(address)
        until(lambda: "Registered to" in (host.folder / "output.log").read_text())
        job = workspace.submit("diagnosis.toml", scheduler=address)
        until(lambda: job.status().stage == "embedding")
        worker.kill()
        until(lambda: job.status().state == "lost")
        assert "starts it again once it has a worker" in user.nosomap("status", "diagnosis")
        host.worker(address)
        job.wait()
    assert sum("that drove this job was lost" in line for line in job.logs()) == 1


def test_a_failed_job_says_why(cluster, user, workspace):
    overrides = {"cohort.max_cases": 20}
    job = workspace.submit("diagnosis.toml", scheduler=cluster.ready(), overrides=overrides)
    with pytest.raises(NosomapError, match=r"failed.*Too few cases"):
        job.wait()
    assert "Too few cases" in user.nosomap("status", "diagnosis")
    assert job.status().state == "failed"


@pytest.mark.parametrize("storage", ["folder", "objects"])
def test_of_two_runs_with_one_name_one_wins(cluster, user, workspace, bucket, undisturbed, storage):
    if storage == "objects":
        undisturbed.stock(workspace := Workspace(bucket))
    address = cluster.ready()

    def submit(_):
        try:
            return workspace.submit("diagnosis.toml", scheduler=address)
        except NosomapError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(submit, range(4)))
    assert sum("Another nosomap is writing" in str(outcome) for outcome in outcomes) == 3
    workspace.wait("diagnosis")
    undisturbed.assert_equalled(workspace, "diagnosis")


def test_a_driver_that_wakes_late_does_not_publish(user, workspace, undisturbed):
    with workspace.store.writing("diagnosis", "run") as sleeper:
        record = sleeper.folder / "1.json"
        with sleeper._writing:  # No heartbeat, as in a suspended machine.
            stale = json.loads(record.read_text()) | {"heartbeat": time.time() - 100}
            record.write_text(json.dumps(stale))
            assert "is lost" in user.nosomap("status", "diagnosis")
            user.nosomap("run", "diagnosis.toml")
        with pytest.raises(NosomapError, match="taken over"):
            workspace.store.publish(undisturbed.workspace.result("audit").schema, sleeper)
    assert workspace.status("diagnosis").state == "finished"
    undisturbed.assert_equalled(workspace, "diagnosis")


def test_load_runs_on_a_cluster(cluster, user, workspace, bucket, undisturbed):
    address = cluster.ready()
    Workspace(bucket).store.root.fs.put("sim/", f"{bucket}-files/", recursive=True)
    user.nosomap("load", f"{bucket}-files", "--name", "sim", "--scheduler", address, "-w", bucket)
    user.nosomap("load", "snp", "--name", "snp", "--scheduler", address, "-w", bucket)
    for query in ("FROM sim.diagnoses ORDER BY ALL", "SELECT sum(value) FROM snp.measurements"):
        assert Workspace(bucket).sql(query).equals(workspace.sql(query))
    missing = user.nosomap("load", "absent", "--name", "x", "--scheduler", address, code=2)
    assert "worker cannot see" in missing


def test_a_cluster_that_cannot_do_the_work_is_named(
    cluster, user, workspace, bucket, undisturbed, tmp_path
):
    def refusal(address, *options):
        said = user.nosomap("submit", "diagnosis.toml", "--scheduler", address, *options, code=2)
        assert "diagnosis" not in user.nosomap("list", *options[:2] * ("-w" in options))
        return said

    assert "No worker has a GPU" in refusal(cluster.ready(), "--device", "gpu")
    (port,) = free_ports(1)
    address = f"tcp://127.0.0.1:{port}"
    assert "No Dask scheduler answers" in refusal(address)
    assert "NOSOMAP_TLS" in refusal(f"tls://127.0.0.1:{port}")

    def with_worker(name, *options, **environment):
        host = Host(tmp_path / name, **environment)
        host.worker(address)
        try:
            until(lambda: "Registered to" in (host.folder / "output.log").read_text())
            return refusal(address, *options)
        finally:
            host.close()

    user.scheduler(port)
    until(lambda: "Scheduler at" in (user.folder / "output.log").read_text())
    assert "has no workers" in refusal(address)

    undisturbed.stock(Workspace(bucket))
    assert "cannot see the workspace" in with_worker(
        "keys", "-w", bucket, AWS_SECRET_ACCESS_KEY="x"
    )

    # A worker's working directory comes first on its path.
    package = Path(nosomap.__file__).parent
    changed = shutil.copytree(package, tmp_path / "changed/nosomap")
    shutil.copytree(package.parents[1] / "sql", changed / "sql")
    (changed / "privacy.py").write_text("SMALLEST_SHOWN = 0\n")
    assert "has nosomap 0.1.0+" in with_worker("changed")
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/nosomap.py").write_text("raise ImportError('No module named nosomap')")
    assert "cannot import nosomap" in with_worker("absent")
