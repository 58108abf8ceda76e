"""The commands that write a job and run it in the foreground."""

from typing import Any

import click

from nosomap.cli.interrupts import resumable
from nosomap.cli.options import (
    device_option,
    job_options,
    scheduler_option,
    workers_option,
    workspace,
    workspace_option,
)
from nosomap.errors import NosomapError, suggest


@click.command()
@workspace_option()
@resumable()
def demo() -> None:
    """Simulate data, and run every study on it."""
    from nosomap.api.demo import run_demo
    from nosomap.cli.printing import print_result

    for finished in run_demo(workspace()):
        print_result(finished)


@click.command()
@click.argument("job", required=False)
@workspace_option(hidden=True)
def init(job: str | None) -> None:
    """Print a ready, commented job file.

    With no JOB, it lists them.
    """
    from nosomap.studies.ready_jobs import ready_jobs

    jobs = ready_jobs()
    if job is None:
        for name, text in jobs.items():
            print(f"{name:<24}{text.splitlines()[0].removeprefix('# ')}")
    elif text := jobs.get(job.removesuffix(".toml"), ""):
        print(text, end="")
    else:
        raise NosomapError(f"There is no ready job '{job}'. {suggest(job, jobs)}")


@click.command()
@job_options
@scheduler_option()
@workers_option
@workspace_option()
@resumable()
def cohort(**options: Any) -> None:
    """Draw only a job's cohort, with its attrition and balance."""
    from nosomap.cli.printing import print_cohort

    print_cohort(workspace().cohort(**options))


@click.command()
@job_options
@scheduler_option()
@workers_option
@device_option
@workspace_option()
@resumable()
def run(**options: Any) -> None:
    """Run a job, or resume it, and print its answer."""
    from nosomap.cli.printing import print_result

    print_result(workspace().run(**options))


COMMANDS = demo, init, cohort, run
