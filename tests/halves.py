"""The National Hospital Discharge Survey in two random halves."""

import numpy as np
import polars as pl

JOB = {"study": "diagnosis", "data": "first", "cohort": {"cases": "bipolar"}}


def write_halves(shared, folder, seed=0):
    """Two scratch folders of MIMIC tables, with no patient in common."""
    source = shared / "clinical/nhds-2010-mimic-layout/hosp"
    files = sorted(source.glob("*.csv.gz"))
    tables = {file.name.partition(".")[0]: pl.read_csv(file, infer_schema=False) for file in files}
    ids = tables["patients"]["subject_id"]
    in_first = pl.col("subject_id").is_in(
        ids.filter(np.random.default_rng(seed).random(len(ids)) < 0.5).implode()
    )
    for name, chosen in (("first", in_first), ("second", ~in_first)):
        (folder / name).mkdir()
        for table, rows in tables.items():
            half = rows.filter(chosen) if "subject_id" in rows else rows
            half.write_csv(folder / name / f"{table}.csv")
    return folder / "first", folder / "second"
