"""Says what the columns of an extract hold: by their names, and by the user's mapping."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nosomap.errors import NosomapError, suggest
from nosomap.sources.dates import DATE_LIKE, ORDERS
from nosomap.sources.text_files import opened_text, refuse_past
from nosomap.sources.text_tables import NOT_AVAILABLE, TextTable

MAX_MAPPING_BYTES = 1_000_000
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
        found = [at for name in short for at in _matching(self.table.header, name)]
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


def columns_in(table: TextTable, mapping: Path | None) -> Columns:
    """What the mapping says, and for the other roles what the names say."""
    if len(table.header) > MAX_COLUMNS:
        raise NosomapError(
            f"{table.label} is past the limit for an extract, of {MAX_COLUMNS:,} columns. Keep "
            "the columns that are needed. If it is a matrix, add --format matrix or transposed."
        )
    columns = Columns(table, {})
    if mapping:
        for key, value in _read(mapping).items():
            try:
                _apply(columns, key, value)
            except NosomapError as error:
                raise NosomapError(f"In {mapping}, {error}") from error
    taken = {at for places in columns.places.values() for at in places}
    for role, places in recognised(table.header).items():
        free = [
            at
            for at in places
            if at not in taken and not (role == "codes" and _is_prose(table, at))
        ]
        if free and not (role == "icd_version" and columns.icd_version):
            columns.places.setdefault(role, free)
    columns.places = {role: columns.places[role] for role in ROLES if role in columns.places}
    return columns


def _is_prose(table: TextTable, at: int) -> bool:
    """A column named diagnosis may hold its name and not its code."""
    cells = [row[at] for row in table.head if row[at].lower() not in {*NOT_AVAILABLE, "-", "."}]
    return 2 * sum(bool(re.match(r"[^\W\d]{2}", cell)) for cell in cells) > len(cells)


def _read(path: Path) -> dict[str, Any]:
    with opened_text(path) as file:
        text = file.read(MAX_MAPPING_BYTES + 1)
    refuse_past(path, len(text), MAX_MAPPING_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise NosomapError(
            f'{path} is not valid TOML: {error}. Names go in straight quotes: patient = "MRN".'
        ) from error


def _apply(columns: Columns, key: str, value: Any) -> None:
    if key == "values" and isinstance(value, dict):
        for meaning, cells in value.items():
            if meaning not in MEANINGS:
                raise NosomapError(f"values.{meaning} is no key. {suggest(meaning, MEANINGS)}")
            columns.values[meaning] = [cell.lower() for cell in _texts(f"values.{meaning}", cells)]
        for group in (MEANINGS[:2], MEANINGS[2:]):
            listed = [cell for meaning in group for cell in set(columns.values.get(meaning, ()))]
            if len(listed) > len(set(listed)):
                raise NosomapError(f"{' and '.join(group)} share a value. Give each its own.")
    elif key == "dates":
        if value not in ORDERS:
            raise NosomapError(f'dates is neither "{ORDERS[0]}" nor "{ORDERS[1]}". Give one.')
        columns.dates = value
    elif key == "icd_version" and value in (9, 10, "9", "10"):
        columns.icd_version = int(value)
    elif key in ROLES:
        header = columns.table.header
        found = [at for name in _texts(key, value) if name for at in _column(header, key, name)]
        if len(found) > 1 and key != "codes":
            raise NosomapError(f"{key} names {len(found)} columns. Give one, with its own name.")
        columns.places[key] = list(dict.fromkeys(found))
    else:
        raise NosomapError(
            f"'{key}' is no key of a mapping. {suggest(key, [*ROLES, 'dates', 'values.male'])}"
        )


def _texts(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (str, int) for item in items):
        raise NosomapError(f"{key} takes text, or a list of texts. Put it in quotes.")
    return [str(item).strip() for item in items]


def _column(header: Sequence[str], key: str, name: str) -> list[int]:
    if found := _matching(header, name):
        return found
    # Only names, since a file with no header starts with a patient's row.
    names = [known for known in header if known and not re.search(r"\d{3}", known)]
    raise NosomapError(
        f"{key} is '{name}', and the file has no such column. {suggest(name, names)}"
    )


def _matching(header: Sequence[str], name: str) -> list[int]:
    """The columns of that name, in any case and spacing. # stands for a number."""
    if exact := [at for at, known in enumerate(header) if known == name]:
        return exact
    pattern = r"\d+".join(map(_bare, name.split("#", 2)))
    found = [at for at, known in enumerate(header) if known and re.fullmatch(pattern, _bare(known))]
    return sorted(found, key=lambda at: _natural(_bare(header[at])))
