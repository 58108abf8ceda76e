import datetime
import gzip
import io
import re

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from nosomap import NosomapError
from nosomap.sources import assay, samples
from omics_files import (
    FEATURES,
    MATRIX,
    SAMPLES,
    SHEET,
    SHEET_ROWS,
    VALUES,
    noted,
    saved,
    table,
    values_of,
)
from records import stored_files


def cells(text):
    return [line.split(",") for line in text.splitlines()]


def joined(rows):
    return "".join(",".join(row) + "\n" for row in rows)


def transposed(text):
    return joined(zip(*cells(text), strict=True))


def workbook(text):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("About").write(0, 0, "A cover sheet")
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Table S1")
        for at, row in enumerate(cells(text), 2):
            numbers = [float(c) if re.fullmatch(r"-?(0\.|[1-9]).*", c) else c for c in row]
            sheet.write_row(at, 1, numbers)
    return out.getvalue()


def parquet(text):
    out = io.BytesIO()
    pl.read_csv(text.encode(), infer_schema=False).write_parquet(out)
    return out.getvalue()


FORMS = {
    "clean": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "title": lambda text: "Study 12, second export\n\nTable S1,,,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n  \n"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: joined([f'"{cell}"' for cell in row] for row in cells(text)),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "no last newline": str.rstrip,
    "R row names": lambda text: text.partition(",")[2].replace(",", "\t"),
    "xlsx": workbook,
    "Parquet": parquet,
}


@pytest.fixture
def load(workspace, tmp_path):
    def call(matrix=MATRIX, sheet=SHEET, **options):
        sheet = sheet and saved(tmp_path / "sheet", sheet)
        return workspace.load(saved(tmp_path / "matrix", matrix), "d", samples=sheet, **options)

    return call


@pytest.mark.parametrize("lie", [str, transposed])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_files_as_people_save_them_give_the_clean_result(workspace, load, form, lie):
    dataset = load(form(lie(MATRIX)), form(SHEET))
    assert_array_equal(values_of(dataset), VALUES)
    assert table(workspace, dataset, "features").rows() == [(name,) for name in FEATURES]
    found = table(workspace, dataset, "samples")
    assert found.columns == ["sample_id", "diagnosis", "age_y", "site"]
    assert found.rows() == SHEET_ROWS
    assert not dataset.details["genotypes"]


def test_real_matrices_load_as_their_authors_saved_them(workspace, shared):
    folder = shared / "omics/gse71443"
    for name, titles in (("as_saved_no_feature_ids", 0), ("as_saved_two_header_rows", 1)):
        path = folder / f"{name}.csv.gz"
        dataset = workspace.load(path, name, samples=folder / "labels.csv")
        expected = pl.read_csv(path, skip_rows=titles, infer_schema_length=None)
        assert table(workspace, dataset, "samples")["sample_id"].to_list() == expected.columns
        assert_array_equal(values_of(dataset), expected.to_numpy().astype(np.float32))
        assert "no feature ids" in noted(dataset)


def test_a_pandas_index_is_the_first_column(workspace, load):
    frame = pytest.importorskip("pandas").read_csv(io.StringIO(MATRIX), index_col=0)
    assert_array_equal(values_of(load(frame.to_parquet())), VALUES)


def test_feature_ids_may_follow_the_values(workspace, load):
    dataset = load(joined([*row[1:], row[0]] for row in cells(MATRIX)))
    assert table(workspace, dataset, "features")["feature_id"].to_list() == FEATURES
    assert_array_equal(values_of(dataset), VALUES)


def test_a_workbook_keeps_its_dates(workspace, load):
    out = io.BytesIO()
    days = [datetime.date(2020, 1, day) for day in (1, 2, 31)]
    pl.DataFrame({"sample": ["01", "02", "S3"], "scanned": days}).write_excel(out)
    dataset = load(sheet=out.getvalue())
    assert table(workspace, dataset, "samples")["scanned"].to_list() == days


def dated(*cells):
    return "sample;scanned\n" + "".join(f"{s};{c}\n" for s, c in zip(SAMPLES, cells, strict=True))


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-01-02", "NA", "2020-01-31 00:00:00"),
        ("02/01/2020", "", "31.1.2020"),
        ("1/2/2020", "", "1/31/2020"),
        ("Jan 02 2020", "", "31-JAN-2020"),
    ],
)
def test_dates_in_any_spelling_are_dates(workspace, load, cells):
    scanned = table(workspace, load(sheet=dated(*cells)), "samples")["scanned"]
    assert scanned.to_list() == [datetime.date(2020, 1, 2), None, datetime.date(2020, 1, 31)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("01/02/2020", "03/02/2020", "03/03/2020"), "could have the day or the month first"),
        (("13/02/2020", "02/13/2020", "03/03/2020"), "'13/02/2020' has the day first"),
        (("13/02/20", "14/02/20", "15/02/20"), "a year of four digits"),
    ],
)
def test_unclear_dates_stay_text_with_the_cause(workspace, load, cells, cause):
    dataset = load(sheet=dated(*cells))
    assert table(workspace, dataset, "samples")["scanned"].to_list() == list(cells)
    assert cause in noted(dataset)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ('id,a,b\nx,"1,234.5",2\n', [1234.5, 2]),
        ("id;a;b\nx;1.234,5;2\n", [1234.5, 2]),
        ("id;a;b\nx;1,250;2\n", [1.25, 2]),
        ("id;a;b\nx;1.25;2\n", [1.25, 2]),
        ("id a b\nx \u22121.5 N/A\n", [-1.5, np.nan]),
        ("id,a,b\nx,-Inf,3\n", [np.nan, 3]),
    ],
)
def test_numbers_may_be_spelled_in_several_ways(load, matrix, expected):
    assert_array_equal(values_of(load(matrix, None)), [expected])


@pytest.mark.parametrize(
    ("matrix", "sheet", "message"),
    [
        (MATRIX.replace("S3", "02"), SHEET, "several samples with the id '02'"),
        (MATRIX, SHEET.replace("S3", "S_3"), "no row for 1 of .* 'S3'.* has 'S_3' instead"),
        (MATRIX, SHEET + "01,control,41,007\n", "rows that disagree for the sample '01'"),
        (MATRIX, "sample,x\n1,a\n2,b\n3,c\n", "No column of .* leading zeros"),
        (MATRIX.replace("7.75", "high"), SHEET, 'value of 007 for S3 is "high"'),
        (transposed(MATRIX.replace("7.75", "high")), SHEET, 'value of 007 for S3 is "high"'),
        (MATRIX + "MAOA,1", SHEET, "'MAOA,1' has fewer cells"),
        (MATRIX + "MAOA,1,2,3,4\n", SHEET, "has more cells"),
        (MATRIX + ",1,2,3\n", SHEET, "Feature 5 .* has values but no id"),
        (MATRIX + "Total,1,2,3\n", SHEET, "a spreadsheet's summary"),
        (MATRIX.encode("utf-16"), SHEET, "not UTF-8"),
        (gzip.compress(MATRIX.encode())[:-6], SHEET, "damaged or cut off"),
        (workbook(MATRIX)[:-40], SHEET, "cannot be read as a workbook"),
        (parquet(MATRIX)[:-9], SHEET, "cannot be read as a Parquet table"),
        ("id\ta\tb\nx\t1,234\t2\n", None, "1,234 could have a decimal mark or a thousands"),
        ("id;a;b\nx;1,5;2,5\ny;1.5;2\n", None, "all with one decimal mark"),
        ("id,a,b\nrs1,AA,AG\nrs2,AA,BB\n", None, 'rs1 for b is "AG"'),
        ("sample,label\na,x\nb,y\n", None, "give it as --samples"),
        ("id,1,2\n1,5,6\n2,7,8\n", "sample,x\n1,a\n2,b\n", "fit both the rows and the columns"),
        ("id,1,2\nx,5,6\n", "row,tube\n1,2\n2,1\n", "both row and tube could be the sample ids"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_nothing_is_lost(workspace, load, matrix, sheet, message):
    load()
    before = stored_files(workspace)
    with pytest.raises(NosomapError, match=message):
        load(matrix, sheet, replace=True)
    assert stored_files(workspace) == before


def test_row_numbers_are_not_taken_for_the_sample_ids(workspace, load):
    dataset = load("id,1,2\nx,5,6\n", '"",sample,label\n1,2,case\n2,1,control\n')
    assert table(workspace, dataset, "samples")["label"].to_list() == ["control", "case"]


def test_what_is_left_out_or_changed_is_said(workspace, load):
    sheet = SHEET.replace("S3,bipolar", "s3,Bipolar") + "S4,control,30,007\n"
    dataset = load(MATRIX + "TP53,,,\n", sheet)
    for note in ("left out: 'S4'", "'Bipolar', 'bipolar'", "1 features have no value", "repeat"):
        assert note in noted(dataset)
    assert workspace.sql("SELECT feature_id FROM matrix")["feature_id"].to_list() == [
        *FEATURES,
        "TP53#2",
    ]
    assert_array_equal(values_of(dataset)[:4], VALUES)


def test_columns_of_annotation_are_not_samples(workspace, load):
    dataset = load("id,Chr,Length,kind,a,b\nx,chr1,90,coding,1,3\ny,2,70,other,5,4\n", None)
    assert_array_equal(values_of(dataset), [[1, 3], [5, 4]])
    assert table(workspace, dataset, "features").row(0) == ("x", "1", "90", "coding")


@pytest.mark.parametrize(
    ("calls", "format"),
    [("AA,AB\ny,bb,NoCall", None), ("0,1\ny,2,NA", None), ("0,1\ny,2,-1", "genotypes")],
)
def test_genotypes_become_allele_counts(load, calls, format):
    dataset = load(f"snp,a,b\nx,{calls}\n", None, format=format)
    assert_array_equal(values_of(dataset), [[0, 1], [2, np.nan]])
    assert dataset.details["genotypes"]


def test_hostile_names_stay_text(workspace, load):
    name = "x'); DROP TABLE t; --"
    dataset = load(f"id,{name},b\n{name},NA,2\ny,3,4\n", f'sample,"a"" b"\n{name},{name}\nb,*\n')
    assert table(workspace, dataset, "samples").rows() == [(name, name), ("b", "*")]
    assert workspace.sql("FROM measurements WHERE value IS NULL").rows() == [(name, name, None)]


def test_other_files_need_replace(load):
    first = load(sheet=None)
    assert load().fingerprint != first.fingerprint
    with pytest.raises(NosomapError, match=r"change or drop its samples.*--replace"):
        load(sheet=SHEET.replace("control", "bipolar"))
    with pytest.raises(NosomapError, match="change or drop its matrix"):
        load(MATRIX.replace("1.5", "9"))
    assert values_of(load(MATRIX.replace("1.5", "9"), replace=True))[0, 0] == 9


@pytest.mark.parametrize(
    ("module", "limit"),
    [(assay, "MAX_SAMPLES"), (assay, "MAX_FEATURES"), (samples, "MAX_SHEET_BYTES")],
)
def test_a_file_past_a_limit_is_refused(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(NosomapError, match="more than the limit"):
        load()
