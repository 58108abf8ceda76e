"""The commands that take a run's results elsewhere."""

from enum import StrEnum
from typing import Annotated

import typer

from nosomap.cli.options import Output, Where, opened

app = typer.Typer()


class TableFormat(StrEnum):
    csv = "csv"
    xlsx = "xlsx"


@app.command()
def report(
    context: typer.Context, name: str, output: Output = None, workspace: Where = None
) -> None:
    """Print the path of a run's report, or copy the report to a file."""
    print(opened(context, workspace).result(name).report(output))


@app.command()
def export(
    context: typer.Context,
    name: str,
    folder: Annotated[str, typer.Argument(metavar="DIR")],
    form: Annotated[TableFormat, typer.Option("--format", help="Of the tables.")] = TableFormat.csv,
    workspace: Where = None,
) -> None:
    """Write a run's figures, tables, methods paragraph and checklist, for a paper."""
    print(*opened(context, workspace).result(name).export(folder, form.value), sep="\n")
