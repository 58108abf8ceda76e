import polars as pl

from nosomap.storage.frames import read_groups


def test_groups_come_whole_and_in_order_from_several_files(tmp_path):
    rows = pl.DataFrame({"model": list("bbabcac"), "value": range(7)})
    files = [tmp_path / f"{at}.parquet" for at in range(3)]
    for file, part in zip(files, rows.iter_slices(3), strict=True):
        part.write_parquet(file)
    found = [group.rows() for group in read_groups(files, "model")]
    assert found == [group.rows() for group in rows.partition_by("model")]
