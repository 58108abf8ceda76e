"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nosomap import __version__
from nosomap.cli import cluster_commands, paper_commands, predict_command
from nosomap.cli.options import (
    Device,
    Folder,
    JobFile,
    OnDevice,
    Output,
    Overrides,
    RunName,
    Scheduler,
    Unused,
    Where,
    Workers,
    opened,
    parsed,
)
from nosomap.errors import NosomapError, suggest

app = typer.Typer(
    help="Psychiatric cohort and omics studies on DuckDB and Dask. To see them: nosomap demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # It would print local variables, and so patient rows.
    rich_markup_mode=None,
)
simulate = typer.Typer(help="Write simulated data in the real file formats.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")
app.add_typer(paper_commands.app)
app.add_typer(predict_command.app)
app.add_typer(cluster_commands.app)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    parquet = "parquet"


def _version(asked: bool) -> None:
    if asked:
        print(f"nosomap {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    workspace: Where = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    context.obj = workspace


@app.command()
def demo(context: typer.Context, workspace: Where = None) -> None:
    """Simulate data, run every study on it, and print the reports' paths."""
    from nosomap.api.demo import run_demo
    from nosomap.cli.printing import print_result

    for finished in run_demo(opened(context, workspace)):
        print_result(finished)


@simulate.command()
def mimic(
    folder: Folder,
    patients: Annotated[int, typer.Option(help="MIMIC-IV has 364627.")] = 20_000,
    seed: int = 0,
    signal: Annotated[
        float, typer.Option(help="Strength of bipolar disorder's planted comorbidity; 0 for none.")
    ] = 1.0,
    workspace: Unused = None,
) -> None:
    """Write simulated patients as MIMIC-IV's files."""
    from nosomap.sources.simulate_mimic import simulate_mimic

    print(
        f"Wrote {patients:,} simulated patients to {simulate_mimic(folder, patients, seed, signal)}"
    )


@simulate.command()
def snp(
    folder: Folder,
    patients: int = 203,
    seed: int = 0,
    signal: Annotated[
        float, typer.Option(help="How much the diseases and subtypes differ; 0 for not at all.")
    ] = 1.0,
    features: Annotated[int, typer.Option(help="GSE71443 has 627693 usable SNPs.")] = 20_000,
    workspace: Unused = None,
) -> None:
    """Write simulated genotypes, with subtypes, batches and wrong labels, as GEO's files."""
    from nosomap.sources.simulate_snp import simulate_snp

    path = simulate_snp(folder, patients, seed, signal, features)
    print(f"Wrote {features:,} SNPs of {patients:,} simulated patients to {path}")


@simulate.command()
def expression(
    folder: Folder,
    patients: Annotated[int, typer.Option(help="Each has two time points.")] = 60,
    seed: int = 0,
    signal: Annotated[
        float, typer.Option(help="Strength of the biclusters that follow response; 0 for none.")
    ] = 1.0,
    features: int = 47_323,
    workspace: Unused = None,
) -> None:
    """Write a simulated lithium trial in GSE45484's shape, with its GO files."""
    from nosomap.sources.simulate_expression import simulate_expression

    path = simulate_expression(folder, patients, seed, signal, features)
    print(f"Wrote {features:,} probes of {patients:,} simulated patients to {path}")


@app.command()
def download(
    what: Annotated[
        str, typer.Argument(help="Such as GSE45484, GDS507 or GPL10558; mimic-iv-demo; or go.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Default: NOSOMAP_CACHE, or your cache folder."
        ),
    ] = None,
    workspace: Unused = None,
) -> None:
    """Fetch public data, unless it is in the cache, and print its files' paths."""
    from nosomap.sources import downloads

    print(*downloads.download(what, output), sep="\n")


@app.command()
def load(
    context: typer.Context,
    path: Annotated[
        str,
        typer.Argument(help="MIMIC, OMOP, MEDS, an extract, a GEO file, a matrix or a PLINK bed."),
    ],
    name: Annotated[str, typer.Option(help="The dataset's SQL schema.")],
    samples: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="A matrix's sample sheet, or a GEO file of samples."),
    ] = None,
    platform: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The features' annotation, or one platform's accession."),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(metavar="MAP.toml", help="What the columns of a hospital's extract hold."),
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="Another MIMIC table, such as prescriptions, or all. Can be repeated."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help="Seldom needed. MIMIC: csv, csv.gz or parquet. "
            "Omics: matrix (samples in columns), transposed, genotypes or platform."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a different dataset of this name.")
    ] = False,
    scheduler: Scheduler = None,
    workspace: Where = None,
) -> None:
    """Load clinical or omics data into the workspace."""
    from nosomap.cli.printing import print_dataset

    tables = [each.strip() for given in table or () for each in given.split(",")]
    here = opened(context, workspace)
    print_dataset(
        here.load(
            path,
            name,
            samples=samples,
            platform=platform,
            columns=columns,
            tables=tables,
            format=format,
            replace=replace,
            scheduler=scheduler,
        )
    )


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[str | None, typer.Argument(help="Leave it out for a prompt.")] = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: by the output file's ending, or a table.")
    ] = None,
    output: Output = None,
    workspace: Where = None,
) -> None:
    """Query datasets and runs with DuckDB SQL."""
    from nosomap.cli.query_results import answer

    here = opened(context, workspace)
    if query is None and sys.stdin.isatty():
        from nosomap.cli.prompt import prompt

        if output:
            raise NosomapError("--output needs a QUERY.")
        prompt(here, format)
    else:
        with here.session() as db:
            answer(db, sys.stdin.read() if query is None else query, format, output)


@app.command()
def init(
    job: Annotated[str | None, typer.Argument(help="Leave it out to list the ready jobs.")] = None,
    workspace: Unused = None,
) -> None:
    """Print a ready, commented job file."""
    from nosomap.studies.ready_jobs import ready_jobs

    jobs = ready_jobs()
    if job is None:
        for name, text in jobs.items():
            print(f"{name:<24}{text.splitlines()[0].removeprefix('# ')}")
    elif text := jobs.get(job.removesuffix(".toml"), ""):
        print(text, end="")
    else:
        raise NosomapError(f"There is no ready job '{job}'. {suggest(job, jobs)}")


@app.command()
def cohort(
    context: typer.Context,
    job: JobFile,
    name: RunName = None,
    overrides: Overrides = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    workspace: Where = None,
) -> None:
    """Draw only a job's cohort, and print its attrition and balance."""
    from nosomap.cli.printing import print_cohort

    print_cohort(
        opened(context, workspace).cohort(
            job, name, overrides=parsed(overrides), scheduler=scheduler, workers=workers
        )
    )


@app.command()
def run(
    context: typer.Context,
    job: JobFile,
    name: RunName = None,
    overrides: Overrides = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    device: OnDevice = Device.cpu,
    workspace: Where = None,
) -> None:
    """Run a job, or resume it, and print the answer and the report's path."""
    from nosomap.cli.printing import print_result

    print_result(
        opened(context, workspace).run(
            job,
            name,
            overrides=parsed(overrides),
            scheduler=scheduler,
            workers=workers,
            device=device.value,
        )
    )


@app.command(name="list")
def list_schemas(context: typer.Context, workspace: Where = None) -> None:
    """List the datasets and the runs, with the state of each."""
    from nosomap.cli.printing import print_entries

    print_entries(opened(context, workspace).entries())


@app.command()
def remove(context: typer.Context, name: str, workspace: Where = None) -> None:
    """Delete a dataset or a run."""
    opened(context, workspace).remove(name)
