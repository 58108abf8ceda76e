"""The cohort flow and Table 1, with no count from 1 to 10."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from nosomap.privacy import SMALLEST_SHOWN, is_small, masked, masked_flow
from nosomap.report.page import Record, Table
from nosomap.report.titles import protocol_title
from nosomap.storage.session import Session, literal


@dataclass(frozen=True)
class CohortTables:
    """`differences` holds (label, SMD before matching, SMD after) for the rows that are shown."""

    title: str
    flow: Table
    balance: Table
    differences: list[tuple[str, float | None, float | None]]


def design_title(protocol: str, variant: str) -> str:
    return f"{variant}, {protocol_title(protocol)}"


def cohort_size(db: Session, variant: str) -> tuple[int, int]:
    """Cases and controls under holdout."""
    return db.rows(
        "SELECT cases, controls FROM attrition WHERE protocol = 'holdout' "
        f"AND variant = {literal(variant)} ORDER BY step DESC"
    )[0]


def cohort_tables(db: Session) -> Iterator[CohortTables]:
    for protocol, variant in db.rows("SELECT protocol, variant FROM attrition WHERE step = 0"):
        design = f"protocol = {literal(protocol)} AND variant = {literal(variant)}"
        steps = db.records(f"FROM attrition WHERE {design} ORDER BY step")
        balance = db.records(f"FROM balance WHERE {design} ORDER BY place, level")
        before = {
            (row["characteristic"], row["level"]): row["smd"]
            for row in balance
            if row["sample"] == "eligible" and not _has_small(row)
        }
        rows, differences = [], []
        for row in _shown([row for row in balance if row["sample"] == "matched"], steps[-1]):
            label = row["characteristic"] + (f": {row['level']}" if row["level"] else "")
            pair = before.get((row["characteristic"], row["level"])), row["smd"]
            smds = ("" if smd is None else f"{round(smd, 3) + 0:.3f}" for smd in pair)
            rows.append([label, _cell(row, "case"), _cell(row, "control"), *smds])
            differences.append((label, *pair))
        header = ("Characteristic", "Cases", "Controls", "SMD before", "SMD after")
        none = [[f"Fewer than {SMALLEST_SHOWN} matched cases: nothing can be shown", *[""] * 4]]
        title = design_title(protocol, variant)
        yield CohortTables(title, _flow(steps), Table(header, rows or none), differences)


def _flow(steps: Sequence[Record]) -> Table:
    cases, controls = (masked_flow([step[arm] for step in steps]) for arm in ("cases", "controls"))
    rows = [
        [step["reason"], *of_cases, *of_controls]
        if step["step"]
        else [step["reason"], "", of_cases[1], "", of_controls[1]]
        for step, of_cases, of_controls in zip(steps, cases, controls, strict=True)
    ]
    rows.append(["In the cohort", "", cases[-1][1], "", controls[-1][1]])
    return Table(("Step", "Cases removed", "Cases left", "Others removed", "Others left"), rows)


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


def _cell(row: Record, arm: str) -> str:
    if row["level"] is None:
        return f"{row[f'{arm}_mean']:.1f} ({row[f'{arm}_sd']:.1f})"
    return f"{masked(row[f'{arm}s'])} ({row[f'{arm}_mean']:.0%})"
