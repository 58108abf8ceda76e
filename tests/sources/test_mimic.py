import gzip
import shutil
import zipfile
from datetime import datetime

import polars as pl
import pytest

from nosomap import NosomapError, Workspace
from nosomap.sources import table_folders
from nosomap.storage.frames import read
from records import Stay, stored_files, write_mimic

TABLES = ("patients", "visits", "diagnoses", "codes")


def contents(dataset):
    return [read(dataset.files(table)).sort(pl.all()).rows() for table in TABLES]


def written(parent):
    stays = [Stay(1, "0389 042 V103"), Stay(1, "F319", 5, version=10), Stay(2, "4019", age=91)]
    return write_mimic(parent / "mimic" / "hosp", stays, [("042", 9, 'HIV, "any" form')])


@pytest.fixture
def folder(tmp_path):
    return written(tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    parent = tmp_path_factory.mktemp("clean")
    return contents(Workspace(parent / "workspace").load(written(parent), "clean"))


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def compress(folder):
    for file in folder.glob("*.csv"):
        file.with_suffix(".csv.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    return folder


def as_parquet(folder):
    for file in folder.glob("*.csv"):
        frame = pl.read_csv(file, try_parse_dates=True, schema_overrides={"icd_code": pl.String})
        frame.write_parquet(file.with_suffix(".parquet"))
        file.unlink()
    return folder


def as_zip(folder):
    with zipfile.ZipFile(folder.parent / "mimic.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in compress(folder).iterdir():
            archive.write(file, f"mimic-iv-3.1/hosp/{file.name}")
            archive.writestr(f"__MACOSX/hosp/._{file.name}", "not a table")
    return folder.parent / "mimic.zip"


def rewritten(change):
    def rewrite(folder):
        for file in folder.glob("*.csv"):
            file.write_bytes(change(file.read_text()).encode())
        return folder

    return rewrite


def kept_beside_gzip(folder):
    for file in folder.glob("*.csv"):
        file.with_suffix(".csv.gz").write_bytes(gzip.compress(file.read_bytes()))
    return folder


@pytest.mark.parametrize(
    "form",
    [
        compress,
        as_parquet,
        as_zip,
        kept_beside_gzip,
        lambda folder: folder.parent,
        lambda folder: folder.rename(folder.with_name("it's [my] data=*")),
        rewritten(lambda text: "\ufeff" + text.replace("\n", "\r\n")),
        rewritten(lambda text: text.replace("\n", "\r")),
        rewritten(lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2]),
        rewritten(lambda text: text.replace(",V103,", ",v10.3  ,")),
        rewritten(lambda text: text.replace(",V103,", ",v10.3,")),
        rewritten(lambda text: text.replace(",V103,", ",V103\xa0,")),
        rewritten(lambda text: text.replace(",", ";").replace("HIV;", "HIV,")),
        rewritten(lambda text: text + "," * text.partition("\n")[0].count(",") + "\n\n"),
    ],
)
def test_every_form_gives_the_same_tables(workspace, folder, clean, form):
    assert contents(workspace.load(form(folder), "other")) == clean


def test_an_empty_cell_is_missing_however_it_is_written(workspace, folder):
    for cell in ("", '""', " "):
        file = folder / "diagnoses_icd.csv"
        header = file.read_text().partition("\n")[0]
        file.write_text(f"{header}\n2,102,{cell},{cell},9\n{','.join([cell] * 5)}\n")
        workspace.load(folder, "m", replace=True)
        assert workspace.sql("SELECT position, code FROM diagnoses").rows() == [(None, None)]


def test_a_large_gzip_is_read_in_place(workspace, folder, clean, monkeypatch):
    monkeypatch.setattr(table_folders, "_UNPACKED", 0)
    assert contents(workspace.load(compress(folder), "other")) == clean


def test_codes_and_sexes_stay_text_however_late_they_differ(workspace, tmp_path):
    stays = [Stay(n, "4019") for n in range(30_000)] + [Stay(30_000, "0389 0042")]
    workspace.load(write_mimic(tmp_path / "m", stays), "m")
    assert workspace.sql("SELECT DISTINCT code FROM diagnoses ORDER BY 1")["code"].to_list() == [
        "0042",
        "0389",
        "4019",
    ]
    assert workspace.sql("SELECT DISTINCT sex FROM patients").item() == "F"


def test_age_and_real_year_move_with_the_shifted_dates(workspace, folder):
    edit(folder / "admissions.csv", "2150-01-05 00:00:00,2150", "2153-01-05 00:00:00,2153")
    workspace.load(folder, "m")
    found = workspace.sql("SELECT admitted, age, real_year FROM visits WHERE visit_id = 101")
    assert found.row(0) == (datetime(2153, 1, 5), 43, 2015)


def test_known_faults_of_mimic_are_kept_and_counted(workspace, folder):
    edit(folder / "admissions.csv", "2150-01-06", "2150-01-03")
    with (folder / "diagnoses_icd.csv").open("a") as file:
        file.write("2,102,,,9\n2,999,1,0389,9\n")
    dataset = workspace.load(folder, "m")
    assert dataset.details["rows"]["diagnoses"] == 7
    assert [note.split(".")[0] for note in dataset.details["notes"]] == [
        "<11 stays end before they begin",
        "<11 diagnoses have no code",
        "<11 diagnoses belong to no known stay",
        "<11 diagnoses have a code with no title",
    ]


@pytest.mark.parametrize(("stays", "shown"), [(10, "<11"), (11, "11")])
def test_a_note_masks_a_count_that_could_point_to_a_person(workspace, tmp_path, stays, shown):
    folder = write_mimic(tmp_path / "m", [Stay(n, "0389", 5, 3) for n in range(stays)])
    (note,) = workspace.load(folder, "m").details["notes"]
    assert note.startswith(f"{shown} stays end before they begin")


def cut_gzip(folder):
    file = compress(folder) / "diagnoses_icd.csv.gz"
    file.write_bytes(file.read_bytes()[:-20])


def wrong_crc(folder):
    file = compress(folder) / "admissions.csv.gz"
    file.write_bytes(file.read_bytes()[:-8] + b"oops" + file.read_bytes()[-4:])


def numeric_codes(folder):
    file = as_parquet(folder) / "diagnoses_icd.parquet"
    pl.read_parquet(file).with_columns(icd_code=389).write_parquet(file)


def two_releases(folder):
    edit(shutil.copytree(folder, folder / "old") / "patients.csv", "91", "90")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "admissions.csv").unlink(), "has no admissions table"),
        (
            lambda f: edit(f / "patients.csv", "anchor_age", "age"),
            "patients.csv has no column anchor_age",
        ),
        (cut_gzip, "diagnoses_icd.csv.gz is damaged or cut off.*Download"),
        (wrong_crc, "admissions.csv.gz is damaged or cut off"),
        (lambda f: (f / "patients.csv").write_text(""), "patients.csv"),
        (lambda f: edit(f / "diagnoses_icd.csv", "4019,9\n", "40"), "csv has a line with more"),
        (lambda f: edit(f / "patients.csv", "\n2,", "\n  \n2,"), "holds only spaces"),
        (lambda f: edit(f / "patients.csv", "\n2,", "\r\n2,"), "lines end in different ways"),
        (
            lambda f: edit(f / "admissions.csv", "2150-01-05 00:00:00", "01/05/50"),
            '"01/05/50" is not a date',
        ),
        (
            lambda f: edit(f / "admissions.csv", "2,102", "2,101"),
            "has <11 rows .* repeated stay id",
        ),
        (lambda f: edit(f / "patients.csv", "\n1,", "\n2,"), "empty or repeated"),
        (lambda f: edit(f / "patients.csv", ",91,", ",old,"), "patients.csv cannot be read.*'old'"),
        (
            lambda f: edit(f / "patients.csv", "\n1,", "\nP1,"),
            "^[^P]*: an id is not a whole number[^P]*$",
        ),
        (lambda f: edit(f / "diagnoses_icd.csv", "F319,10", "F319,11"), "neither 9 nor 10"),
        (lambda f: edit(f / "diagnoses_icd.csv", "042", "42"), "dropped their leading zeros"),
        (numeric_codes, "leading zeros are lost"),
        (
            lambda f: (as_parquet(f) / "patients.parquet").write_text("text"),
            "patients.parquet cannot be read",
        ),
        (two_releases, "several files for table patients"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_bad_source_is_named_and_changes_nothing(workspace, folder, damage, message):
    workspace.load(folder, "old")
    before = stored_files(workspace)
    damage(folder)
    for name in ("old", "new"):
        with pytest.raises(NosomapError, match=message):
            workspace.load(folder, name, replace=True)
    assert stored_files(workspace) == before
    assert not (workspace.store.root / "schemas/new").exists()


def test_a_cut_zip_is_named(workspace, folder):
    archive = as_zip(folder)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(NosomapError, match=r"mimic\.zip is damaged or cut off"):
        workspace.load(archive, "m")


def test_other_data_replaces_a_dataset_only_on_request(workspace, folder):
    workspace.load(folder, "m")
    workspace.load(folder, "m")
    edit(folder / "diagnoses_icd.csv", "4019", "4011")
    with pytest.raises(NosomapError, match=r"change or drop its diagnoses_icd.*--replace"):
        workspace.load(folder, "m")
    workspace.load(folder, "m", replace=True)
    assert workspace.sql("SELECT code FROM diagnoses WHERE subject_id = 2").item() == "4011"
    assert len(list(workspace.store.root.glob("schemas/m/tables-*"))) == 1


def test_the_mimic_iv_demo_loads_with_its_prescriptions(workspace, shared):
    dataset = workspace.load(shared / "clinical/mimic-iv-demo", "iv", tables="prescriptions")
    assert list(dataset.details["rows"].values()) == [100, 275, 4_506, 109_775, 18_087]
    assert dataset.details["not_loaded"] == ["procedures_icd", "services"]
    assert not dataset.details["simulated"]
    bipolar = "FROM diagnoses WHERE in_preset(icd_version, code, 'bipolar')"
    assert workspace.sql(f"SELECT count(DISTINCT subject_id) {bipolar}").item() == 4
    joined = workspace.sql("FROM prescriptions JOIN visits USING (subject_id, visit_id)")
    assert joined.height == 18_087
    assert joined.schema["starttime"] == pl.Datetime("us")
    assert joined["ndc"].str.starts_with("00").any()


def test_the_mimic_iii_demo_loads_into_the_same_tables(workspace, shared, folder):
    dataset = workspace.load(shared / "clinical/mimic-iii-demo", "iii")
    workspace.load(folder, "iv")
    assert list(dataset.details["rows"].values())[:3] == [100, 129, 1_761]
    for table in TABLES:
        assert workspace.sql(f"FROM iii.{table}").schema == workspace.sql(f"FROM iv.{table}").schema
    ages = workspace.sql(
        "SELECT max(age), count(DISTINCT subject_id) FILTER (age > 89) FROM iii.visits"
    )
    assert ages.row(0) == (91, 8)
    untitled = "SELECT count(DISTINCT code) FROM iii.diagnoses ANTI JOIN iii.codes USING (code)"
    assert workspace.sql(untitled).item() == 20
