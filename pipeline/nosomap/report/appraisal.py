"""The tables of subgroups and calibration, as any study's report shows them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nosomap.privacy import roughly
from nosomap.report.cells import with_interval
from nosomap.report.page import Record, Table, where
from nosomap.storage.session import Session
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
        found = db.records(f"FROM subgroups WHERE {where(variant=variant)}")
    counts = {"Tested": "tested"} | ({"Cases": "cases"} if run.details["study"] != "audit" else {})
    by_column = [
        {
            row["subgroup"]: row
            for row in db.records(f"FROM metrics WHERE {own} AND {where(metric=metric)}")
        }
        for metric, own in shown.values()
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
    for title, own in models.items():
        found = {
            r["metric"]: r for r in db.records(f"FROM metrics WHERE {own} AND subgroup = 'all'")
        }
        if CALIBRATION.keys() <= found.keys():
            rows.append([title, *(with_interval(found[name], "z.2f") for name in CALIBRATION)])
    return Table(("Model", *CALIBRATION.values()), rows)
