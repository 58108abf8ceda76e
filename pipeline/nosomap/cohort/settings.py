"""The `[cohort]` table of a job."""

import csv
import re
from functools import cache
from importlib import resources
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from nosomap.errors import suggest
from nosomap.settings import Distinct, OneOrMore, Settings

MAX_CODES = 5_000
RELATED_PRESET = "mood_or_psychotic"
_SHAPES = {
    # Local codes such as ZZZ99 pass. One letter and a digit is ICD-10's shape, but for E and V.
    9: re.compile(r"(?![A-DF-UW-Z](\d|$))[0-9A-Z]{1,7}"),
    10: re.compile(r"[A-Z][0-9A-Z]{0,6}"),
}

Window = Literal["through_index", "before_index", "all"]
MatchKey = Literal[
    "sex", "age", "period", "icd_version", "earlier_visits", "code_count", "anchor_age", "month"
]


class CodeRange(NamedTuple):
    """The codes whose first characters lie between two prefixes of one length."""

    icd_version: int
    first: str
    last: str


@cache
def presets() -> dict[str, list[CodeRange]]:
    text = resources.files("nosomap.sql").joinpath("presets.csv").read_text(encoding="utf-8")
    found: dict[str, list[CodeRange]] = {}
    for name, version, first, last, _ in list(csv.reader(text.splitlines()))[1:]:
        found.setdefault(name, []).append(CodeRange(int(version), first, last))
    return found


def _code_range(version: int, entry: str) -> CodeRange:
    """Read '296.4', '296.4x', 'f31*' or 'F20-F29'."""
    ends = [
        re.sub(r"(?<=\d)X+$|[*%]$" if version == 9 else r"[*%]$", "", end).replace(".", "")
        for end in re.split(r"\s*[-\N{EN DASH}]\s*", re.sub(r"\.X+$", "", entry.strip().upper()))
    ]
    if len(ends) > 2 or not all(_SHAPES[version].fullmatch(end) for end in ends):
        raise ValueError(
            f"'{entry[:40]}' is no ICD-{version} prefix. Give one per list item, "
            "as in icd9 = ['296.4', '295-298'] or icd10 = ['F31', 'F20-F29']."
        )
    if version == 9 and re.match(r"\s*\d{1,2}\.", entry):
        raise ValueError(
            f"'{entry}' has lost its leading zeros. ICD-9 has 3 digits before the dot."
        )
    if len(ends[0]) != len(ends[-1]) or ends[0] > ends[-1]:
        raise ValueError(
            f"'{entry}' is no range. Write both ends in full and the lower first: '296.40-296.45'."
        )
    return CodeRange(version, ends[0], ends[-1])


Prefixes = Annotated[list[str], OneOrMore, Field(max_length=MAX_CODES)]


class Codes(Settings):
    """A preset's name, or a table of `preset`, `icd9` and `icd10`, which add up."""

    preset: str | None = None
    icd9: Prefixes | None = None
    icd10: Prefixes | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_is_preset(cls, value: Any) -> Any:
        if not isinstance(value, str | dict | Codes):
            raise ValueError(
                "Give a preset's name, or a table such as { icd9 = ['295'], icd10 = ['F20'] }."
            )
        return {"preset": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if self.preset is not None and self.preset not in presets():
            raise ValueError(f"'{self.preset}' is no preset. {suggest(self.preset, presets())}")
        self.ranges()
        return self

    def ranges(self) -> list[CodeRange]:
        return [
            *(presets()[self.preset] if self.preset else ()),
            *(_code_range(9, entry) for entry in self.icd9 or ()),
            *(_code_range(10, entry) for entry in self.icd10 or ()),
        ]


class Patients(Codes):
    """The patients who have one of some codes, or those whom a SELECT returns."""

    sql: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.sql) == bool(self.ranges()):
            raise ValueError("Give either codes (preset, icd9, icd10) or sql.")
        return self


class CohortSettings(Settings):
    cases: Patients
    controls: Codes | None = None
    related: Codes | None = None
    hide: Codes | None = None
    include: Patients | None = None
    exclude: Patients | None = None
    min_age: int = Field(18, ge=0, le=130)
    max_age: int | None = Field(None, ge=0, le=130)
    sex: Literal["F", "M"] | None = None
    min_earlier_visits: int = Field(0, ge=0, le=1_000)
    min_codes: int = Field(1, ge=1, le=1_000)
    max_cases: int | None = Field(None, ge=1, le=10**9)
    controls_per_case: Annotated[
        list[Annotated[int, Field(ge=1, le=20)]], OneOrMore, Distinct, Field(min_length=1)
    ] = [1]
    match: Annotated[list[MatchKey], OneOrMore, Distinct] = [
        "sex",
        "age",
        "period",
        "icd_version",
        "earlier_visits",
        "code_count",
    ]
    age_caliper: int = Field(0, ge=0, le=20)
    window: Window = "through_index"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_age is not None and self.max_age < self.min_age:
            raise ValueError(f"max_age is below min_age ({self.min_age}). Lower min_age too.")
        if self.age_caliper and "age" not in self.match:
            raise ValueError("age_caliper widens the match on age. Add 'age' to match.")
        if self.controls and not self.controls.ranges():
            raise ValueError("controls lists no code. Give some, or leave the key out.")
        return self

    def code_lists(self) -> dict[str, Codes]:
        """Every list of codes in force, by its key in the job."""
        related = self.related or (Codes(preset=RELATED_PRESET) if self.cases.preset else None)
        lists = {
            "cases": self.cases,
            "controls": self.controls,
            "related": related,
            "hide": self.hide,
            "include": self.include,
            "exclude": self.exclude,
        }
        return {role: codes for role, codes in lists.items() if codes and codes.ranges()}

    def selects(self) -> dict[str, str]:
        """The user's own SELECTs, by their key in the job."""
        given = {"cases": self.cases, "include": self.include, "exclude": self.exclude}
        return {role: patients.sql for role, patients in given.items() if patients and patients.sql}
