"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from nosomap.api.workspace import Workspace

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(readable=False, path_type=Path)


def _remember(context: click.Context, option: click.Parameter, folder: str | None) -> None:
    if folder:
        context.meta["workspace"] = folder


def workspace_option(*, hidden: bool = False) -> Decorator:
    """It may stand before the command or after it, and a command with no use for it hides it."""
    return click.option(
        "--workspace",
        "-w",
        metavar="FOLDER",
        callback=_remember,
        expose_value=False,
        hidden=hidden,
        help="Where datasets and runs are kept: a folder or s3://BUCKET/PREFIX. "
        "Default: NOSOMAP_WORKSPACE, or ./nosomap-workspace.",
    )


def workspace() -> "Workspace":
    from nosomap.api.workspace import Workspace

    return Workspace(click.get_current_context().meta.get("workspace"))


def _parsed(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, Any]:
    from nosomap.studies.job_file import parse_override

    return dict(map(parse_override, given))


def job_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The parameters `job`, `name` and `overrides`."""
    job = click.argument("job", metavar="JOB.toml", type=PATH)
    name = click.option("--name", help="Its SQL schema. Default: the job file's stem.")
    overrides = click.option(
        "--set",
        "overrides",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_parsed,
        help="Change a key of the job. Can be repeated.",
    )
    return job(name(overrides(command)))


def scheduler_option(*, required: bool = False) -> Decorator:
    says = "A Dask scheduler whose workers see the workspace."
    return click.option("--scheduler", metavar="ADDRESS", required=required, help=says)


def output_option(says: str, metavar: str = "FILE") -> Decorator:
    return click.option("--output", "-o", metavar=metavar, type=PATH, help=says)


folder_argument = click.argument("folder", metavar="DIR", type=PATH)
workers_option = click.option(
    "--workers",
    metavar="N",
    type=click.IntRange(min=1),
    help="Threads of the embedded Dask. Default: one per core.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"]),
    default="cpu",
    help="Where map epochs and kernel densities run.",
)
