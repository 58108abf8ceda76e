"""The commands that fill a workspace, query it and tidy it."""

import sys
from pathlib import Path
from typing import Any

import click

from nosomap.cli.options import output_option, scheduler_option, workspace, workspace_option
from nosomap.errors import NosomapError


@click.command()
@click.argument("what")
@output_option("Default: NOSOMAP_CACHE, or your cache folder.", "DIR")
@workspace_option(hidden=True)
def download(what: str, output: Path | None) -> None:
    """Fetch public data, and print its files' paths.

    WHAT is an accession such as GSE45484, GDS507 or GPL10558; mimic-iv-demo; or go. What is in the
    cache is not fetched again.
    """
    from nosomap.sources import downloads

    print(*downloads.download(what, output), sep="\n")


@click.command()
@click.argument("path")
@click.option("--name", required=True, help="The dataset's SQL schema.")
@click.option(
    "--samples", metavar="TABLE", help="A matrix's sample sheet, or a GEO file of samples."
)
@click.option(
    "--platform", metavar="FILE", help="The features' annotation, or one platform's accession."
)
@click.option(
    "--columns", metavar="MAP.toml", help="What the columns of a hospital's extract hold."
)
@click.option(
    "--table",
    metavar="NAME",
    multiple=True,
    help="Another MIMIC or OMOP table, such as prescriptions, or all. Can be repeated.",
)
@click.option(
    "--format",
    help="Seldom needed. Clinical: csv, csv.gz, parquet or extract. "
    "Omics: matrix (samples in columns), transposed, genotypes or platform.",
)
@click.option("--replace", is_flag=True, help="Replace a different dataset of this name.")
@scheduler_option()
@workspace_option()
def load(table: tuple[str, ...], **options: Any) -> None:
    """Load clinical or omics data into the workspace.

    PATH is MIMIC, OMOP, MEDS, a hospital's extract, a GEO file, a matrix or a PLINK bed.
    """
    from nosomap.cli.printing import print_dataset

    tables = [each.strip() for given in table for each in given.split(",")]
    print_dataset(workspace().load(tables=tables, **options))


@click.command()
@click.argument("query", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "parquet"]),
    help="Default: by the output file's ending, or a table.",
)
@output_option("A .csv, .json, .parquet or .txt file, or - for CSV on standard output.")
@workspace_option()
def sql(query: str | None, form: str | None, output: Path | None) -> None:
    """Query datasets and runs with DuckDB SQL.

    With no QUERY, it opens a prompt, or reads the query from a pipe.
    """
    from nosomap.cli.query_results import answer

    if query is None and sys.stdin.isatty():
        from nosomap.cli.prompt import prompt

        if output:
            raise NosomapError("--output needs a QUERY.")
        prompt(workspace(), form)
    else:
        query = sys.stdin.read() if query is None else query
        here = workspace()
        try:
            with here.session() as db:
                answer(db, query, form, output)
        except NosomapError as error:
            if "Catalog Error" in str(error) and not here.store.names():
                raise NosomapError(
                    f"There is no dataset in {here.store.root}. Check --workspace, or start with: "
                    "nosomap load PATH --name NAME"
                ) from error
            raise


@click.command("list")
@workspace_option()
def list_schemas() -> None:
    """List the datasets and the runs, with the state of each."""
    from nosomap.cli.printing import print_entries

    print_entries(workspace().entries())


@click.command()
@click.argument("name")
@workspace_option()
def remove(name: str) -> None:
    """Delete a dataset or a run."""
    workspace().remove(name)
    print(f"Removed '{name.lower()}'.")


COMMANDS = download, load, sql, list_schemas, remove
