"""Loads MIMIC-IV or MIMIC-III into the four clinical tables."""

from collections.abc import Sequence

from nosomap.sources.clinical_tables import Origin, clinical_session, fill, write_clinical
from nosomap.sources.other_tables import other_tables, write_other
from nosomap.sources.table_files import columns_of, expose
from nosomap.sources.table_folders import TableFolder
from nosomap.storage.draft import Draft
from nosomap.storage.session import query
from nosomap.storage.store import Schema

# Required columns by source table. The two releases differ in how they give ages and codes.
_MIMIC_IV = {
    "patients": ("subject_id", "gender", "anchor_age", "anchor_year"),
    "admissions": ("subject_id", "hadm_id", "admittime", "dischtime"),
    "diagnoses_icd": ("subject_id", "hadm_id", "seq_num", "icd_code", "icd_version"),
    "d_icd_diagnoses": ("icd_code", "icd_version", "long_title"),
}
_MIMIC_III = {
    "patients": ("subject_id", "gender", "dob"),
    "admissions": _MIMIC_IV["admissions"],
    "diagnoses_icd": ("subject_id", "hadm_id", "seq_num", "icd9_code"),
    "d_icd_diagnoses": ("icd9_code", "long_title"),
}
_OPTIONAL = {
    "patients": ("anchor_age", "anchor_year", "anchor_year_group", "dob", "dod"),
    "admissions": (
        *("admission_type", "admit_provider_id", "insurance", "marital_status", "race"),
        *("ethnicity", "hospital_expire_flag"),
    ),
    "diagnoses_icd": ("icd_code", "icd9_code", "icd_version"),
    "d_icd_diagnoses": ("icd_code", "icd9_code", "icd_version"),
}
TABLES = tuple(_MIMIC_IV)

# How to read the other tables' columns, from MIMIC's naming.
_READERS = {
    r"(subject|hadm|stay|icustay|row|pharmacy|transfer|labevent|specimen|microevent|caregiver)_id"
    r"|itemid|cgid|orderid|linkorderid": "{}::BIGINT",
    r"\w*seq_num|\w+_seq|icd_version|drg_(severity|mortality)": "{}::BIGINT",
    r"valuenum|ref_range_(lower|upper)|amount|rate|los|patientweight|totalamount"
    r"|original(amount|rate)|doses_per_24_hrs": "{}::DOUBLE",
    r"\w+(time|date)": "to_time({})",
    r"icd9?_code": "clean_code({})",
}


def load_mimic(draft: Draft, source: TableFolder, tables: Sequence[str]) -> Schema:
    others = other_tables(source, tables, TABLES)
    files = source.claimed(draft, "MIMIC", TABLES, others)
    with clinical_session(draft) as db:
        patients = columns_of(db, files["patients"])
        is_iii = "dob" in patients and "anchor_age" not in patients
        db.set(is_iii=is_iii)
        for table, required in (_MIMIC_III if is_iii else _MIMIC_IV).items():
            expose(db, table, files[table], required, _OPTIONAL[table])
        with files["patients"].blamed():
            fill(db, "people", "mimic/people")
        with files["admissions"].blamed():
            fill(db, "stays", "mimic/stays")
        with files["diagnoses_icd"].blamed():
            db.make("load/mimic/typed_diagnoses")
        # Most releases need no cleaning, and their distinct codes are few.
        distinct = "SELECT DISTINCT code FROM typed_diagnoses"
        db.set(is_clean=db.value(f"SELECT bool_and(code = clean_code(code)) FROM ({distinct})"))
        db.execute(f"CREATE VIEW diagnoses AS\n{query('load/mimic/diagnoses')}")
        with files["d_icd_diagnoses"].blamed():
            db.make("load/mimic/codes")

        origin = Origin(
            "MIMIC-III" if is_iii else "MIMIC-IV",
            patients=files["patients"].label,
            visits=files["admissions"].label,
            diagnoses=files["diagnoses_icd"].label,
            not_loaded=[table for table in source.tables() if table not in files],
        )
        for table in others:
            origin.other_rows[table] = write_other(
                db, files[table], draft.folder / table, _READERS, {"hadm_id": "visit_id"}
            )
        return write_clinical(db, draft, origin)
