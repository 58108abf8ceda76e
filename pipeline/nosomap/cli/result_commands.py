"""The commands that use a finished run."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nosomap.cli.options import PATH, Decorator, output_option, workspace, workspace_option
from nosomap.errors import NosomapError
from nosomap.storage.files import require_place

if TYPE_CHECKING:
    import polars as pl

_ENDINGS = (".csv", ".json", ".parquet")


@click.command()
@click.argument("name")
@output_option("Copy it to this .html file.")
@workspace_option()
def report(name: str, output: Path | None) -> None:
    """Print the path of a run's report, or copy the report."""
    print(workspace().result(name).report(output))


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR")
@click.option(
    "--format", "form", type=click.Choice(["csv", "xlsx"]), default="csv", help="Of the tables."
)
@workspace_option()
def export(name: str, folder: str, form: str) -> None:
    """Write a run's figures, tables, methods and checklist."""
    print(*workspace().result(name).export(folder, form), sep="\n")


def _file_option(name: str, says: str) -> Decorator:
    return click.option(name, metavar="FILE", type=PATH, help=says)


@click.command()
@click.argument("name")
@click.argument("dataset")
@output_option(
    "A row per patient or sample: .csv, .json, .parquet, or - for CSV on standard output."
)
@_file_option("--validation", "Write the validation's metrics here.")
@_file_option("--unknown", "Write unknown codes or missing features here.")
@_file_option("--gem", "General equivalence mappings to the model's ICD version.")
@click.option("--strongest", metavar="N", default=3, help="Diagnoses to name for each patient.")
@click.option("--label", metavar="COLUMN", help="The samples' labels. Default: the job's.")
@workspace_option()
def predict(
    name: str,
    dataset: str,
    output: Path | None,
    validation: Path | None,
    unknown: Path | None,
    gem: Path | None,
    strongest: int,
    label: str | None,
) -> None:
    """Score a dataset with a run's model.

    If DATASET has labels, the model of the run NAME is also validated on it.
    """
    from nosomap.cli.printing import print_prediction

    files = {"predictions": output, "validation": validation, "unknown": unknown}
    _check([file for file in files.values() if file])
    found = workspace().predict(
        name, dataset, gem=gem, strongest=strongest if output else 0, label=label
    )
    piped = any(str(file) == "-" for file in files.values())
    with redirect_stdout(sys.stderr if piped else sys.stdout):
        print_prediction(found)
    for table, file in files.items():
        if file and (frame := getattr(found, table)) is None:
            print(f"Note: there is no {table} to write to {file}.", file=sys.stderr)
        elif file:
            _write(frame, file)
    if not output:
        print("For a row per patient or sample, add --output FILE.", file=sys.stderr)


def _check(files: list[Path]) -> None:
    places = [file.expanduser().resolve() for file in files]
    for file, place in zip(files, places, strict=True):
        if places.count(place) > 1:
            raise NosomapError(f"Two tables would go to {file}. Give each its own file.")
        if str(file) != "-":
            if file.suffix.lower() not in _ENDINGS:
                raise NosomapError(f"End {file} in {', '.join(_ENDINGS)}.")
            require_place(place)


def _write(frame: "pl.DataFrame", file: Path) -> None:
    from nosomap.cli.query_results import answer
    from nosomap.storage.session import session

    with session() as db:
        db.connection.register("found", frame)
        answer(db, "FROM found", None, file.expanduser())


COMMANDS = report, export, predict
