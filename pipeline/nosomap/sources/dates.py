"""Reads dates in any spelling, and never guesses whether the day or the month comes first."""

import re

from nosomap.errors import NosomapError
from nosomap.storage.session import Session

ORDERS = ("day first", "month first")
_NEVER = 9999  # the year in which databases put what has not happened
_DAY = r"\d\d?(st|nd|rd|th)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Loose enough for any spelling, and too tight for an id, which no message may show.
DATE_LIKE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?({_DAY}|\d{{4}}|{_MONTH})"
    rf"([-/. ]+{_DAY}[-/., ]+|[-/. ]*{_MONTH}[-/., ]*)(\d\d?|\d{{4}})\.?([ ,t:].*)?",
    re.ASCII | re.IGNORECASE,
)


class UnknownOrderError(NosomapError):
    """Every date can be read both with the day first and with the month first."""


def read_dates(db: Session, cells: str, order: str | None = None) -> None:
    """Make `dates(cell, reading)` for the one column of the query `cells`.

    All cells have one of `ORDERS`. If none is given, it is the only one that fits them all.
    """
    db.execute(f"CREATE OR REPLACE VIEW date_cells (cell) AS {cells}")
    db.make("load/times")
    neither, not_day, not_month, either = db.rows(
        "SELECT min(cell) FILTER (day_first IS NULL AND month_first IS NULL), "
        "min(cell) FILTER (day_first IS NULL), min(cell) FILTER (month_first IS NULL), "
        "min(cell) FILTER (day_first != month_first) FROM times"
    )[0]
    misfits = dict(zip(ORDERS, (not_day, not_month), strict=True))
    if neither is not None:
        raise NosomapError(
            f"{_shown(neither)} is not a date with a day, a month and a year of four digits"
        )
    if order and misfits[order]:
        raise NosomapError(f"{_shown(misfits[order])} is not a date with the {order}")
    if not_day and not_month:
        raise NosomapError(
            f"{_shown(not_month)} has the day first, and {_shown(not_day)} the month"
        )
    if either and not (order or not_day or not_month):
        raise UnknownOrderError(f"{_shown(either)} could have the day or the month first")
    column = (order or ORDERS[bool(not_day)]).replace(" ", "_")
    reading = f"if(year({column}) < {_NEVER}, {column}, NULL) AS reading"
    db.execute(f"CREATE OR REPLACE VIEW dates AS SELECT cell, {reading} FROM times")


def _shown(cell: str) -> str:
    if DATE_LIKE.fullmatch(cell):
        return repr(cell[:40])
    form = re.sub(r"\d", "9", re.sub(r"[^\W\d]", "a", cell[:40]))
    return f"a cell of the form {form!r}"
