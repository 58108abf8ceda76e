"""Whatever an extract, a mapping or a job holds, it gives a result or a plain error."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nosomap import NosomapError
from nosomap.sources.extract_columns import MEANINGS, ROLES
from nosomap.studies.job_file import STUDIES, parse_override, read_job
from nosomap.studies.ready_jobs import ready_jobs
from omics_files import saved

SECRET = "Q7700123"
TABLE = [
    ["patient", "visit", "admitted", "dob", "birth_year", "sex", "age", "age_unit", "seq", "dx"],
    [SECRET, "1", "2019-03-25", "1974-01-20", "1974", "F", "45", "y", "1", "038.9"],
    [SECRET, "2", "2020-01-02", "1974-01-20", "1974", "F", "46", "y", "1", "F319"],
    ["8", "3", "2018-11-30", "1947-05-05", "1947", "M", "71", "y", "2", "V103 4019"],
]
ODD = (
    *("", " ", '"', "'", "\n", "\r", "\0", ",", ";", "{}", "\\", "NA", "-1", "1e999", "9" * 25),
    *("infinity", "0000-00-00", "9999-12-31", "01/02/2020", "24:00", "32767", "E8809", "ICD-10"),
    *("dx2", "icd_version", "description", "discharged", "dx#"),
)
texts = st.sampled_from(ODD) | st.text(max_size=8)
values = st.recursive(
    texts | st.sampled_from(TABLE[0]) | st.integers() | st.booleans() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from((*MEANINGS, "preset", "icd9", "sql")), inner, max_size=2)
    ),
    max_leaves=4,
)
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


@st.composite
def damaged(draw, content):
    start = draw(st.integers(0, len(content)))
    inserted = draw(st.binary(max_size=3) | texts.map(str.encode))
    return content[:start] + inserted + content[start + draw(st.integers(0, 12)) :]


def check_extract(workspace, folder, content, mapping=None):
    path, columns = saved(folder / "extract", content), mapping and saved(folder / "map", mapping)
    try:
        dataset = workspace.load(path, "x", columns=columns, format="extract", replace=True)
    except NosomapError as error:
        assert SECRET not in str(error)  # noqa: PT017
        return
    assert SECRET not in "".join(dataset.details["notes"])
    assert not any(re.match(r"\d", note) for note in dataset.details["notes"])
    assert dataset.details["rows"]["diagnoses"]
    strays = "FROM diagnoses ANTI JOIN visits USING (subject_id, visit_id)"
    assert workspace.sql(strays).is_empty()


def csv(rows):
    return "".join(",".join(row) + "\n" for row in rows).encode()


@settings(with_fixtures, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), texts), min_size=1, max_size=3))
def test_any_cells_of_an_extract(workspace, tmp_path, changes):
    rows = [list(row) for row in TABLE]
    for row, column, cell in changes:
        rows[row][column] = cell
    check_extract(workspace, tmp_path, csv(rows))


@settings(with_fixtures, max_examples=30)
@given(damaged(csv(TABLE)))
def test_any_damage_to_an_extract(workspace, tmp_path, content):
    check_extract(workspace, tmp_path, content)


@settings(with_fixtures, max_examples=40)
@given(st.dictionaries(st.sampled_from((*ROLES, "dates", "values")), values, max_size=2))
def test_any_mapping(workspace, tmp_path, mapping):
    lines = "".join(f"{key} = {toml(value)}\n" for key, value in mapping.items())
    check_extract(workspace, tmp_path, csv(TABLE), lines)


def keys_of(tables, prefix=""):
    for key, value in tables.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from keys_of(value, f"{prefix}{key}.")


@pytest.mark.parametrize("study", STUDIES)
@with_fixtures
@given(data=st.data())
def test_any_job(tmp_path, study, data):
    ready = ready_jobs()[study].encode()
    keys = list(keys_of(read_job(saved(tmp_path / "job.toml", ready)).model_dump()))
    changes = data.draw(st.dictionaries(st.sampled_from(keys) | texts, values, max_size=2))
    with suppress(NosomapError):
        typed = dict(parse_override(f"{key}={toml(value)}") for key, value in changes.items())
        read_job(tmp_path / "job.toml", typed)
    with suppress(NosomapError):
        read_job(saved(tmp_path / "job.toml", data.draw(damaged(ready))))
