"""Writes MIMIC-IV's files again as an extract, as OMOP and as MEDS, and reads datasets back."""

import duckdb

_JOINED = """
CREATE TABLE stays AS
SELECT *, anchor_year::INT - anchor_age::INT AS born, year(admittime::DATE) - born AS age
FROM admissions JOIN patients USING (subject_id);
CREATE VIEW coded AS FROM diagnoses_icd JOIN stays USING (subject_id, hadm_id);
CREATE TABLE concepts AS SELECT *, row_number() OVER () AS concept_id FROM d_icd_diagnoses;
"""
_STAY = """'P' || subject_id AS patient_id, hadm_id AS encounter_id, admittime AS admitted,
    dischtime AS discharged, gender AS sex, age, admit_provider_id AS provider"""
_FORMS = {
    "long": {"long.csv": f"SELECT {_STAY}, seq_num, icd_code, icd_version FROM coded"},
    "wide": {
        "wide.csv": f"SELECT {_STAY}, icd_version, "
        + ", ".join(f"min(icd_code) FILTER (seq_num = '{n}') AS dx{n}" for n in range(1, 40))
        + " FROM coded GROUP BY ALL"
    },
    "omop": {
        "person.csv": """SELECT DISTINCT subject_id AS person_id, born AS year_of_birth,
            if(gender = 'F', 8532, 8507) AS gender_concept_id FROM stays""",
        "visit_occurrence.csv": """SELECT hadm_id AS visit_occurrence_id, subject_id AS person_id,
            admittime::DATE AS visit_start_date, admittime AS visit_start_datetime,
            dischtime AS visit_end_datetime, admit_provider_id AS provider_id FROM stays""",
        "condition_occurrence.csv": """SELECT subject_id AS person_id,
            hadm_id AS visit_occurrence_id, admittime::DATE AS condition_start_date,
            icd_code AS condition_source_value, concept_id AS condition_source_concept_id
            FROM coded LEFT JOIN concepts USING (icd_code, icd_version)""",
        "concept.csv": """SELECT concept_id, long_title AS concept_name, icd_code AS concept_code,
            'ICD' || icd_version || 'CM' AS vocabulary_id FROM concepts""",
    },
    "meds": {
        "data/0.parquet": """
            SELECT subject_id::BIGINT AS subject_id, time::TIMESTAMP AS time, code,
                hadm_id::BIGINT AS hadm_id, admit_provider_id
            FROM (
                SELECT subject_id, hadm_id, admit_provider_id,
                    unnest([admittime, dischtime]) AS time,
                    unnest(['HOSPITAL_ADMISSION', 'HOSPITAL_DISCHARGE']) AS code FROM stays
                UNION ALL BY NAME SELECT DISTINCT subject_id,
                    unnest([NULL, born || '-01-01']) AS time,
                    unnest(['GENDER//' || gender, 'MEDS_BIRTH']) AS code FROM stays
                UNION ALL BY NAME SELECT subject_id, hadm_id, dischtime AS time,
                    'DIAGNOSIS//ICD//' || icd_version || '//' || icd_code AS code FROM coded
            )"""
    },
}
FORMS = tuple(_FORMS)


def write_form(form, mimic, out):
    """The path to load."""
    with duckdb.connect() as db:
        for file in mimic.rglob("*.csv*"):
            table = file.name.partition(".")[0]
            db.execute(f"CREATE VIEW {table} AS FROM read_csv('{file}', all_varchar = true)")
        db.execute(_JOINED)
        for name, select in _FORMS[form].items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            db.execute(f"COPY ({select}) TO '{out / name}'")
    return out / name if form in ("long", "wide") else out


def record_frame(workspace, name):
    """Each diagnosis with its patient and stay, whatever numbers those were given."""
    return workspace.sql(
        f"SELECT source_subject_id, sex, admitted::DATE::VARCHAR, age, icd_version, code "
        f"FROM {name}.diagnoses JOIN {name}.visits USING (subject_id, visit_id) "
        f"JOIN {name}.patients USING (subject_id) ORDER BY ALL"
    )


def records(workspace, name):
    return record_frame(workspace, name).rows()


def bipolar(workspace, name):
    found = workspace.sql(
        f"SELECT DISTINCT source_subject_id FROM {name}.diagnoses JOIN {name}.patients "
        "USING (subject_id) WHERE in_preset(icd_version, code, 'bipolar')"
    )
    return set(found.to_series())
