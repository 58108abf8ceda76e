"""Tells what the columns of an extract hold by their names, and asks for a mapping of the rest."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nosomap.errors import NosomapError
from nosomap.sources.dates import DATE_LIKE, ORDERS
from nosomap.sources.text_tables import TextTable

MAX_COLUMNS = 5_000
_ID = "(id|no|nr|num|number|key)"
_DATE = "(date|dt|time|datetime|dttm)"
_DIAGNOSIS = "(icd(9|10)?(cm)?|dx|diag|diagnosis)"
_FIRST = "(primary|principal|main)"

# The names that leave no doubt, without their case, spaces and punctuation.
ROLES = {
    "patient": f"(patient|pat|subject|person|member){_ID}|patient|mrn|medicalrecordnumber",
    "visit": f"(visit|hadm|encounter|enc|admission|stay|episode|spell|record){_ID}|visit|encounter",
    "codes": rf"({_FIRST}|secondary|other)?({_DIAGNOSIS}+(codes?|cd)?|diagnoses)\d*|code",
    "icd_version": f"({_DIAGNOSIS}|code)(version|ver|system)|vocabulary(id)?",
    "position": f"seq({_ID})?|position|rank|{_DIAGNOSIS}(seq{_ID}?|position|rank|order)",
    "title": f"({_DIAGNOSIS}|code)(name|title|text|desc|description)|longtitle|description",
    "admitted": f"(admit|adm|admission|visit|encounter|start|{_DIAGNOSIS}){_DATE}"
    "|admitted(at|on)?|date(ofadmission)?",
    "discharged": f"(disch|discharge|end){_DATE}|discharged(at|on)?|dateofdischarge",
    "age": "age(atadmission|atvisit)?(y|yrs|years|inyears)?",
    "age_unit": "ageunits?",
    "born": f"dob|born|dateofbirth|birth{_DATE}",
    "birth_year": "birthyear|yearofbirth|yob",
    "sex": "sex|gender",
    "died": f"dod|dateofdeath|death{_DATE}",
    "admission_type": "admissiontype",
    "insurance": "insurance",
    "marital_status": "maritalstatus",
    "race": "race",
    "provider": "(admit)?provider(id)?",
}
MEANINGS = ("female", "male", "years", "months", "days")
_HINTS = {
    "patient": 'the patient\'s id, or "" if every stay is of a different patient',
    "codes": 'a column of codes, a list of them, or numbered ones such as "dx#"',
    "age": 'the age at the stay; or give born and admitted; or "" to load it for SQL alone',
    "dates": 'or "month first"',
    "female": "as the column of sex writes it",
    "years": "as the column of age units writes it",
}


@dataclass
class Columns:
    """`places` has each role's columns, by number. A role with none is known to be absent."""

    table: TextTable
    places: dict[str, list[int]]
    icd_version: int | None = None
    dates: str | None = None
    values: dict[str, list[str]] = field(default_factory=dict)

    def names(self, role: str) -> list[str]:
        return [self.table.header[at] for at in self.places.get(role, ())]

    def missing(self) -> dict[str, str]:
        """The cause, for each role that needs the user's word."""
        causes = {
            role: f"Any of {', '.join(self.names(role)[:5])} could be {role}."
            for role, places in self.places.items()
            if len(places) > 1 and role != "codes"
        }
        has = {role for role, places in self.places.items() if places}
        if "patient" not in self.places:
            causes["patient"] = "No column is named as the patient's id."
        if "codes" not in has:
            causes["codes"] = "No column is named as diagnosis codes."
        if "age" not in self.places and not (
            has & {"born", "birth_year"} and has & {"admitted", "discharged"}
        ):
            causes["age"] = "No column is named as the age, which studies need."
        return causes

    def unclear(self, causes: Mapping[str, str]) -> NosomapError:
        """An error that ends in a mapping, with a line to complete for each key of `causes`."""
        header = self.table.header
        if any(DATE_LIKE.fullmatch(name) or re.search(r"\d{3}", name) for name in header):
            # It would be a patient's row, which no message may show.
            listed = "Check too that its first row names the columns."
        else:
            listed = f"Its columns are: {', '.join(filter(None, header))[:1500]}"
        return NosomapError(
            f"{self.table.label} needs a column mapping. {' '.join(causes.values())} Save the "
            "lines below as columns.toml, complete those that start with #, and add "
            "--columns columns.toml. (For MIMIC, OMOP or MEDS, give the whole folder. A sample "
            "sheet goes in --samples.)\n\n" + "\n".join(self._lines(causes)) + f"\n\n# {listed}"
        )

    def _lines(self, causes: Mapping[str, str]) -> Iterator[str]:
        known: dict[str, Any] = {role: self.written(role) for role in self.places}
        known |= {"icd_version": self.icd_version} if self.icd_version else {}
        known |= {"dates": self.dates} if self.dates else {}
        known |= {f"values.{meaning}": cells for meaning, cells in self.values.items()}
        for key, value in known.items():
            if key not in causes:
                yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
        asked = {"values.female": ("female", "male"), "values.years": MEANINGS[2:]}
        for cause in causes:
            for key in asked.get(cause, [cause]):
                hint = f"  # {_HINTS[key]}" if key in _HINTS else ""
                example = ORDERS[0] if key == "dates" else "?"
                if f"values.{key}" not in known:
                    yield f'# {"values." * (key in MEANINGS)}{key} = "{example}"{hint}'

    def written(self, role: str) -> str | list[str]:
        """The role's columns as a mapping would give them, in the shortest way."""
        names = self.names(role)
        if len(names) < 2:
            return "".join(names)
        short = list(dict.fromkeys(re.sub(r"\d+$", "#", name) for name in names))
        found = [at for name in short for at in matching(self.table.header, name)]
        return short if found == self.places[role] else names


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).lower()))


def recognised(header: Sequence[str]) -> dict[str, list[int]]:
    """The columns whose names fit each role."""
    names = list(map(_bare, header[:MAX_COLUMNS]))
    found = {
        role: [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]
        for role, pattern in ROLES.items()
    }
    found["codes"].sort(key=lambda at: (not re.match(_FIRST, names[at]), _natural(names[at])))
    return {role: places for role, places in found.items() if places}


def _natural(name: str) -> list[str]:
    """A key that puts dx2 before dx10."""
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def is_extract(header: Sequence[str]) -> bool:
    roles = recognised(header)
    return len(roles) > 1 and not roles.keys().isdisjoint(("patient", "visit", "codes"))


def matching(header: Sequence[str], name: str) -> list[int]:
    """The columns of that name, in any case and spacing. # stands for a number."""
    if exact := [at for at, known in enumerate(header) if known == name]:
        return exact
    pattern = r"\d+".join(map(_bare, name.split("#", 2)))
    found = [at for at, known in enumerate(header) if known and re.fullmatch(pattern, _bare(known))]
    return sorted(found, key=lambda at: _natural(_bare(header[at])))
