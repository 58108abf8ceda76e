import shutil

import pytest

from nosomap import NosomapError
from nosomap.sources import clinical_tables
from omics_files import noted
from sources.clinical_forms import records

LOW, HIGH = -(2**63), 2**63 - 1
FILES = {
    "PERSON.csv": f"""person_id,gender_concept_id,year_of_birth,month_of_birth,person_source_value
{LOW},8532,1970,12,007
{HIGH},8507,1980,,
""",
    "visit_occurrence.csv": f"""visit_occurrence_id,person_id,visit_start_date,visit_end_date
1,{LOW},2014-03-01,2014-03-09
-2,{HIGH},2018-05-01,2018-05-02
""",
    "condition_occurrence.csv": f"""\
person_id,visit_occurrence_id,condition_start_date,condition_source_value,condition_source_concept_id
{LOW},1,2014-03-01,296.80  ,0
{LOW},1,2014-03-01,29680,0
{LOW},1.0,2014-03-01,E8809,0
{LOW},,2014-03-09,0389,0
{LOW},,2016-01-01,f31.9,0
{HIGH},-2,2018-05-01,E8809,0
{HIGH},-2,2018-05-01,I10,2000000001
{HIGH},-2,2018-05-01,Sinus rhythm,0
{HIGH},-2,2018-05-01,local name,10
{HIGH},-2,2018-05-01,H33,11
""",
    "observation.csv": f"""\
person_id,visit_occurrence_id,observation_date,observation_source_value,observation_source_concept_id
{LOW},1,2014-03-01,V1582,0
{LOW},1,2014-03-01,885,0
{HIGH},-2,2018-05-01,R45851,12
""",
    "CONCEPT.csv": """concept_id\tconcept_name\tvocabulary_id\tconcept_code
10\t"Brittle" diabetes\tICD10CM\tE10.9
11\tAsthma\tRead\tH33
12\tSuicidal ideations\tICD10CM\tR45.851
2000000001\tOur hypertension\tLocal\tHT
""",
    "death.csv": f"person_id,death_date\n{HIGH},2019-01-01\n",
    "drug_exposure.csv": f"person_id,visit_occurrence_id,quantity\n{HIGH},-2,1.5\n",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cdm").mkdir()
    for name, text in FILES.items():
        (tmp_path / "cdm" / name).write_text(text)
    return tmp_path / "cdm"


def test_conditions_and_observations_become_diagnoses(workspace, folder, monkeypatch):
    monkeypatch.setattr(clinical_tables, "PATIENTS_PER_BUCKET", 1)
    dataset = workspace.load(shutil.make_archive(folder, "zip", folder), "cdm")
    first, second = ("007", "F", "2014-03-01", 43, 9), (str(HIGH), "M", "2018-05-01", 38, 10)
    assert records(workspace, "cdm") == [
        *((*first, code) for code in ("0389", "29680", "E8809", "V1582")),
        ("007", "F", "2016-01-01", 45, 10, "F319"),
        *((*second, code) for code in ("E109", "E8809", "I10", "R45851")),
    ]
    assert {file.parent.name for file in dataset.files("diagnoses")} == {"bucket=0", "bucket=1"}
    assert (
        workspace.sql("SELECT title FROM codes WHERE code = 'E109'").item() == '"Brittle" diabetes'
    )
    assert workspace.sql("SELECT max(died)::VARCHAR FROM patients").item() == "2019-01-01"
    assert sorted(workspace.sql("FROM visits")["real_year"]) == [2014, 2016, 2018]
    assert workspace.sql("FROM left_out")["written"].to_list() == ["H33", "SINUS RHYTHM"]
    for note in (
        *("observations are ICD", "observations are not ICD"),
        *("entries name no", "entries lie", "rows repeat"),
    ):
        assert f"<11 {note}" in noted(dataset)


def test_a_missing_vocabulary_is_noted_and_other_tables_join(workspace, folder):
    (folder / "CONCEPT.csv").unlink()
    assert workspace.load(folder, "cdm").details["not_loaded"] == ["drug_exposure"]
    dataset = workspace.load(folder, "cdm", tables="drug_exposure")
    assert "no concept table" in noted(dataset)
    joined = "SELECT quantity FROM drug_exposure JOIN visits USING (subject_id, visit_id)"
    assert workspace.sql(joined).item() == 1.5


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("PERSON.csv", "year_of_birth", "born", "PERSON.csv has no column year_of_birth"),
        ("PERSON.csv", str(HIGH), "9.22337E+18", "rounded to the form"),
        ("PERSON.csv", str(HIGH), str(LOW), "empty or repeated"),
        ("visit_occurrence.csv", "2018-05-02", "05/02/18", "is not a date"),
        ("visit_occurrence.csv", "-2,", "1,", "repeated stay id"),
        ("condition_occurrence.csv", ",I10,", ",I10,,,", "condition_occurrence.csv"),
    ],
)
def test_a_fault_is_named_and_no_patient_is(workspace, folder, file, old, new, message):
    (folder / file).write_text(FILES[file].replace(old, new))
    with pytest.raises(NosomapError, match=message) as refusal:
        workspace.load(folder, "cdm")
    assert "22337" not in str(refusal.value)
