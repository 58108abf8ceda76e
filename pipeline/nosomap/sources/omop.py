"""Loads the OMOP Common Data Model, version 5, into the four clinical tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nosomap.sources.clinical_tables import Origin, clinical_session, counted, fill, write_clinical
from nosomap.sources.other_tables import other_tables, write_other
from nosomap.sources.table_files import TableFile, expose
from nosomap.sources.table_folders import TableFolder
from nosomap.sources.text_files import opened_text
from nosomap.sources.written_codes import place_entries, read_codes
from nosomap.storage.draft import Draft
from nosomap.storage.session import Session, query
from nosomap.storage.store import Schema

# Each table's required columns, and then its optional ones.
_COLUMNS = {
    "person": (
        ("person_id", "gender_concept_id", "year_of_birth"),
        (
            *("month_of_birth", "day_of_birth", "person_source_value", "gender_source_value"),
            "race_source_value",
        ),
    ),
    "visit_occurrence": (
        ("visit_occurrence_id", "person_id", "visit_start_date"),
        (
            *("visit_start_datetime", "visit_end_date", "visit_end_datetime", "visit_concept_id"),
            *("visit_source_value", "provider_id"),
        ),
    ),
    "condition_occurrence": (
        ("person_id", "condition_start_date", "condition_source_value"),
        ("visit_occurrence_id", "condition_source_concept_id", "condition_status_concept_id"),
    ),
    "observation": (
        ("person_id", "observation_date", "observation_source_value"),
        ("visit_occurrence_id", "observation_source_concept_id"),
    ),
    "concept": (("concept_id", "vocabulary_id", "concept_code"), ("concept_name",)),
    "death": (("person_id", "death_date"), ()),
}
TABLES = tuple(_COLUMNS)[:3]
_READERS = {
    r"(\w+_)?concept_id|(person|care_site|\w+_(occurrence|exposure|detail))_id": "to_id({})",
    r"value_as_number|range_(low|high)|quantity|days_supply|refills": "{}::DOUBLE",
    r"(?!valid_)\w+_date(time)?": "to_time({})",
}
_ALIASES = {"person_id": "subject_id", "visit_occurrence_id": "visit_id"}
_ABSENT = {
    "observation": "There is no observation table, where OMOP keeps most V and Z codes, such as "
    "those of a patient's history. Studies will not see them.",
    "concept": "There is no concept table, so each code's ICD version is judged from its shape "
    "and from its stay's other codes. Add the vocabulary's concept.csv for versions and titles.",
}
_NOTED = {
    "coded": "observations are ICD codes, and count as diagnoses.",
    "uncoded": "observations are not ICD codes, and were not loaded.",
    "repeated": "rows repeat a code of their stay, and count once.",
}


def load_omop(draft: Draft, source: TableFolder, tables: Sequence[str]) -> Schema:
    found, others = source.tables(), other_tables(source, tables, ())
    read = [table for table in _COLUMNS if table in found]
    files = source.claimed(draft, "OMOP", TABLES, [*read, *others])
    origin = Origin(
        "OMOP CDM",
        patients=files["person"].label,
        visits=files["visit_occurrence"].label,
        diagnoses=files["condition_occurrence"].label,
        notes=[note for table, note in _ABSENT.items() if table not in found],
        not_loaded=[table for table in found if table not in files],
    )
    if "concept" in files and _is_from_athena(files["concept"]):
        files["concept"] = replace(files["concept"], quoted=False)
    with clinical_session(draft) as db:
        for table in read:
            expose(db, table, files[table], *_COLUMNS[table])
        with files["person"].blamed():
            fill(db, "people", "omop/people")
        if "death" in files:
            with files["death"].blamed():
                db.execute(query("load/omop/deaths"))
        with files["visit_occurrence"].blamed():
            fill(db, "stays", "omop/stays")
        _fill_entries(db, files, origin)
        place_entries(db, origin)
        read_codes(db, draft, origin)
        _merge_repeats(db, origin)
        for table in others:
            origin.other_rows[table] = write_other(
                db, files[table], draft.folder / table, _READERS, _ALIASES
            )
        return write_clinical(db, draft, origin)


def _is_from_athena(file: TableFile) -> bool:
    """OHDSI's vocabulary comes with tabs between its cells, and a quote in it is plain text."""
    if file.format == "parquet":
        return False
    with opened_text(file.path, errors="replace") as text:
        return text.read(11).lower() == "concept_id\t"


def _fill_entries(db: Session, files: Mapping[str, TableFile], origin: Origin) -> None:
    if "concept" in files:
        with files["concept"].blamed():
            db.make("load/omop/concepts")
        db.execute("INSERT INTO titles SELECT stated, cell, title FROM concepts WHERE stated > 0")
    else:
        db.execute("CREATE TABLE concepts (concept_id BIGINT, stated TINYINT, cell VARCHAR)")
    with files["condition_occurrence"].blamed():
        fill(db, "entries", "omop/conditions")
    if "observation" in files:
        with files["observation"].blamed():
            taken = fill(db, "entries", "omop/observations")
            every = db.value("SELECT count(*) FROM raw_observation")
        origin.notes += counted({"coded": taken, "uncoded": every - taken}, _NOTED)


def _merge_repeats(db: Session, origin: Origin) -> None:
    every = db.value("SELECT count(*) FROM diagnoses")
    kept = db.value(f"CREATE TABLE merged AS\n{query('load/omop/diagnoses')}")
    db.execute("DROP TABLE judged; CREATE OR REPLACE VIEW diagnoses AS FROM merged")
    origin.notes += counted({"repeated": every - kept}, _NOTED)
