"""Tells a decimal comma from a thousands separator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,\xa0\u202f]*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_OTHER = {".": ",", ",": "."}


def _grouped(thousands: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{_OTHER[thousands]}]\d*)?"


@dataclass(frozen=True)
class NumberMarks:
    """How some cells spell numbers. `doubt` is a cell that has two readings, if there is one."""

    decimal: str = "."
    grouped: bool = False
    doubt: str | None = None

    def ungrouped(self, cells: pl.Series) -> pl.Series:
        """The cells without their thousands separators."""
        if not self.grouped:
            return cells
        thousands = _OTHER[self.decimal]
        is_grouped = cells.str.contains(f"^{_grouped(thousands)}$")
        return cells.str.replace_all(thousands, "", literal=True).zip_with(is_grouped, cells)


def number_marks(cells: Sequence[str], delimiter: str) -> NumberMarks:
    """1,5 shows a decimal comma, and 1,234,567 a decimal point. 1,234 shows neither."""
    if delimiter != ";" and "," not in "".join(cells):
        return NumberMarks()
    numbers = list(filter(NUMBER.fullmatch, cells))
    marked = {mark: [cell for cell in numbers if mark in cell] for mark in _OTHER}
    if not marked[","] and delimiter != ";":
        return NumberMarks()
    groups = {m: list(filter(re.compile(_grouped(m)).fullmatch, marked[m])) for m in _OTHER}
    votes = {
        mark: len(marked[mark])
        - len(groups[mark])
        + sum(cell.count(other) > 1 for cell in groups[other])
        for mark, other in _OTHER.items()
    }
    if any(votes.values()):
        decimal = max(votes, key=votes.__getitem__)
        return NumberMarks(decimal, bool(groups[_OTHER[decimal]]))
    # Semicolons go with decimal commas. Thousands would leave some small number unmarked.
    if delimiter == ";" and marked[","] and not marked["."]:
        return NumberMarks(",")
    if len(marked["."]) in (0, len(numbers)) and not marked[","]:
        return NumberMarks()
    return NumberMarks(doubt=(marked[","] + marked["."])[0])
