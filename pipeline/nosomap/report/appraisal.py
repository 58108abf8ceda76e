"""Subgroups, calibration and net benefit, as any study's report shows them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nosomap.privacy import roughly
from nosomap.report import figures
from nosomap.report.page import Record, Table, columns, with_interval
from nosomap.storage.session import Session, literal
from nosomap.storage.store import Schema

CALIBRATION = {
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


@dataclass(frozen=True)
class Subgroups:
    """`measured` has those that are not withheld."""

    table: Table
    measured: list[str]


@dataclass(frozen=True)
class Benefit:
    svg: str
    prevalence: float


def subgroups(
    db: Session,
    run: Schema,
    variant: str,
    shown: Mapping[str, tuple[str, str]],
    cell: Callable[[Record | None], str] = with_interval,
) -> Subgroups:
    """`shown` gives each column's metric, and the condition that selects its model.

    Counts of patients are given in bands, or a withheld group's could be found by subtraction.
    """
    clinical, found = "cohort" in run.tables, []
    if "subgroups" in run.tables:
        found = db.records(f"FROM subgroups WHERE variant = {literal(variant)}")
    counts = {"Tested": "tested"} | ({"Cases": "cases"} if run.details["study"] != "audit" else {})
    by_column = [
        {
            row["subgroup"]: row
            for row in db.records(f"FROM metrics WHERE {where} AND metric = {literal(metric)}")
        }
        for metric, where in shown.values()
    ]
    rows = [["Everybody", *[""] * len(counts), *(cell(each.get("all")) for each in by_column)]]
    for group in found:
        name = group["subgroup"]
        sizes = [roughly(group[c]) if clinical else str(group[c]) for c in counts.values()]
        cells = [cell(each.get(name)) for each in by_column]
        if group["withheld"]:
            sizes, cells = [""] * len(sizes) if clinical else sizes, ["too few", *cells[1:]]
        rows.append([name[0].upper() + name[1:], *sizes, *cells])
    measured = [group["subgroup"] for group in found if not group["withheld"]]
    return Subgroups(Table(("Subgroup", *counts, *shown), rows if found else []), measured)


def calibration_table(db: Session, models: Mapping[str, str]) -> Table:
    """`models` has each title, and the condition that selects its rows."""
    rows = []
    for title, where in models.items():
        found = {
            r["metric"]: r for r in db.records(f"FROM metrics WHERE {where} AND subgroup = 'all'")
        }
        if CALIBRATION.keys() <= found.keys():
            rows.append([title, *(with_interval(found[name], digits=2) for name in CALIBRATION)])
    return Table(("Model", *CALIBRATION.values()), rows)


def benefit(db: Session, run: Schema, models: Mapping[str, str]) -> Benefit | None:
    """The decision curves of those `models` that give probabilities."""
    if "decision_curves" not in run.tables:
        return None
    select = """SELECT threshold AS x, net_benefit AS y, low, high, everyone, prevalence
        FROM decision_curves WHERE {} ORDER BY x"""
    curves = {title: columns(db, select.format(where)) for title, where in models.items()}
    if not (drawn := {title: curve for title, curve in curves.items() if len(curve["x"])}):
        return None
    first = next(iter(drawn.values()))
    prevalence = float(first["prevalence"][0])
    return Benefit(figures.decision(drawn, first["x"], first["everyone"], prevalence), prevalence)
