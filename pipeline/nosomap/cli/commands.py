"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import re
import sys
from typing import Any

import click

from nosomap import __version__
from nosomap.cli import cluster_commands, data_commands, result_commands, run_commands
from nosomap.cli.interrupts import INTERRUPTED
from nosomap.cli.options import workspace_option
from nosomap.cli.simulate_commands import simulate

_COMMANDS = (
    *run_commands.COMMANDS,
    simulate,
    *data_commands.COMMANDS,
    *result_commands.COMMANDS,
    *cluster_commands.COMMANDS,
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A query that opens with a comment is no option."""
        return super().parse_args(ctx, [re.sub(r"^(?=--[^=\s]*\s)", " ", each) for each in args])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=_COMMANDS,
    context_settings={
        "help_option_names": ["--help", "-h"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@workspace_option()
@click.version_option(__version__, message="nosomap %(version)s")
def nosomap() -> None:
    """Psychiatric cohort and omics studies on DuckDB and Dask. To see them: nosomap demo"""
