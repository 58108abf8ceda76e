"""The command that applies a run's model to a dataset."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nosomap.cli.options import Where, opened
from nosomap.errors import NosomapError

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()
_ENDINGS = (".csv", ".json", ".parquet")


@app.command()
def predict(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A finished run.")],
    dataset: str,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A row per patient or sample: .csv, .json, .parquet, or - for CSV on standard "
            "output.",
        ),
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the validation's metrics here.")
    ] = None,
    unknown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write unknown codes or missing features.")
    ] = None,
    gem: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="General equivalence mappings to the model's ICD."),
    ] = None,
    strongest: Annotated[int, typer.Option(help="Diagnoses to name for each patient.")] = 3,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The samples' labels. Default: the job's.")
    ] = None,
    workspace: Where = None,
) -> None:
    """Score a dataset with a run's model, and validate the model if it has labels."""
    from nosomap.cli.printing import print_prediction

    files = {"predictions": output, "validation": validation, "unknown": unknown}
    for file in files.values():
        if file and str(file) != "-" and file.suffix.lower() not in _ENDINGS:
            raise NosomapError(f"End {file} in {', '.join(_ENDINGS)}.")
    found = opened(context, workspace).predict(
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


def _write(frame: "pl.DataFrame", file: Path) -> None:
    from nosomap.cli.query_results import answer
    from nosomap.storage.session import session

    with session() as db:
        db.connection.register("found", frame)
        if str(file) == "-":
            answer(db, "FROM found", "csv")
        else:
            answer(db, "FROM found", None, file.expanduser())
