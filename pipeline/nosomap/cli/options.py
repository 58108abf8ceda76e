"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from nosomap.api.workspace import Workspace


class Device(StrEnum):
    cpu = "cpu"
    gpu = "gpu"


Where = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        "-w",
        metavar="FOLDER",
        help="Where datasets and runs are kept: a folder or s3://BUCKET/PREFIX. "
        "Default: NOSOMAP_WORKSPACE, or ./nosomap-workspace.",
    ),
]
Unused = Annotated[str | None, typer.Option("--workspace", "-w", hidden=True)]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]
JobFile = Annotated[Path, typer.Argument(metavar="JOB.toml")]
RunName = Annotated[str | None, typer.Option(help="Its SQL schema. Default: the job file's stem.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the job. Can be repeated."),
]
SCHEDULER = typer.Option(
    metavar="ADDRESS", help="A Dask scheduler whose workers see the workspace."
)
Scheduler = Annotated[str | None, SCHEDULER]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Threads of the embedded Dask. Default: one per core.")
]
OnDevice = Annotated[Device, typer.Option(help="Where map epochs and kernel densities run.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here.")]


def opened(context: typer.Context, workspace: str | None) -> "Workspace":
    from nosomap.api.workspace import Workspace

    return Workspace(workspace or context.obj)


def parsed(overrides: list[str] | None) -> dict[str, Any]:
    from nosomap.studies.job_file import parse_override

    return dict(map(parse_override, overrides or ()))
