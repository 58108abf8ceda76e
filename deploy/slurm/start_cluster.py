"""Runs a scheduler here and keeps its workers running as SLURM jobs, until it is stopped."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask
from dask_jobqueue.slurm import SLURMCluster

from nosomap.compute.certificates import security_of
from nosomap.errors import NosomapError

SETTINGS = Path(__file__).resolve().parents[1] / "dask.yaml"
GIB_PER_THREAD = 2
RESUBMIT_SECONDS = 5


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of 1 or more")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tls", type=Path, default=os.environ.get("NOSOMAP_TLS"), help="default: NOSOMAP_TLS")
    add("--jobs", type=positive, default=4, help="SLURM jobs, of one worker each (default: 4)")
    add("--threads", type=positive, default=4, help="cores per job, with 2 GiB each (default: 4)")
    add("--gpu", action="store_true", help="give each job one card")
    add("--partition")
    add("--account")
    add("--walltime", default="04:00:00", help="of each job (default: 04:00:00)")
    add("--interface", help="the network interface of the scheduler and the workers, such as ib0")
    add("--port", type=int, default=8786, help="of the scheduler; 0 picks a free one")
    add("--logs", type=Path, default=Path("slurm-logs"), help="a shared folder for the jobs' logs")
    add("--dry-run", action="store_true", help="print the job script, and submit nothing")
    options = parser.parse_args()
    if options.tls is None:
        parser.error("set NOSOMAP_TLS or --tls to the folder that `nosomap certificates` wrote")
    if not options.dry_run and not shutil.which("sbatch"):
        parser.error("sbatch is not on PATH. Run this on a machine that can submit SLURM jobs")
    return options


def make_cluster(options: argparse.Namespace) -> SLURMCluster:
    scheduler = security_of(options.tls, "scheduler")
    worker = security_of(options.tls, "worker").get_tls_config_for_role("worker")
    # These replace the paths in dask.yaml, here and in the jobs. SLURMCluster's own `security`
    # would give a worker nothing with which to open a client.
    tls = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": worker["ca_file"]}
    for role in ("WORKER", "CLIENT"):
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT"] = worker["cert"]
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY"] = worker["key"]
    dask.config.update(dask.config.config, dask.config.collect(paths=[str(SETTINGS)], env=tls))
    environment = {"DASK_CONFIG": str(SETTINGS), **tls}
    return SLURMCluster(
        job_name="nosomap",
        queue=options.partition,
        account=options.account,
        walltime=options.walltime,
        processes=1,
        cores=options.threads,
        memory=f"{GIB_PER_THREAD * options.threads}GiB",
        interface=options.interface,
        log_directory=str(options.logs.absolute()),
        python=shlex.quote(sys.executable),
        job_extra_directives=["--gres=gpu:1"] if options.gpu else [],
        job_script_prologue=[
            f"export {name}={shlex.quote(value)}" for name, value in environment.items()
        ],
        worker_extra_args=[
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            *(["--resources=GPU=1"] if options.gpu else []),
        ],
        protocol="tls://",
        scheduler_options={
            "security": scheduler,
            "port": options.port,
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
        },
    )


def check_with_slurm(script: str) -> None:
    """dask-jobqueue submits in the background, where a refusal would go unseen."""
    trial = subprocess.run(["sbatch", "--test-only"], input=script, text=True, capture_output=True)
    if trial.returncode:
        raise NosomapError(
            f"SLURM refuses the job ({trial.stderr.strip()}). "
            "Check the partition, the account and the resources."
        )


def main() -> None:
    options = parse_options()
    # Leaving the `with` block cancels the jobs.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    with make_cluster(options) as cluster:
        if options.dry_run:
            print(cluster.job_script())
            return
        check_with_slurm(cluster.job_script())
        print(cluster.scheduler_address, flush=True)
        while True:
            # Also replaces the jobs whose workers have left, as each does at its walltime.
            cluster.scale(options.jobs)
            time.sleep(RESUBMIT_SECONDS)


if __name__ == "__main__":
    try:
        main()
    except NosomapError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
