"""A study's result in plain words, which leads its report, its printout and a notebook's cell."""

from dataclasses import dataclass
from importlib import import_module

from nosomap.report.cells import interval
from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.page import Record, Table, fill, reading
from nosomap.storage.store import Schema


@dataclass(frozen=True)
class Answer:
    """`context` is for those who did not run the job, so the printout leaves it out."""

    question: str
    verdict: str
    points: list[str]
    context: list[str]
    warnings: list[str]


def against(baseline: str, metric: str, gain: Record) -> str:
    """What a paired difference's interval says."""
    worse_or_alike = "worse than" if gain["high"] < 0 else "not clearly different from"
    return (
        f"It was {'better than' if gain['low'] > 0 else worse_or_alike} {baseline}: a difference "
        f"in {metric} of {gain['value']:+z.3f} (95% interval {interval(gain, '+z.3f')})."
    )


def brief(run: Schema) -> tuple[list[str], Table]:
    """What the command line prints."""
    answer, table = _summary(run)
    return [answer.verdict, *answer.points, *answer.warnings], table


def summary_html(run: Schema) -> str:
    """A fragment with no style sheet, since it shares a notebook's page."""
    if "metrics" in run.tables:
        answer, table = _summary(run)
        return fill("summary.html", run=run, answer=answer, tables={"": table})
    with reading(run) as db:
        flows = {f"Cohort flow, {each.title}": each.flow for each in cohort_tables(db)}
    return fill("summary.html", run=run, answer=None, tables=flows)


def _summary(run: Schema) -> tuple[Answer, Table]:
    study = import_module(f"nosomap.report.{run.details['study']}.answer")
    with reading(run) as db:
        return study.answer(db, run.details), study.short_table(db, run.details)
