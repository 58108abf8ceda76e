"""A study's result in plain words, which leads its report, its printout and a notebook's cell."""

from dataclasses import dataclass
from importlib import import_module

from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.page import Record, fill, reading
from nosomap.storage.store import Schema


@dataclass(frozen=True)
class Answer:
    question: str
    verdict: str
    points: list[str]
    warnings: list[str]


def relation(gain: Record) -> str:
    """What a difference's interval says."""
    if gain["low"] > 0:
        return "better than"
    return "worse than" if gain["high"] < 0 else "not clearly different from"


def summary_html(run: Schema) -> str:
    """A fragment with no style sheet, since it shares a notebook's page."""
    with reading(run) as db:
        if "metrics" not in run.tables:
            flows = {f"Cohort flow, {each.title}": each.flow for each in cohort_tables(db)}
            return fill("summary.html", run=run, answer=None, tables=flows)
        study = import_module(f"nosomap.report.{run.details['study']}.answer")
        answer, table = study.answer(db, run.details), study.short_table(db, run.details)
    return fill("summary.html", run=run, answer=answer, tables={"": table})
