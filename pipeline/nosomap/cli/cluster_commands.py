"""The commands that hand a job to a cluster, and follow it."""

import sys
from typing import Annotated

import typer

from nosomap.cli.options import (
    SCHEDULER,
    Device,
    Folder,
    JobFile,
    OnDevice,
    Overrides,
    RunName,
    Unused,
    Where,
    opened,
    parsed,
)

app = typer.Typer()

_NOT_FINISHED, _TIMED_OUT = 1, 124


@app.command()
def submit(
    context: typer.Context,
    job: JobFile,
    scheduler: Annotated[str, SCHEDULER],
    name: RunName = None,
    overrides: Overrides = None,
    device: OnDevice = Device.cpu,
    workspace: Where = None,
) -> None:
    """Start a job on a cluster, and return. It runs on without this machine."""
    from nosomap.api.submission import describe

    submitted = opened(context, workspace).submit(
        job, name, scheduler=scheduler, overrides=parsed(overrides), device=device.value
    )
    print(f"{describe(submitted.status())} Follow it with: nosomap wait {submitted.name}")


@app.command()
def status(context: typer.Context, name: str, workspace: Where = None) -> None:
    """Say whether a job is queued, running, finished, failed, cancelled or lost."""
    from nosomap.api.submission import describe

    print(describe(opened(context, workspace).status(name)))


@app.command()
def logs(context: typer.Context, name: str, workspace: Where = None) -> None:
    """Print what a job has said so far."""
    for line in opened(context, workspace).logs(name):
        print(line)


@app.command()
def wait(
    context: typer.Context,
    name: str,
    timeout: Annotated[float | None, typer.Option(min=0, help="Seconds. Then exit 124.")] = None,
    workspace: Where = None,
) -> None:
    """Follow a job to its end, and print its answer. Exits 1 if it does not finish."""
    from nosomap.api.submission import Submission, describe
    from nosomap.cli.printing import print_result

    job, shown = Submission(opened(context, workspace), name), set[str]()
    try:
        for now in job.follow(timeout):
            for line in now.log:
                if line not in shown:
                    print(line, file=sys.stderr)
            shown.update(now.log)
    except TimeoutError as error:
        print(f"{error}. {describe(now)}", file=sys.stderr)
        raise typer.Exit(_TIMED_OUT) from error
    if now.state != "finished":
        print(describe(now), file=sys.stderr)
        raise typer.Exit(_NOT_FINISHED)
    print_result(job.workspace.result(name))


@app.command()
def cancel(context: typer.Context, name: str, workspace: Where = None) -> None:
    """Stop a job. Its checkpoints stay, so it can be resumed."""
    from nosomap.api.submission import describe

    print(describe(opened(context, workspace).cancel(name)))


@app.command()
def certificates(
    folder: Folder,
    days: Annotated[int, typer.Option(min=1, max=3_650, help="How long they are valid.")] = 365,
    host: Annotated[
        list[str] | None,
        typer.Option(
            help="A name or address at which the object store is reached. Can be repeated."
        ),
    ] = None,
    workspace: Unused = None,
) -> None:
    """Make the certificates with which a cluster and its clients know each other."""
    from nosomap.compute.certificates import make_certificates

    made = make_certificates(folder, days, host or ())
    print(f"Wrote the certificates to {made}. Clients need: export NOSOMAP_TLS={made}")
