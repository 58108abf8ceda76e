import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

START = [sys.executable, Path(__file__).parents[2] / "deploy" / "slurm" / "start_cluster.py"]
ON_LOOPBACK = ["--interface", "lo0" if sys.platform == "darwin" else "lo"]
# A job is a process group, and its id is the group's.
SBATCH = """#!/bin/bash
if [ "$1" = --test-only ]; then
    if grep -q -- '-p closed'; then echo 'invalid partition' >&2; exit 1; fi
    exit 0
fi
set -m
bash -c "$(cat "$1")" >>"$HOME/process-0/log" 2>&1 &
echo $! >>"$HOME/submitted"
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/bash
echo "$1" >>"$HOME/cancelled"
kill -KILL -- "-$1"
"""


@pytest.fixture
def slurm(site):
    """The environment of a login node, whose `sbatch` runs a job's script at once."""
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (site.folder / name).write_text(script)
        (site.folder / name).chmod(0o755)
    path = f"{site.folder}{os.pathsep}{site.environment['PATH']}"
    yield site.environment | {"PATH": path, "NOSOMAP_TLS": str(site.tls)}
    for job in set(jobs(site, "submitted")) - set(jobs(site, "cancelled")):
        os.killpg(job, signal.SIGKILL)


def jobs(site, state):
    path = site.folder / state
    return [int(job) for job in path.read_text().split()] if path.exists() else []


def run(site, environment, *options):
    command = [*START, *ON_LOOPBACK, "--port=0", *options]
    return subprocess.run(
        command, cwd=site.folder, env=environment, capture_output=True, text=True, timeout=120
    )


def test_jobs_join_are_replaced_and_are_cancelled(site, slurm):
    port = site.move_port(8786)
    options = [*ON_LOOPBACK, f"--port={port}", "--jobs=1", "--threads=1", "--gpu"]
    hurry = {"DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "0s"}
    launcher = site.start([*START, *options], slurm | hurry)
    with site.client(f"tls://127.0.0.1:{port}") as client:
        site.check_tasks_can_submit_tasks(client, resources={"GPU": 1})
        site.check_strangers_are_refused(client)
        os.killpg(jobs(site, "submitted")[0], signal.SIGKILL)
        for _ in range(600):
            if len(jobs(site, "submitted")) == 2:
                break
            time.sleep(0.2)
        site.check_tasks_can_submit_tasks(client)
    launcher.terminate()
    assert launcher.wait(120) == 0
    assert len(jobs(site, "submitted")) == 2
    assert set(jobs(site, "cancelled")) == set(jobs(site, "submitted"))


def test_a_dry_run_prints_what_each_job_asks_for(site, slurm):
    options = ["--dry-run", "--gpu", "--threads=3", "--partition=long", "--account=lab"]
    lines = run(site, slurm, *options).stdout.splitlines()
    for directive in ("--gres=gpu:1", "--cpus-per-task=3", "--mem=6G", "-p long", "-A lab"):
        assert f"#SBATCH {directive}" in lines
    assert not jobs(site, "submitted")


@pytest.mark.parametrize(
    ("option", "message"),
    [("--partition=closed", "invalid partition"), ("--tls=absent", "lacks ca.pem")],
)
def test_a_mistake_gets_a_plain_message(site, slurm, option, message):
    done = run(site, slurm, option)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not jobs(site, "submitted")
