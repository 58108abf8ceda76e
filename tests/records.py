"""Small MIMIC folders and jobs, written out in the tests that use them."""

import csv
from typing import NamedTuple, get_args

from nosomap.studies.diagnosis.job import Model

EVERY_MODEL = list(get_args(Model))
SMALL_JOB = {
    "study": "diagnosis",
    "data": "sim",
    "cohort": {"cases": "bipolar", "match": ["sex", "age", "code_count"], "age_caliper": 10},
    "evaluation": {"repeats": 2, "models": ["boosted", "logistic"]},
    "embedding": {"epochs": 2, "max_codes": 20_000},
}
SMALL_TOML = """
study = "diagnosis"
data = "sim"
[cohort]
cases = "bipolar"
match = ["sex", "age", "code_count"]
age_caliper = 10
[evaluation]
repeats = 2
models = ["boosted", "logistic"]
[embedding]
epochs = 2
max_codes = 20_000
"""


class Stay(NamedTuple):
    """`codes` are separated by spaces. `start` and `end` are days of January 2150."""

    patient: int
    codes: str
    start: int = 1
    end: int | None = None
    age: int = 40
    sex: str = "F"
    version: int = 9


def write_mimic(folder, stays, titles=()):
    """MIMIC-IV files in which the n-th stay has hadm_id 100 + n."""
    patients = {s.patient: (s.patient, s.sex, s.age, 2150, "2011 - 2013") for s in reversed(stays)}
    tables = {
        "patients": [
            ("subject_id", "gender", "anchor_age", "anchor_year", "anchor_year_group"),
            *patients.values(),
        ],
        "admissions": [
            ("subject_id", "hadm_id", "admittime", "dischtime"),
            *(
                (s.patient, 100 + n, *(f"2150-01-{day:02} 00:00:00" for day in days))
                for n, s in enumerate(stays)
                for days in [(s.start, s.end or s.start + 1)]
            ),
        ],
        "diagnoses_icd": [
            ("subject_id", "hadm_id", "seq_num", "icd_code", "icd_version"),
            *(
                (s.patient, 100 + n, position, code, s.version)
                for n, s in enumerate(stays)
                for position, code in enumerate(s.codes.split(), 1)
            ),
        ],
        "d_icd_diagnoses": [
            ("icd_code", "icd_version", "long_title"),
            ("0389", 9, "Sepsis"),
            *titles,
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    return folder


def stored_files(workspace):
    """Every file that a workspace holds, with its content. Locks hold no data."""
    files = (workspace.store.root / "schemas").glob("*/**/*")
    return {file: file.read_bytes() for file in files if file.is_file()}


def aucs(run, protocol="holdout"):
    rows = run.metrics.filter(metric="auc", protocol=protocol, subgroup="all")
    return {row[:3]: row[3] for row in rows.select("variant", "model", "features", "value").rows()}
