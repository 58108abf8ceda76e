"""Checkpoints, resuming, and running on other workers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import polars as pl
import psutil
import pytest
from distributed import LocalCluster

import expression
from hosts import until
from nosomap import NosomapError
from nosomap.compute import cluster
from nosomap.studies.diagnosis import stages, study
from records import SMALL_JOB, SMALL_TOML, stored_files

RESULTS = ("cohort", "features", "embeddings", "predictions", "metrics")


def assert_same(first, second):
    for table in RESULTS:
        assert first.table(table).equals(second.table(table)), table


def test_one_worker_several_and_a_real_scheduler_agree(simulated):
    models = {"evaluation.models": ["boosted", "logistic", "tree", "mlp_80_10"]}
    one = simulated.run(SMALL_JOB, "one", overrides=models, workers=1, quiet=True)
    assert_same(one, simulated.run(SMALL_JOB, "three", overrides=models, workers=3, quiet=True))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as processes:
        address = processes.scheduler_address
        remote = simulated.run(SMALL_JOB, "remote", overrides=models, scheduler=address, quiet=True)
    assert_same(one, remote)


def test_a_rerun_says_what_it_keeps_and_why_it_redoes(simulated, capsys):
    def said(**overrides):
        simulated.run(SMALL_JOB, overrides=overrides)
        return {line.split()[0]: line for line in capsys.readouterr().err.splitlines()}

    said()
    assert list(said()) == ["Nothing"]
    more = said(**{"evaluation.repeats": 3})
    assert "kept from an earlier run" in more["embedding"]
    assert "4 of 6 tasks kept" in more["models"]
    capped = said(**{"cohort.max_cases": 100})
    assert "kept from an earlier run" in capped["eligibility"]
    assert "redone: cohort.max_cases changed" in capped["matching"]
    assert len(list(simulated.store.root.glob("schemas/diagnosis/matching-*"))) == 1


def test_a_killed_run_resumes_to_the_same_result(simulated, tmp_path, capsys):
    (tmp_path / "job.toml").write_text(SMALL_TOML.replace("repeats = 2", "repeats = 8"))
    command = [
        sys.executable,
        "-m",
        "nosomap",
        "-w",
        simulated.store.root,
        "run",
        tmp_path / "job.toml",
    ]
    with subprocess.Popen([*command, "--workers", "1"], stderr=subprocess.DEVNULL) as process:
        while not list(simulated.store.root.glob("schemas/job/models-*/holdout*.json")):
            assert process.poll() is None
            time.sleep(0.01)
        os.kill(process.pid, signal.SIGSTOP)
        with pytest.raises(NosomapError, match="Another nosomap is writing 'job'"):
            simulated.run(tmp_path / "job.toml")
        with pytest.raises(NosomapError, match="Wait for it, or stop it"):
            simulated.remove("job")
        process.kill()
    with pytest.raises(NosomapError, match=r"is lost.*Run or submit it again"):
        simulated.wait("job", timeout=0)
    assert simulated.store.names() == ["sim"]
    resumed = simulated.run(tmp_path / "job.toml")
    assert " of 16 tasks kept" in capsys.readouterr().err
    assert_same(resumed, simulated.run(tmp_path / "job.toml", "undisturbed", quiet=True))


def fail(*arguments):
    raise RuntimeError("disk on fire")


def test_a_changed_job_replaces_the_tables_only_when_it_succeeds(simulated, monkeypatch, capsys):
    before = simulated.run(SMALL_JOB, quiet=True).metrics
    files = stored_files(simulated)
    with pytest.raises(NosomapError, match="Too few cases"):
        simulated.run(SMALL_JOB, overrides={"cohort.max_cases": 20}, quiet=True)
    with pytest.raises(NosomapError, match="a cohort alone would replace"):
        simulated.cohort(SMALL_JOB, overrides={"seed": 1}, quiet=True)
    assert stored_files(simulated) == files
    monkeypatch.setattr(stages, "summarise", fail)
    with pytest.raises(RuntimeError, match="disk on fire"):
        simulated.run(SMALL_JOB, overrides={"seed": 1}, quiet=True)
    assert simulated.result("diagnosis").metrics.equals(before)
    assert "A later job of that name has not replaced them (failed)" in capsys.readouterr().err


def test_want_of_memory_is_named_and_the_job_is_listed_as_failed(simulated, monkeypatch):
    class CardIsFull(MemoryError):
        pass

    def allocate(*arguments):
        raise CardIsFull("allocating 5 GB")

    monkeypatch.setattr(stages, "write_histories", allocate)
    with pytest.raises(NosomapError, match=r"out of memory in the stage 'features' .allocating 5"):
        simulated.run(SMALL_JOB, "big", quiet=True)
    assert simulated.list().filter(name="big").select("state", "kind").row(0) == (
        "failed",
        "diagnosis",
    )


def test_a_dataset_stays_while_a_job_reads_it(simulated, simulated_files, monkeypatch):
    def meddle(*arguments):
        for change in (
            lambda: simulated.remove("sim"),
            lambda: simulated.load(simulated_files, "sim", replace=True),
        ):
            with pytest.raises(NosomapError, match="The job 'diagnosis' is reading 'sim'"):
                change()
        raise NosomapError("both were refused")

    monkeypatch.setattr(study, "draw_cohort", meddle)
    with pytest.raises(NosomapError, match="both were refused"):
        simulated.cohort(SMALL_JOB, quiet=True)
    simulated.remove("sim")


def test_ctrl_c_stops_a_run_in_the_middle_of_a_long_task(simulated, tmp_path):
    (job := tmp_path / "job.toml").write_text(SMALL_TOML)
    endless = "--set", "embedding={epochs=100, dimensions=512}"
    command = [sys.executable, "-m", "nosomap", "-w", simulated.store.root, "run", job, *endless]
    listens = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=listens
    ) as process:
        until(lambda: list(simulated.store.root.glob("schemas/job/embedding-*/*@try*")))
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert (process.returncode, said.count("Run the same command to resume")) == (130, 1)
    assert not list(simulated.store.root.glob("schemas/job/embedding-*/*.done.json"))
    assert not simulated.status("job").is_live


LONG_SCRIPT = """
import sys, nosomap
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    pass

evaluation = {"repeats": int(sys.argv[2]), "permutations": 0, "models": ["svm"]}
job = {"study": "response", "data": "x", "label": "label", "evaluation": evaluation}
nosomap.Workspace(sys.argv[1]).run(job, sys.argv[3], workers=2, models={"mine": Mine()})
"""


def test_processes_need_no_main_guard_change_no_result_and_die_with_their_run(workspace, tmp_path):
    expression.load(workspace, "x", expression.noise(0, 30))
    (script := tmp_path / "script.py").write_text(LONG_SCRIPT)
    command = [sys.executable, script, workspace.store.root]
    with subprocess.Popen([*command, "200", "long"], stderr=subprocess.DEVNULL) as process:
        until(lambda: list(workspace.store.root.glob("schemas/long/replicates-*/*.done.json")))
        children = psutil.Process(process.pid).children()
        process.kill()
    assert len(children) >= 2
    until(lambda: not any(map(is_alive, children)))

    subprocess.run([*command, "200", "long"], check=True, capture_output=True)
    short = {"evaluation": {"repeats": 60, "permutations": 0, "models": ["svm"]}}
    on_threads = expression.study(workspace, "x", short).table("predictions")
    predictions = workspace.result("long").table("predictions")
    assert predictions.filter(pl.col("repeat") < 60, model="svm").equals(on_threads)
    assert predictions.filter(model="mine")["repeat"].n_unique() == 200


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_new_data_under_the_same_name_is_not_taken_for_the_old(simulated, tmp_path):
    from nosomap import simulate_mimic

    before = simulated.cohort(SMALL_JOB, quiet=True).table("cohort")
    simulated.load(simulate_mimic(tmp_path / "new", 2_000), "sim", replace=True)
    assert simulated.result("diagnosis").table("cohort").equals(before)
    assert simulated.cohort(SMALL_JOB, quiet=True).table("attrition")["controls"][0] < 2_000


def test_an_embedded_cluster_listens_on_loopback_only():
    with cluster.connect(None, 2):
        listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_a_scheduler_that_is_absent_or_idle_is_named(simulated, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(NosomapError, match="No Dask scheduler answers"):
            simulated.run(SMALL_JOB, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as idle,
        pytest.raises(NosomapError, match="has no workers"),
    ):
        simulated.run(SMALL_JOB, scheduler=idle.scheduler_address)
    assert simulated.store.names() == ["sim"]
