"""The four clinical tables: what every source's rows go through to be checked and written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nosomap.compute.threads import inside_task, thread_budget
from nosomap.errors import NosomapError
from nosomap.privacy import masked
from nosomap.sources.text_tables import NOT_AVAILABLE
from nosomap.storage.draft import Draft
from nosomap.storage.session import Session, literal, query, session
from nosomap.storage.store import Schema

PATIENTS_PER_BUCKET = 100_000
CORE_TABLES = ("patients", "visits", "diagnoses", "codes")
_SHIFTED_FROM = 2100  # MIMIC moves every date past this year.

# Keyed by the columns of sql/load/faults.sql.
_REFUSED = {
    "no_patients": "{patients} has no rows.",
    "no_visits": "{visits} has no stays.",
    "no_diagnoses": "{diagnoses} has no ICD-9 or ICD-10 diagnoses.",
    "bad_patient_ids": "{patients} has {count} rows whose patient id is empty or repeated.",
    "bad_visit_ids": "{visits} has {count} rows with an empty id or a repeated stay id.",
    "bad_versions": "{diagnoses} has {count} rows whose icd_version is neither 9 nor 10.",
    "diagnoses_of_nobody": "{diagnoses} has {count} rows with no patient id.",
    "short_codes": "{diagnoses} has {count} ICD-9 codes of under three characters: "
    "a spreadsheet has dropped their leading zeros.",
}
_NOTED = {
    "reversed_visits": "stays end before they begin. Their diagnoses count as known at admission.",
    "ageless_visits": "stays have no known age, so none of them can be an index stay.",
    "empty_codes": "diagnoses have no code. Studies ignore them.",
    "stray_diagnoses": "diagnoses belong to no known stay. They can bar a control, "
    "but are never features.",
    "untitled_diagnoses": "diagnoses have a code with no title. They are kept.",
}
_CAUTIONED = {
    "unordered_visits": "stays have no date, and their patients have others. They are taken to "
    "come last, in the order of their ids. If they do not, a study sees later diagnoses.",
}


@dataclass
class Origin:
    """What a source says of its rows: its name, and what messages call the files of each kind."""

    source: str
    patients: str
    visits: str
    diagnoses: str
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # notes that every study must repeat
    other_rows: dict[str, int] = field(default_factory=dict)
    not_loaded: Sequence[str] = ()


@contextmanager
def clinical_session(draft: Draft) -> Iterator[Session]:
    """A session with the empty tables of sql/load/inputs.sql. Past its memory, it spills."""
    with session(draft.scratch) as db:
        if not inside_task():  # A worker's task has a lower cap already.
            db.execute(f"SET memory_limit = '{1500 + 250 * thread_budget()}MB'")
        db.add_macros()
        db.set(missing=sorted({*NOT_AVAILABLE, "-", ".", "\\n"}))
        db.execute(query("load/macros"))
        db.execute(query("load/inputs"))
        yield db


def fill(db: Session, table: str, name: str) -> int:
    """Add the rows of `sql/load/<name>.sql` to one of the input tables, and count them."""
    return int(db.value(f"INSERT INTO {table} BY NAME\n{query(f'load/{name}')}"))


def write_clinical(db: Session, draft: Draft, origin: Origin) -> Schema:
    """Finish the draft from the tables `people`, `stays`, `diagnoses` and `codes`."""
    shifted = db.value(f"SELECT median(year(admitted)) >= {_SHIFTED_FROM} FROM stays")
    db.set(shifted=bool(shifted))
    db.make("load/visits", "load/patients")
    notes = [*origin.notes, *_checked(db, origin), *origin.cautions]
    if shifted and not db.value("SELECT count(real_year) FROM visits"):
        notes.append("The dates are shifted into the future, so no study can match on the period.")

    buckets = -(-db.value("SELECT count(*) FROM patients") // PATIENTS_PER_BUCKET)
    rows = {t: _write_buckets(db, t, draft.folder / t, buckets) for t in CORE_TABLES[:3]}
    rows["codes"] = write_table(db, "FROM codes", draft.folder / "codes")
    details = {
        "content": "clinical",
        "source": origin.source,
        "simulated": db.value("SELECT count(*) > 0 FROM visits WHERE provider = 'SIMULATED'"),
        "buckets": buckets,
        "rows": rows | origin.other_rows,
        "notes": notes,
        "cautions": origin.cautions,
        "not_loaded": list(origin.not_loaded),
    }
    return draft.finish(details, buckets)


def write_table(db: Session, select: str, folder: Path) -> int:
    folder.mkdir()
    file = literal(folder / "data_0.parquet")
    return int(db.value(f"COPY ({select}) TO {file} (FORMAT parquet)"))


def _write_buckets(db: Session, table: str, folder: Path, buckets: int) -> int:
    # The remainder comes first: the lowest 64-bit id has no absolute value.
    rows = f"SELECT *, abs(subject_id % {buckets}) AS bucket FROM {table}"
    options = "FORMAT parquet, PARTITION_BY (bucket), WRITE_BLOOM_FILTER false"
    return int(db.value(f"COPY ({rows}) TO {literal(folder)} ({options})"))


def counted(counts: Mapping[str, int | None], notes: Mapping[str, str]) -> list[str]:
    """Each of `notes` whose count is not zero, after that count. A small count is masked."""
    return [f"{masked(count)} {note}" for key, note in notes.items() if (count := counts.get(key))]


def _checked(db: Session, origin: Origin) -> list[str]:
    """Refuse faults that would make results wrong, and describe those that would not."""
    faults = db.records(query("load/faults"))[0]
    for fault, message in _REFUSED.items():
        if faults[fault]:
            cause = message.format(count=masked(faults[fault]), **vars(origin))
            raise NosomapError(f"{cause} Correct the file, or export or download it again.")
    origin.cautions += counted(faults, _CAUTIONED)
    sexless = ["No patient has a known sex, so no study can match on it."] * faults["no_sexes"]
    return [*counted(faults, _NOTED), *sexless]
