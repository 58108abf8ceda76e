from datetime import datetime

import polars as pl
import pytest

from nosomap import NosomapError
from omics_files import noted
from sources.clinical_forms import records

EVENTS = [
    (1, None, "Gender/F"),
    (1, datetime(1970, 6, 1), "MEDS_BIRTH"),
    (1, datetime(2014, 3, 1, 22), "HOSPITAL_ADMISSION//URGENT"),
    (1, datetime(2014, 3, 9, 10), "HOSPITAL_DISCHARGE//HOME"),
    (1, datetime(2014, 3, 9, 10), "DIAGNOSIS//ICD//9//0389"),
    (1, datetime(2014, 3, 9, 20), "HOSPITAL_ADMISSION//URGENT"),
    (1, datetime(2014, 3, 12, 9), "HOSPITAL_DISCHARGE//HOME"),
    (1, datetime(2014, 3, 12, 9), "ICD9CM/296.80"),
    (1, datetime(2014, 3, 12, 9), "ICD9Proc/38.93"),
    (2, None, "GENDER//M"),
    (2, datetime(1980, 1, 1), "MEDS_BIRTH"),
    (2, datetime(2018, 5, 1, 9), "ICD10CM/F31.9"),
    (2, datetime(2018, 5, 1, 11), "DIAGNOSIS//E88.09"),
    (2, datetime(2018, 5, 1, 11), "ICD10PCS/B2111ZZ"),
    (2, datetime(2018, 5, 1, 11), "DIAGNOSIS//SNOMED//13746004"),
    (2, None, "ICD10CM/I10"),
]


@pytest.fixture
def folder(tmp_path):
    events = pl.DataFrame(EVENTS, ["subject_id", "time", "code"], orient="row")
    for (subject,), shard in events.with_columns(numeric_value=0.0).group_by("subject_id"):
        shard.write_parquet(tmp_path / f"meds/data/part={subject}/0.parquet", mkdir=True)
    codes = pl.DataFrame({"code": ["ICD10CM/F31.9"], "description": ["Bipolar disorder"]})
    codes.write_parquet(tmp_path / "meds/metadata/codes.parquet", mkdir=True)
    return tmp_path / "meds"


def test_events_with_no_stay_id_find_their_stays_by_time(workspace, folder):
    dataset = workspace.load(folder, "meds")
    assert records(workspace, "meds") == [
        ("1", "F", "2014-03-01", 43, 9, "0389"),
        ("1", "F", "2014-03-09", 43, 9, "29680"),
        ("2", "M", "2018-05-01", 38, 10, "E8809"),
        ("2", "M", "2018-05-01", 38, 10, "F319"),
    ]
    assert dataset.details["rows"]["visits"] == 3
    assert workspace.sql("SELECT max(title) FROM codes").item() == "Bipolar disorder"
    for note in ("events are of other", "entries are not ICD", "diagnoses belong to no"):
        assert f"<11 {note}" in noted(dataset)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda events: events.drop("time"), "has no column time"),
        (lambda events: events.with_columns(time=pl.lit("soon")), "cannot be read"),
        (lambda events: events.with_columns(code=pl.lit("LAB//1")), "has no rows"),
        (lambda events: events.filter(~pl.col("code").str.contains("ICD|DIAG")), "no ICD-9 or"),
    ],
)
def test_other_events_are_refused(workspace, folder, change, message):
    for shard in folder.glob("data/*/*.parquet"):
        change(pl.read_parquet(shard)).write_parquet(shard)
    with pytest.raises(NosomapError, match=message):
        workspace.load(folder, "meds")


def test_a_cut_shard_and_a_lone_one_are_refused(workspace, folder):
    shard = folder / "data/part=1/0.parquet"
    with pytest.raises(NosomapError, match="one shard of MEDS"):
        workspace.load(shard, "meds")
    shard.write_bytes(shard.read_bytes()[:-20])
    with pytest.raises(NosomapError, match=r"0\.parquet cannot be read"):
        workspace.load(folder, "meds")
