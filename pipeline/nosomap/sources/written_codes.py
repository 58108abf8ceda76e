"""Turns codes as a source writes them into diagnoses, each with a stay and an ICD version."""

from nosomap.sources.clinical_tables import Origin, counted, write_table
from nosomap.storage.draft import Draft
from nosomap.storage.session import Session, query

# Keyed by the reasons of sql/load/judged.sql.
_LEFT_OUT = {
    "no_patient": "diagnoses have no patient id, and were left out.",
    "no_code": "rows have no code, and give no diagnosis.",
    "not_icd": "entries are not ICD-9 or ICD-10 codes, and were left out. The table left_out "
    "lists them.",
    "other_version": "codes cannot be of the ICD version that is stated for them, and were left "
    "out. The table left_out lists them.",
    "either_version": "V and E codes could be of either ICD version, and were left out. The table "
    "left_out lists them.",
}
_PLACED = {
    "joined": "entries name no stay, and were given to the stay that spans their date.",
    "alone": "entries lie in no stay. Those of one patient and day became a stay.",
}


def place_entries(db: Session, origin: Origin) -> None:
    """Find a stay for each dated row of `entries` that has none."""
    db.make("load/placed")
    counts = "SELECT count_if(NOT is_alone) AS joined, count_if(is_alone) AS alone FROM placed"
    origin.notes += counted(db.records(counts)[0], _PLACED)
    db.execute(query("load/placing"))
    db.execute("DROP TABLE placed")


def read_codes(db: Session, draft: Draft, origin: Origin) -> None:
    """Make `diagnoses` and `codes` from `entries` and `titles`, and write what is `left_out`."""
    db.make("load/spellings", "load/judged")
    db.execute(f"DROP TABLE entries; CREATE VIEW diagnoses AS\n{query('load/diagnoses')}")
    db.make("load/codes", "load/left_out")
    if reasons := dict(db.rows("SELECT reason, sum(times) FROM left_out GROUP BY reason")):
        origin.notes += counted(reasons, _LEFT_OUT)
        origin.other_rows["left_out"] = write_table(db, "FROM left_out", draft.folder / "left_out")
