"""Every clinical source gives the same tables."""

import shutil

import polars as pl
import pytest

from nosomap import NosomapError
from nosomap.sources.clinical_tables import CORE_TABLES
from nosomap.storage.frames import scan
from records import SMALL_JOB, aucs
from sources.clinical_forms import FORMS, bipolar, record_frame, records, write_form

QUICK = {"evaluation": {"models": ["logistic"], "repeats": 1}, "data": "other"}


@pytest.mark.parametrize("form", FORMS)
def test_each_source_gives_mimics_records_and_runs_a_study(
    simulated, simulated_files, tmp_path, form
):
    other = simulated.load(write_form(form, simulated_files, tmp_path / form), "other")
    sim = simulated.store.find("sim")
    assert other.details.keys() == sim.details.keys()
    assert other.details["simulated"]
    for table in CORE_TABLES:
        assert scan(other.files(table)).collect_schema() == scan(sim.files(table)).collect_schema()
    unmarked = pl.col("source_subject_id").str.strip_prefix("P")
    found = record_frame(simulated, "other").with_columns(unmarked).unique(maintain_order=True)
    assert found.equals(record_frame(simulated, "sim").unique(maintain_order=True))
    run = simulated.run(SMALL_JOB, "study", overrides=QUICK, quiet=True)
    assert max(aucs(run).values()) > 0.6


def test_the_demo_has_the_same_bipolar_patients_as_csv_omop_and_meds(workspace, shared):
    for name, ending in {"csv": "", "omop": "-omop", "meds": "-meds"}.items():
        workspace.load(shared / f"clinical/mimic-iv-demo{ending}", name)
    assert len(bipolar(workspace, "csv")) == 4
    assert bipolar(workspace, "omop") == bipolar(workspace, "meds") == bipolar(workspace, "csv")
    assert records(workspace, "meds") == records(workspace, "csv")
    # With no vocabulary at hand, each of OMOP's codes has the version that MIMIC gives it.
    coded = {n: {(row[0], *row[4:]) for row in records(workspace, n)} for n in ("omop", "csv")}
    assert len(coded["omop"]) > 2_000
    assert coded["omop"] <= coded["csv"]


def test_nhds_has_the_same_cases_as_an_extract_and_as_mimic(workspace, shared, tmp_path):
    mapping = tmp_path / "nhds.toml"
    mapping.write_text('patient = ""\nvalues = {male=1, female=2, years=1, months=2, days=3}')
    workspace.load(shared / "clinical/nhds-2010/nhds2010.csv.gz", "other", columns=mapping)
    workspace.load(shared / "clinical/nhds-2010-mimic-layout", "mimic")
    rows = (
        "SELECT subject_id % 10000000, sex, age, position, icd_version, code FROM {0}.diagnoses "
        "JOIN {0}.visits USING (subject_id) JOIN {0}.patients USING (subject_id) ORDER BY ALL"
    )
    assert workspace.sql(rows.format("other")).equals(workspace.sql(rows.format("mimic")))
    assert len(bipolar(workspace, "other")) == 4_337
    # It has no dates, and the default matching asks for the period.
    job = {**SMALL_JOB, "cohort": {"cases": "bipolar"}}
    assert max(aucs(workspace.run(job, "study", overrides=QUICK, quiet=True)).values()) > 0.75


def test_a_folder_of_no_source_or_of_two_is_refused(workspace, simulated_files, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    with pytest.raises(NosomapError, match=r"no tables of MIMIC.*OMOP.*MEDS"):
        workspace.load(folder, "x")
    write_form("omop", shutil.copytree(simulated_files, folder / "mimic"), folder / "omop")
    with pytest.raises(NosomapError, match="both MIMIC and OMOP"):
        workspace.load(folder, "x")
