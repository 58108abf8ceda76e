import gzip
import io
import re

import polars as pl
import pytest
from xlsxwriter import Workbook

from nosomap import NosomapError
from nosomap.sources import column_mapping
from omics_files import noted, saved
from records import stored_files
from sources.clinical_forms import records

LONG = """\
patient_id,encounter_id,admit_date,sex,age,icd_code,diagnosis
0070001,V1,2014-03-25,F,45,0389,Sepsis
0070001,V1,2014-03-25,F,45,29680,Bipolar disorder
0070001,V1,2014-03-25,F,45,E8809,Fall
0070001,V2,2020-01-02,F,51,F319,Bipolar disorder
A5550001,V3,2021-06-15,M,90,E8809,Plasma protein disorder
A5550001,V3,2021-06-15,M,90,I10,Hypertension
"""
WIDE = """\
MRN,Admission Date,DOB,Gender,dx2,dx3,Principal diagnosis
0070001,2014-03-25,1968-05-01,Female,29680,E8809,0389
0070001,2020-01-02,1968-05-01,Female,NA,,F319
A5550001,2021-06-15,1931-06-15,Male,I10,,E8809
"""
RECORDS = [
    *(("0070001", "F", "2014-03-25", 45, 9, code) for code in ("0389", "29680", "E8809")),
    ("0070001", "F", "2020-01-02", 51, 10, "F319"),
    *(("A5550001", "M", "2021-06-15", 90, 10, code) for code in ("E8809", "I10")),
]


@pytest.fixture
def load(workspace, tmp_path):
    def call(content, mapping=None, **options):
        columns = mapping and saved(tmp_path / "columns.toml", mapping)
        return workspace.load(saved(tmp_path / "extract", content), "x", columns=columns, **options)

    return call


def binary(write, **types):
    def convert(text):
        frame = pl.read_csv(text.encode(), infer_schema=False).cast(types)
        write(frame, out := io.BytesIO())
        return out.getvalue()

    return convert


def workbook(**sheets):
    with Workbook(out := io.BytesIO()) as book:
        for name, text in sheets.items():
            pl.read_csv(text.encode(), infer_schema=False).write_excel(book, name)
    return out.getvalue()


def dates(spelling):
    return lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", spelling, text)


def dotted(text):
    return text.replace("0389", "038.9").replace("29680", "296.80").replace("F319", "f31.9  ")


FORMS = {
    "clean": str,
    "a row per stay": lambda _: WIDE,
    "codes in one cell": lambda _: (
        WIDE.replace("dx2,dx3,Principal diagnosis", "Diagnoses")
        .replace("29680,E8809,0389", "296.80; E8809|0389")
        .replace("NA,,", "")
        .replace("I10,,", "I10 ")
    ),
    "dotted": dotted,
    "with titles": lambda _: re.sub("(0389|F319|I10)", r"\1 - Some disorder", WIDE),
    "notes on the first sheet": lambda text: workbook(Notes="Field,Meaning\n", Data=text),
    "German": lambda text: dates(r"\3.\2.\1")(dotted(text).replace(",", ";").replace(".8", ",8")),
    "American": dates(r"\2/\3/\1 2:30 PM"),
    "compact": dates(r"\1\2\3"),
    "Windows": lambda text: "\ufeff" + text.upper().replace("\n", "\r\n"),
    "untidy": lambda text: "Ward 4\n\n" + text.replace(",", " , ").replace("\n", "\n,,\n"),
    "total": lambda text: text + "Total,,,,456,,\n",
    "capped age": lambda text: text.replace(",90,", ",>89,").replace(",45,", ",45.7,"),
    "gzip": lambda text: gzip.compress(text.replace(",", "\t").encode()),
    "xlsx": binary(pl.DataFrame.write_excel, age=pl.Int64),
    "Parquet": binary(pl.DataFrame.write_parquet, age=pl.Float64),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(workspace, load, form):
    assert load(FORMS[form](LONG)).details["rows"]["patients"] == 2
    assert records(workspace, "x") == RECORDS


def test_positions_follow_the_columns_and_titles_the_version(workspace, load):
    load(WIDE)
    first = workspace.sql("SELECT code FROM diagnoses WHERE icd_version = 9 ORDER BY position")
    assert first["code"].to_list() == ["0389", "29680", "E8809"]
    with pytest.raises(NosomapError, match="--replace"):
        load(LONG)
    load(LONG, 'title = "diagnosis"', replace=True)
    assert workspace.sql("SELECT title FROM codes WHERE code = '0389'").item() == "Sepsis"


def test_the_printed_mapping_loads_once_it_is_completed(workspace, load):
    text = LONG.replace("patient_id", 'Fall "Nr."').replace(",F,", ",2,").replace(",M,", ",1,")
    text = dates(r"\3/\2/\1")(text.replace("03-25", "03-05").replace("06-15", "06-05"))
    with pytest.raises(NosomapError, match="could have the day or the month first") as refusal:
        load(text)
    mapping = str(refusal.value).split("\n\n", 1)[1]
    for key, value in {"patient": "'fall nr'", "values.female": 2, "values.male": 1}.items():
        mapping = mapping.replace(f'# {key} = "?"', f"{key} = {value}")
    load(text, mapping.replace("# dates", "dates"))
    assert records(workspace, "x")[0] == ("0070001", "F", "2014-03-05", 45, 9, "0389")


def test_ids_stay_apart_and_stays_are_a_patients_own(workspace, load):
    ids = ["7", "007", "7.5", "1e3", "1000", "x'; --", "9" * 30]
    dataset = load("patient,visit,age,dx\n" + "".join(f"{id},1,40,I10\n" for id in ids))
    assert sorted(workspace.sql("FROM patients")["source_subject_id"]) == sorted(ids)
    assert workspace.sql("FROM visits")["visit_id"].n_unique() == len(ids)
    assert (
        workspace.sql("SELECT source_subject_id FROM patients WHERE subject_id = 7").item() == "7"
    )
    assert "differ only in letter case or leading zeros" in noted(dataset)


def test_rows_that_cannot_be_used_are_counted(workspace, load):
    dataset = load(
        LONG + ",V4,2021-06-15,M,30,I10,\nB1,V5,2021-06-15,M,old,,\nB1,V6,,F,30,V103,\n"
        "B2,V7,2021-06-15,M,30,see notes,\n"
    )
    assert workspace.sql("FROM left_out").rows() == [
        ("either_version", "V103", 1),
        ("no_code", None, 1),
        ("not_icd", "SEE NOTES", 1),
    ]
    assert records(workspace, "x") == RECORDS
    for note in (
        *("rows have no patient id", "rows are of patients with two sexes"),
        *("rows have no code", "entries are not ICD", "V and E codes"),
        *("stays have no known age", "stays have no date"),
    ):
        assert f"<11 {note}" in noted(dataset)


def test_a_refusal_says_which_sheet_was_read(load):
    with pytest.raises(NosomapError, match=r"Read the sheet 'Notes' .* and not 'Data'"):
        load(workbook(Notes="Field,Meaning\n" + "dx,A code\n" * 9, Data=WIDE))


def test_a_title_never_hides_a_second_code(workspace, load):
    load(WIDE.replace("F319", "F319 - Bipolar; I10 - Hypertension"))
    assert workspace.sql("SELECT count(*) FROM x.left_out WHERE reason = 'not_icd'").item() == 1


def test_the_year_9999_is_no_death(workspace, load):
    load("MRN,age,dx1,dod\nA,50,F319,9999-12-31\nB,60,I10,2020-02-03\n")
    assert workspace.sql("SELECT count(died) FROM x.patients").item() == 1


def test_a_stated_version_settles_a_code_that_fits_both(workspace, load):
    text = "patient,age,dx\n1,40,V103\n2,40,E8809\n3,40,F319\n"
    assert "<11 codes cannot be of the ICD version" in noted(load(text, "icd_version = 9"))
    assert [row[4:] for row in records(workspace, "x")] == [(9, "V103"), (9, "E8809")]


@pytest.mark.parametrize(("code", "note"), [("389", "starts with 0"), ("296.8", "ends in 0")])
def test_codes_that_were_numbers_are_doubted(load, code, note):
    assert note in noted(load("patient,age,dx\n" + f"1,40,{code}\n" * 600))


@pytest.mark.parametrize(
    ("content", "mapping", "message"),
    [
        (LONG.replace("0389", "38.9"), None, "has <11 ICD-9 codes .* their leading zeros"),
        (
            binary(pl.DataFrame.write_parquet, dx=pl.Int64)("patient,age,dx\n1,40,0389\n"),
            None,
            "stores dx as Int64",
        ),
        (LONG.replace("A5550001", "5.55E+15"), None, "rounded to the form"),
        (LONG.replace("2020-01-02", "1/2/20"), None, "'1/2/20' is not a date"),
        (LONG.replace("2020-01-02", "2020-02-30"), None, "'2020-02-30' is not a date"),
        (LONG.replace("2020-01-02", "0020-01-02"), None, "'0020-01-02' is not a date"),
        (dates(r"\2/\3/\1")(LONG), 'dates = "day first"', "not a date with the day first"),
        (LONG, 'admitted = "patient_id"\npatient = "encounter_id"', "of the form '9999999'"),
        (LONG, 'codes = "diagnosis"', "^0 entries .* and <11 are not"),
        (LONG.replace(",I10,", ",I10,,,x"), None, "filled row 6 below the header has more"),
        (LONG[:-20], None, "filled row 6 below the header has fewer"),
        (LONG.replace("\n0070001,V1", "\n,V1"), None, "in <11 of its rows. Repeat the id"),
        (LONG.replace("age", "weight"), None, "No column is named as the age"),
        (LONG.replace("encounter_id", "mrn"), None, "patient_id, mrn could be patient"),
        (LONG.partition("\n")[2], "icd_version = 9", "first row names the columns"),
        (LONG.partition("\n")[2], 'patient = "id"', "no such column"),
        (LONG, 'patinet = "patient_id"', "Did you mean 'patient'"),
        (LONG, 'patient = "patient_di"', "Did you mean 'patient_id'"),
        (LONG, "patient = patient_id", "not valid TOML"),
        (LONG, "values = {male = 1, female = 1}", "share a value"),
        (LONG, "#" * (column_mapping.MAX_MAPPING_BYTES + 1), "limit"),
        ("patient,dx" + ",x" * 5_000 + "\n" + "1," * 5_001 + "1\n", None, "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_refusal_names_the_cause_and_no_patient(workspace, load, content, mapping, message):
    with pytest.raises(NosomapError, match=message) as refusal:
        load(content, mapping)
    assert not re.search("70001|5550001", str(refusal.value))
    assert stored_files(workspace) == {}
