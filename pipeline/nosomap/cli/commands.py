"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import click

from nosomap import __version__
from nosomap.cli import cluster_commands, data_commands, result_commands, run_commands
from nosomap.cli.options import workspace_option
from nosomap.cli.simulate_commands import simulate

_COMMANDS = (
    *run_commands.COMMANDS,
    simulate,
    *data_commands.COMMANDS,
    *result_commands.COMMANDS,
    *cluster_commands.COMMANDS,
)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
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
