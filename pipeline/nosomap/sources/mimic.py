"""Loads MIMIC-IV or MIMIC-III into the four clinical tables."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nosomap.compute.threads import thread_budget
from nosomap.errors import NosomapError, suggest
from nosomap.sources.table_files import TableFile, TableFolder
from nosomap.storage.draft import drafting
from nosomap.storage.session import Session, identifier, literal, query, session
from nosomap.storage.store import Schema, Store

PATIENTS_PER_BUCKET = 100_000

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
        "admission_type",
        "admit_provider_id",
        "insurance",
        "marital_status",
        "race",
        "ethnicity",
        "hospital_expire_flag",
    ),
}
_CORE_TABLES = ("patients", "visits", "diagnoses", "codes")

# Types of the other tables' columns, from MIMIC's naming. What is not listed stays text.
_TYPES = {
    "BIGINT": re.compile(
        r"(subject|hadm|stay|icustay|row|pharmacy|transfer|labevent|specimen|microevent|caregiver)"
        r"_id|itemid|cgid|orderid|linkorderid|\w*seq_num|\w+_seq|icd_version|drg_(severity|mortality)"
    ),
    "DOUBLE": re.compile(
        r"valuenum|ref_range_(lower|upper)|amount|rate|los|patientweight|totalamount"
        r"|original(amount|rate)|doses_per_24_hrs"
    ),
    "TIMESTAMP": re.compile(r"\w+(time|date)"),
}

# Keyed by the columns of sql/load/faults.sql.
_REFUSED = {
    "no_visits": "{admissions} has no rows.",
    "no_diagnoses": "{diagnoses_icd} has no rows.",
    "bad_patient_ids": "{patients} has {count:,} rows whose subject_id is empty or repeated.",
    "bad_visit_ids": "{admissions} has {count:,} rows with an empty id or a repeated hadm_id.",
    "bad_versions": "{diagnoses_icd} has {count:,} rows whose icd_version is neither 9 nor 10.",
    "diagnoses_of_nobody": "{diagnoses_icd} has {count:,} rows with no subject_id.",
    "short_codes": "{diagnoses_icd} has {count:,} ICD-9 codes of under three characters: "
    "a spreadsheet has dropped their leading zeros.",
}
_NOTED = {
    "reversed_visits": "stays end before they begin. Their diagnoses count as known at admission.",
    "ageless_visits": "stays have no date or no known patient, so none can be an index stay.",
    "empty_codes": "diagnoses have no code. Studies ignore them.",
    "stray_diagnoses": "diagnoses belong to no known stay. They can bar a control, "
    "but are never features.",
    "untitled_diagnoses": "diagnoses have a code that the dictionary lacks. They are kept.",
}


def load_mimic(
    store: Store,
    path: Path,
    name: str,
    *,
    tables: Sequence[str] = (),
    file_format: str | None = None,
    replace: bool = False,
) -> Schema:
    source = TableFolder(path, file_format)
    extras = _extra_tables(source, tables)
    with drafting(store, name, replace=replace) as draft:
        with ThreadPoolExecutor(thread_budget()) as pool:
            opening = {t: pool.submit(source.open, t, draft.scratch) for t in (*_MIMIC_IV, *extras)}
        files = {table: future.result() for table, future in opening.items()}
        draft.claim({table: file.checksum for table, file in files.items()})
        with session(draft.scratch) as db:
            details = _convert(db, files, draft.folder)
        details["not_loaded"] = [table for table in source.tables() if table not in files]
        return draft.finish(details, details["buckets"])


def _extra_tables(source: TableFolder, asked: Sequence[str]) -> list[str]:
    found = source.tables()
    if missing := [table for table in _MIMIC_IV if table not in found]:
        raise NosomapError(
            f"{source.path} has no {' and no '.join(missing)} table (.csv, .csv.gz or .parquet). "
            f"Give the MIMIC folder or zip that holds all of: {', '.join(_MIMIC_IV)}. "
            "For omics data, give the matrix file itself."
        )
    others = [table for table in found if table not in (*_MIMIC_IV, *_CORE_TABLES)]
    wanted = {table.lower() for table in asked} - set(_MIMIC_IV)
    for table in wanted - {"all", *others}:
        raise NosomapError(f"{source.path} has no other table '{table}'. {suggest(table, others)}")
    return others if "all" in wanted else sorted(wanted)


def _convert(db: Session, files: Mapping[str, TableFile], out: Path) -> dict[str, Any]:
    columns = {table: _columns(db, file) for table, file in files.items()}
    is_iii = "dob" in columns["patients"] and "anchor_age" not in columns["patients"]
    db.add_macros()
    db.execute(query("load/macros"))
    for table, required in (_MIMIC_III if is_iii else _MIMIC_IV).items():
        _expose(db, table, files[table], columns[table], required)

    with files["patients"].blamed():
        db.make("load/typed_patients")
    patients = db.value("SELECT count(*) FROM typed_patients")
    if not patients:
        raise NosomapError(f"{files['patients'].label} has no rows. Use the file as downloaded.")
    buckets = -(-patients // PATIENTS_PER_BUCKET)
    with files["admissions"].blamed():
        db.make("load/visits")
    with files["diagnoses_icd"].blamed():
        db.make("load/diagnoses")
    with files["d_icd_diagnoses"].blamed():
        db.make("load/codes")
    db.make("load/patients")
    notes = _check(db, files)

    rows = {table: _write(db, f"FROM {table}", out / table, buckets) for table in _CORE_TABLES[:3]}
    rows["codes"] = _write(db, "FROM codes", out / "codes")
    for table in sorted(files.keys() - _MIMIC_IV.keys()):
        with files[table].blamed():
            rows[table] = _write(db, _typed(files[table], columns[table]), out / table)
    simulated = "SELECT count(*) > 0 FROM visits WHERE provider = 'SIMULATED'"
    return {
        "content": "clinical",
        "source": "MIMIC-III" if is_iii else "MIMIC-IV",
        "simulated": db.value(simulated),
        "buckets": buckets,
        "rows": rows,
        "notes": notes,
    }


def _columns(db: Session, file: TableFile) -> dict[str, tuple[str, str]]:
    """Each column's name as written and its type, by its name in lower case."""
    with file.blamed():
        described = db.rows(f"DESCRIBE FROM {file.scan()}")
    columns = {name.strip().lower(): (name, kind) for name, kind, *_ in described}
    for name, kind in columns.values():
        if re.fullmatch(r"icd9?_code", name.lower()) and kind != "VARCHAR":
            raise NosomapError(
                f"{file.label} stores {name} as {kind}, so its leading zeros are lost. "
                "Convert it again with the codes as text, or load the original CSV."
            )
    return columns


def _expose(
    db: Session,
    table: str,
    file: TableFile,
    columns: Mapping[str, tuple[str, str]],
    required: Sequence[str],
) -> None:
    """Make `raw_<table>`: a view of text columns that is the same for both releases."""
    if missing := [column for column in required if column not in columns]:
        raise NosomapError(
            f"{file.label} has no column {' and no '.join(missing)}. It needs "
            f"{', '.join(required)}; its header has {', '.join(columns)[:300]}. "
            "Use the file as it was downloaded."
        )
    values = {
        column: f"nullif(trim({identifier(columns[column][0])}::VARCHAR), '')"
        if column in columns
        else "NULL::VARCHAR"
        for column in (*required, *_OPTIONAL.get(table, ()))
    }
    filled = f"coalesce({', '.join(values[column] for column in required)}) IS NOT NULL"
    if "icd9_code" in values:
        values |= {"icd_code": values["icd9_code"], "icd_version": "'9'"}
    selected = ", ".join(f"{value} AS {column}" for column, value in values.items())
    with file.blamed():
        db.execute(
            f"CREATE VIEW raw_{table} AS SELECT {selected} FROM {file.scan()} WHERE {filled}"
        )


def _typed(file: TableFile, columns: Mapping[str, tuple[str, str]]) -> str:
    """A table beyond the core, with `visit_id` beside `hadm_id` so that it joins the rest."""
    selected = []
    for column, (name, kind) in columns.items():
        value = identifier(name)
        declared = next((t for t, pattern in _TYPES.items() if pattern.fullmatch(column)), None)
        if kind == "VARCHAR" and declared:
            value = f"to_time({value})" if declared == "TIMESTAMP" else f"{value}::{declared}"
        elif column in ("icd_code", "icd9_code"):
            value = f"clean_code({value})"
        selected.append(f"{value} AS {identifier(column)}")
        if column == "hadm_id" and "visit_id" not in columns:
            selected.append(f"{value} AS visit_id")
    return f"SELECT {', '.join(selected)} FROM {file.scan()}"


def _write(db: Session, select: str, folder: Path, buckets: int | None = None) -> int:
    if buckets is None:
        folder.mkdir()
        copy = f"COPY ({select}) TO {literal(folder / 'data_0.parquet')} (FORMAT parquet)"
    else:
        copy = (
            f"COPY (SELECT *, abs(subject_id % {buckets}) AS bucket FROM ({select})) "
            f"TO {literal(folder)} (FORMAT parquet, PARTITION_BY (bucket))"
        )
    return int(db.value(copy))


def _check(db: Session, files: Mapping[str, TableFile]) -> list[str]:
    """Refuse faults that would make results wrong, and describe those that would not."""
    faults = db.records(query("load/faults"))[0]
    labels = {table: file.label for table, file in files.items()}
    for fault, message in _REFUSED.items():
        if faults[fault]:
            cause = message.format(count=faults[fault], **labels)
            raise NosomapError(f"{cause} Correct the file, or use it as it was downloaded.")
    return [f"{faults[fault]:,} {note}" for fault, note in _NOTED.items() if faults[fault]]
