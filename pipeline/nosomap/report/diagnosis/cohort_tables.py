"""The cohort flow and Table 1, with no count from 1 to 10."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from nosomap.privacy import SMALLEST_SHOWN, is_small
from nosomap.report.cells import number
from nosomap.report.diagnosis.flow import flows
from nosomap.report.page import Record, Table, where
from nosomap.report.titles import design_title
from nosomap.storage.session import Session


@dataclass(frozen=True)
class CohortTables:
    """`differences` holds (label, SMD before matching, SMD after) for the rows that are shown."""

    title: str
    flow: Table
    balance: Table
    differences: list[tuple[str, float | None, float | None]]


def cohort_tables(db: Session) -> Iterator[CohortTables]:
    for flow in flows(db):
        design = where(protocol=flow.protocol, variant=flow.variant)
        balance = db.records(f"FROM balance WHERE {design} ORDER BY place, level")
        counted = not any(size.width for size in flow.sizes)
        before = {
            (row["characteristic"], row["level"]): row["smd"]
            for row in balance
            if row["sample"] == "eligible" and not _has_small(row)
        }
        rows, differences = [], []
        for row in _shown([row for row in balance if row["sample"] == "matched"], flow.steps[-1]):
            label = row["characteristic"] + (f": {row['level']}" if row["level"] else "")
            pair = before.get((row["characteristic"], row["level"])), row["smd"]
            smds = (number(smd, "z.3f") for smd in pair)
            rows.append([label, *(_cell(row, arm, counted) for arm in ("case", "control")), *smds])
            differences.append((label, *pair))
        header = ("Characteristic", "Cases", "Controls", "SMD before", "SMD after")
        none = [[f"Fewer than {SMALLEST_SHOWN} matched cases: nothing can be shown", *[""] * 4]]
        title = design_title(flow.protocol, flow.variant)
        yield CohortTables(title, flow.table, Table(header, rows or none), differences)


def _has_small(row: Record) -> bool:
    return is_small(row["cases"]) or is_small(row["controls"])


def _shown(rows: Sequence[Record], cohort: Record) -> Iterator[Record]:
    """Pool a characteristic's rarest levels until no count is small, or found by subtraction."""
    for _, group in groupby(rows, key=lambda row: row["place"]):
        levels = list(group)
        if levels[0]["level"] is not None and _has_small(rest := _unrecorded(levels, cohort)):
            levels.append(rest)
        rare = [row for row in levels if _has_small(row)]
        common = sorted(
            (r for r in levels if r not in rare), key=lambda r: r["cases"] + r["controls"]
        )
        while rare and common and _has_small(_pooled(rare)):
            rare.append(common.pop(0))
        yield from (row for row in levels if row not in rare)
        if rare and common:
            yield _pooled(rare)


def _unrecorded(levels: Sequence[Record], cohort: Record) -> Record:
    """Those who have none of the levels, and whom the cohort's size would give away."""
    rest = {**levels[0], "level": "(not recorded)"}
    for arm in ("case", "control"):
        rest[f"{arm}s"] = cohort[f"{arm}s"] - sum(row[f"{arm}s"] for row in levels)
        rest[f"{arm}_mean"] = rest[f"{arm}s"] / max(cohort[f"{arm}s"], 1)
    return rest


def _pooled(rows: Sequence[Record]) -> Record:
    sums = {
        column: sum(row[column] for row in rows)
        for column in ("cases", "controls", "case_mean", "control_mean")
    }
    return {**rows[0], **sums, "level": "(rarer values)", "smd": None}


def _cell(row: Record, arm: str, counted: bool) -> str:
    """Where the flow gives the cohort's size as a range, counts would add up to it."""
    if row["level"] is None:
        return f"{row[f'{arm}_mean']:.1f} ({row[f'{arm}_sd']:.1f})"
    share = f"{row[f'{arm}_mean']:.0%}"
    return f"{row[f'{arm}s']:,} ({share})" if counted else share
