import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nosomap.storage import matrix
from omics_files import FAMILY, FEATURES, MATRIX, SAMPLES, VALUES, saved, values_of


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 9)


@pytest.mark.parametrize("cuts", [[], [1, 2, 2, 7], [3, 6], list(range(1, 8))])
def test_block_edges_depend_only_on_the_shape(tmp_path, cuts):
    values = np.arange(24.0).reshape(8, 3)
    ids = np.split(np.array(list("abcdefgh")), cuts)
    chunks = zip(
        (pl.Series(part, dtype=pl.String) for part in ids), np.split(values, cuts), strict=True
    )
    blocks = matrix.write_blocks(chunks, 3, tmp_path / "matrix")
    assert [(block.start, block.size) for block in blocks] == [(0, 3), (3, 3), (6, 2)]
    assert_array_equal(np.vstack([block.read([2, 0]) for block in blocks]), values[:, [2, 0]])


def test_measurements_are_the_blocks_in_long_form(workspace, tmp_path):
    assert workspace.load(saved(tmp_path / "m", MATRIX), "a").details["block_sizes"] == [3, 1]
    workspace.load(saved(tmp_path / "f", FAMILY), "b")
    found = {row[:2]: row[2] for row in workspace.sql("FROM a.measurements").rows()}
    assert found == {
        (feature, sample): None if np.isnan(value) else value
        for feature, row in zip(FEATURES, VALUES, strict=True)
        for sample, value in zip(SAMPLES, row, strict=True)
    }


def test_samples_of_other_lengths_span_blocks(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 2)
    dataset = workspace.load(saved(tmp_path / "f", FAMILY), "b")
    assert_array_equal(values_of(dataset), [[1.5, np.nan], [3, 4], [np.nan, 9]])
