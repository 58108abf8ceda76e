"""The commands that hand a job to a cluster, and follow it."""

import sys
from pathlib import Path
from typing import Any

import click

from nosomap.cli.options import (
    device_option,
    folder_argument,
    job_options,
    scheduler_option,
    workspace,
    workspace_option,
)

_NOT_FINISHED, _TIMED_OUT = 1, 124


@click.command()
@job_options
@scheduler_option(required=True)
@device_option
@workspace_option()
def submit(**options: Any) -> None:
    """Start a job on a cluster, and return.

    It runs on without this machine.
    """
    from nosomap.api.submission import describe

    submitted = workspace().submit(**options)
    print(f"{describe(submitted.status())} Follow it with: nosomap wait {submitted.name}")


@click.command()
@click.argument("name")
@workspace_option()
def status(name: str) -> None:
    """Say how a job stands.

    It is queued, running, finished, failed, cancelled or lost.
    """
    from nosomap.api.submission import describe

    print(describe(workspace().status(name)))


@click.command()
@click.argument("name")
@workspace_option()
def logs(name: str) -> None:
    """Print what a job has said so far."""
    for line in workspace().logs(name):
        print(line)


@click.command()
@click.argument("name")
@click.option("--timeout", metavar="SECONDS", type=click.FloatRange(min=0), help="Then exit 124.")
@workspace_option()
def wait(name: str, timeout: float | None) -> None:
    """Follow a job to its end, and print its answer.

    Exits 1 if it does not finish.
    """
    from nosomap.api.submission import Submission, describe
    from nosomap.cli.printing import print_result

    job, shown = Submission(workspace(), name), set[str]()
    try:
        for now in job.follow(timeout):
            for line in now.log:
                if line not in shown:
                    print(line, file=sys.stderr)
            shown.update(now.log)
    except TimeoutError as error:
        print(f"{error}. {describe(now)}", file=sys.stderr)
        sys.exit(_TIMED_OUT)
    if now.state != "finished":
        print(describe(now), file=sys.stderr)
        sys.exit(_NOT_FINISHED)
    print_result(job.workspace.result(name))


@click.command()
@click.argument("name")
@workspace_option()
def cancel(name: str) -> None:
    """Stop a job, and keep its checkpoints."""
    from nosomap.api.submission import describe

    now = workspace().cancel(name)
    print(describe(now) + " There is nothing to cancel." * (now.state != "cancelled"))


@click.command()
@folder_argument
@click.option("--days", type=click.IntRange(1, 3_650), default=365, help="How long they are valid.")
@click.option(
    "--host",
    multiple=True,
    help="A name or address at which the object store is reached. Can be repeated.",
)
@workspace_option(hidden=True)
def certificates(folder: Path, days: int, host: tuple[str, ...]) -> None:
    """Make the TLS certificates of a cluster and its clients."""
    from nosomap.compute.certificates import make_certificates

    made = make_certificates(folder, days, host)
    print(f"Wrote the certificates to {made}. Clients need: export NOSOMAP_TLS={made}")


COMMANDS = submit, status, logs, wait, cancel, certificates
