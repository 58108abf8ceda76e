"""The commands that take a run's results elsewhere."""

import typer

from nosomap.cli.options import Output, Where, opened

app = typer.Typer()


@app.command()
def report(
    context: typer.Context, name: str, output: Output = None, workspace: Where = None
) -> None:
    """Print the path of a run's report, or copy the report to a file."""
    print(opened(context, workspace).result(name).report(output))
