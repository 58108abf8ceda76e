"""The commands that write simulated data."""

from pathlib import Path

import click

import nosomap
from nosomap.cli.options import folder_argument, workspace_option

_seed_option = click.option("--seed", default=0)


@click.group()
@workspace_option(hidden=True)
def simulate() -> None:
    """Write simulated data in the real file formats."""


@simulate.command()
@folder_argument
@click.option("--patients", default=20_000, help="MIMIC-IV has 364627.")
@_seed_option
@click.option(
    "--signal", default=1.0, help="Strength of bipolar disorder's planted comorbidity; 0 for none."
)
@workspace_option(hidden=True)
def mimic(folder: Path, patients: int, seed: int, signal: float) -> None:
    """Write simulated patients as MIMIC-IV's files."""
    path = nosomap.simulate_mimic(folder, patients, seed, signal)
    print(f"Wrote {patients:,} simulated patients to {path}")


@simulate.command()
@folder_argument
@click.option("--patients", default=203)
@_seed_option
@click.option(
    "--signal", default=1.0, help="How much the diseases and subtypes differ; 0 for not at all."
)
@click.option("--features", default=20_000, help="GSE71443 has 627693 usable SNPs.")
@workspace_option(hidden=True)
def snp(folder: Path, patients: int, seed: int, signal: float, features: int) -> None:
    """Write simulated genotypes as GEO's files.

    They have subtypes, batches and wrong labels.
    """
    path = nosomap.simulate_snp(folder, patients, seed, signal, features)
    print(f"Wrote {features:,} SNPs of {patients:,} simulated patients to {path}")


@simulate.command()
@folder_argument
@click.option("--patients", default=60, help="Each has two time points.")
@_seed_option
@click.option(
    "--signal", default=1.0, help="Strength of the biclusters that follow response; 0 for none."
)
@click.option("--features", default=47_323)
@workspace_option(hidden=True)
def expression(folder: Path, patients: int, seed: int, signal: float, features: int) -> None:
    """Write a simulated lithium trial as GEO's files.

    It has GSE45484's shape, and comes with GO files.
    """
    path = nosomap.simulate_expression(folder, patients, seed, signal, features)
    print(f"Wrote {features:,} probes of {patients:,} simulated patients to {path}")
