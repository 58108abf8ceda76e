import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nosomap import NosomapError
from nosomap.sources import table_pieces
from nosomap.sources.text_tables import TextTable
from omics_files import saved, table, values_of


@pytest.fixture(params=[1, 30, 1 << 20], ids="pieces of {} bytes".format)
def any_pieces(request, monkeypatch):
    monkeypatch.setattr(table_pieces, "_PIECE", request.param)
    monkeypatch.setattr(table_pieces, "_PIECE_PER_COLUMN", 0)


pytestmark = pytest.mark.usefixtures("any_pieces")


def read(folder, text, **layout):
    rows = TextTable("t", saved(folder / "rows", text), ("a", "b", "c"), **layout)
    pieces = table_pieces.pieces_of(rows)
    cells = pl.concat(table_pieces.text_cells(rows, piece, range(3)) for piece in pieces)
    return [list(map(str.strip, row)) for row in cells.rows()]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.just("id"), *[st.text('x\n,"é', max_size=4)] * 2), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_pieces_give_the_rows_that_were_written(tmp_path, rows, quoting):
    csv.writer(text := io.StringIO(), lineterminator="\n", quoting=quoting).writerows(rows)
    expected = [list(map(str.strip, row)) for row in rows]
    assert read(tmp_path, text.getvalue(), delimiter=",") == expected


def test_spaces_around_quotes_and_a_quote_within_a_cell_are_plain(tmp_path):
    found = read(tmp_path, 'x, "a,b" ,1\ny,5" end,2\nz,,3\n', delimiter=",")
    assert found == [["x", "a,b", "1"], ["y", '5" end', "2"], ["z", "", "3"]]


@pytest.mark.parametrize("text", ['x,1,"a\ny,2,b\n', 'x,"a,1\ny,"b,2\n', 'x,1,b\ny,2,"a'])
def test_an_unclosed_quote_swallows_no_row(tmp_path, text):
    with pytest.raises(NosomapError, match="unclosed quote"):
        read(tmp_path, text, delimiter=",")


def test_a_ragged_row_may_be_short_but_not_long(tmp_path):
    assert read(tmp_path, 'x\t"a\t1\ny\n', ragged=True) == [["x", '"a', "1"], ["y", "", ""]]
    with pytest.raises(NosomapError, match="has more cells"):
        read(tmp_path, "x\ta\t1\t2\n", ragged=True)


def test_odd_cells_lose_and_repeat_no_row(workspace, tmp_path):
    rows = [f"{at}.5,{at}" for at in range(20)]
    rows[7], rows[15] = "\u22127.5, 7 ", "15.5, nULL "
    text = "\n".join(["a,b", "first,second", *rows])
    dataset = workspace.load(saved(tmp_path / "m", text), "m")
    expected = np.arange(20.0)[:, None] + [0.5, 0]
    expected[7, 0], expected[15, 1] = -7.5, np.nan
    assert_array_equal(values_of(dataset), expected)
    ids = table(workspace, dataset, "features")["feature_id"]
    assert ids.to_list() == [str(number) for number in range(1, 21)]
