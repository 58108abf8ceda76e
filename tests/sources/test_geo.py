import gzip
import io
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nosomap import NosomapError, Workspace
from omics_files import (
    FAMILY,
    GDS,
    MATRIX,
    PLATFORM,
    SERIES_MATRIX,
    SHEET,
    noted,
    saved,
    table,
    values_of,
)
from records import stored_files


@pytest.mark.parametrize(
    ("file", "features", "samples", "missing"),
    [
        ("GSE42872_series_matrix.txt.gz", 33297, 6, 0),
        ("GSE51280_series_matrix.txt.gz", 123, 24, 29),
        ("GSE99709_series_matrix.txt.gz", 0, 12, 0),
        ("GSE25302.soft", 39429, 3, 57633),
        ("geo_dnam_test_file", 37, 5, 0),
        ("GDS507.soft.gz", 22645, 17, 0),
        ("GDS100.soft.txt.gz", 5764, 8, 1106),
        ("GSE5091_family.soft.gz", 10, 12, 67),
        ("GSE44625.soft.gz", 50, 16, 304),
        ("GSE164073_family.soft.gz", 0, 18, 0),
        ("GPL96.txt.gz", 22283, 0, 0),
        ("GPL97.annot.gz", 22645, 0, 0),
        ("GPL10558_probe_symbol.txt.gz", 31133, 0, 0),
    ],
)
def test_real_files_have_their_shapes(workspace, shared, file, features, samples, missing):
    workspace.load(shared / "geo" / file, "geo")
    counts = workspace.sql(
        "SELECT (SELECT count(DISTINCT feature_id) FROM features) AS f, "
        "(SELECT count(*) FROM samples) AS s, count(*), count(*) - count(value) FROM measurements"
    )
    assert counts.row(0) == (features, samples, features * samples, missing)


def test_a_real_series_matrix_has_the_values_that_polars_reads(workspace, shared):
    path = shared / "geo/GSE42872_series_matrix.txt.gz"
    text = gzip.decompress(path.read_bytes()).partition(b"table_begin\n")[2]
    expected = pl.read_csv(io.BytesIO(text), separator="\t", comment_prefix="!")
    dataset = workspace.load(path, "geo")
    assert_array_equal(values_of(dataset), expected.drop("ID_REF").to_numpy().astype(np.float32))
    ids = table(workspace, dataset, "features")["feature_id"]
    assert ids.to_list() == expected["ID_REF"].cast(pl.String).to_list()


def test_a_series_is_the_same_in_both_formats(workspace, shared):
    matrix = workspace.load(shared / "geo/GSE51280_series_matrix.txt.gz", "a")
    family = workspace.load(shared / "geo/GSE51280_family.soft.gz", "b")
    assert table(workspace, matrix, "samples").equals(table(workspace, family, "samples"))
    assert workspace.sql("FROM a.measurements EXCEPT FROM b.measurements").is_empty()


def test_each_platform_of_a_family_becomes_a_dataset(workspace, shared):
    path = shared / "geo/GSE781_family.soft.gz"
    first = workspace.load(path, "kidney")
    second = workspace.store.get("kidney_gpl97", "dataset")
    assert (values_of(first).shape, values_of(second).shape) == ((22283, 17), (22645, 17))
    assert "'kidney_gpl97' has the 17 samples on GPL97" in noted(first)

    alone = workspace.load(path, "alone", platform="GPL97")
    assert "17 samples on GPL96 were not loaded" in noted(alone)
    workspace.load(shared / "geo/GDS507.soft.gz", "curated")
    assert workspace.sql("FROM alone.measurements EXCEPT FROM curated.measurements").is_empty()


def test_counts_take_their_samples_from_a_series_with_no_table(workspace, shared):
    family = shared / "geo/GSE164073_family.soft.gz"
    assert "GSE164073_Eye_count_matrix.csv.gz" in noted(workspace.load(family, "bare"))
    counts = shared / "geo/GSE164073_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    dataset = workspace.load(counts, "counts", samples=family)
    assert values_of(dataset).shape == (39376, 18)
    assert table(workspace, dataset, "samples").equals(workspace.sql("FROM bare.samples"))
    features = table(workspace, dataset, "features")
    assert features["gene_id"].to_list() == features["feature_id"].to_list()


def test_the_truncated_download_is_refused(workspace, shared):
    with pytest.raises(NosomapError, match="damaged or cut off"):
        workspace.load(shared / "geo/GPL10558.TRUNCATED.annot.gz", "cut")
    assert not stored_files(workspace)


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_characteristics_are_parsed_by_key(workspace, tmp_path, form):
    dataset = workspace.load(saved(tmp_path / "any_name", form(SERIES_MATRIX)), "geo")
    samples = table(workspace, dataset, "samples")
    assert samples.columns == ["sample_id", "disease_state", "age", "drawn_at", "title"]
    assert samples.rows() == [
        ("GSM1", "bipolar", 41, None, "one"),
        ("GSM2", "control", 30, "09:30", "two"),
    ]
    assert_array_equal(values_of(dataset), [[1.5, np.nan], [3, 4]])


def test_a_family_is_aligned_by_id_and_annotated(workspace, tmp_path):
    dataset = workspace.load(saved(tmp_path / "family", FAMILY), "geo")
    assert_array_equal(values_of(dataset), [[1.5, np.nan], [3, 4], [np.nan, 9]])
    assert table(workspace, dataset, "samples").rows() == [("GSM1", "F", 41), ("GSM2", None, 30)]
    features = table(workspace, dataset, "features")
    assert features.columns == ["feature_id", "gene_symbol", "gene_id", "chromosome", "position"]
    assert features.rows() == [
        ("001", None, None, "7", 1200),
        ("b", "A /// B", "1 /// 2", "MT", 73),
        ("c", '5" end', None, None, None),
    ]


def test_subsets_become_characteristics(workspace, tmp_path):
    dataset = workspace.load(saved(tmp_path / "gds", GDS), "geo")
    samples = table(workspace, dataset, "samples")
    assert samples["disease_state"].to_list() == [None, "bipolar"]
    assert samples["source_name"].to_list() == ["blood", None]


@pytest.mark.parametrize(
    "annotation",
    [
        "probe,symbol\nb,A\nb,B\n",
        "GPL1\tb\tA\nGPL1\tb\tB\n",
        "ID\tUCSC_RefGene_Name\nb\tA;A;B\n",
        "ID\tgene_assignment\nb\tN1 // A // t // 1p // 1 /// N2 // B // t // 1p // 2\n",
    ],
)
def test_every_spelling_of_several_genes_gives_one_list(workspace, tmp_path, annotation):
    series, platform = saved(tmp_path / "s", SERIES_MATRIX), saved(tmp_path / "p", annotation)
    dataset = workspace.load(series, "geo", platform=platform)
    assert table(workspace, dataset, "features")["gene_symbol"].to_list() == [None, "A /// B"]
    assert "1 of 2 features are not in" in noted(dataset)


@pytest.mark.parametrize("annotation", [PLATFORM, "probe,symbol\nb,A\nb,B\n"])
@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_a_platform_may_have_any_line_ends(workspace, tmp_path, annotation, ending):
    platform = saved(tmp_path / "p", annotation.replace("\n", ending))
    dataset = workspace.load(saved(tmp_path / "s", SERIES_MATRIX), "geo", platform=platform)
    assert table(workspace, dataset, "features")["gene_symbol"].to_list() == [None, "A /// B"]


@pytest.mark.parametrize("position", ["7668402", "7668402.0", "7.668.402", "7668402-7668451"])
def test_places_may_be_spelled_in_several_ways(workspace, tmp_path, position):
    platform = saved(
        tmp_path / "p", f"id;entrez;chr;pos;\nb;7157.0;17.0;{position};\n001;NA;0;?;\n"
    )
    dataset = workspace.load(saved(tmp_path / "s", SERIES_MATRIX), "geo", platform=platform)
    assert table(workspace, dataset, "features").rows() == [
        ("001", None, None, None),
        ("b", "7157", "17", 7668402),
    ]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (PLATFORM.replace("GPL1", "GPL2"), "is on GPL1, but .* is for GPL2"),
        ("probe,symbol\nx,A\n", "has none of the matrix's features"),
        (SERIES_MATRIX, "has no platform table"),
    ],
)
def test_a_wrong_platform_is_refused(workspace, tmp_path, annotation, message):
    series, platform = saved(tmp_path / "s", SERIES_MATRIX), saved(tmp_path / "p", annotation)
    with pytest.raises(NosomapError, match=message):
        workspace.load(series, "geo", platform=platform)


@pytest.mark.parametrize("text", [SERIES_MATRIX, FAMILY, GDS, PLATFORM], ids=lambda t: t[1:7])
def test_a_file_cut_at_any_line_never_loads_as_if_whole(workspace, tmp_path, text):
    lines = text.splitlines(keepends=True)
    for end in range(len(lines)):
        with suppress(NosomapError):
            dataset = workspace.load(saved(tmp_path / "cut", "".join(lines[:end])), f"cut{end}")
            assert "have no table" in noted(dataset), lines[end]


@st.composite
def damaged(draw, texts):
    text = draw(st.sampled_from(texts))
    marks = ["\t", "\n", '"', "'", "!", "^", "#", "=", ":", ",", ";", " ", "\0", "\r", "é", "-"]
    words = ["", "1e999", "AA", "GSM1", "feature_id", "sample_id", "^.*$", "*", "9" * 30]
    for _ in range(draw(st.integers(1, 4))):
        at, cut = draw(st.integers(0, len(text))), draw(st.sampled_from([0, 0, 1, 3, 10, 40]))
        put = draw(st.sampled_from([*marks, *words, *text.splitlines(keepends=True)]))
        text = text[:at] + put + text[at + cut :]
    return text


def loads_or_says_why(main, **others):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workspace = Workspace(folder / "workspace")
        files = {option: saved(folder / option, text) for option, text in others.items()}
        try:
            rows = workspace.load(saved(folder / "main", main), "d", **files).details["rows"]
        except NosomapError:
            assert not stored_files(workspace)
        else:
            cells = workspace.sql("SELECT count(*) FROM d.measurements").item()
            assert cells == rows["matrix"] * rows["samples"]


@settings(max_examples=80)
@given(damaged([SERIES_MATRIX, FAMILY, GDS, PLATFORM]))
def test_any_geo_file_gives_a_dataset_or_a_plain_error(text):
    loads_or_says_why(text)


@settings(max_examples=40)
@given(damaged([MATRIX]) | st.just(MATRIX) | st.binary(), damaged([SHEET]) | st.just(SHEET))
def test_any_matrix_and_sheet_give_a_dataset_or_a_plain_error(matrix, sheet):
    loads_or_says_why(matrix, samples=sheet)
