import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nosomap import NosomapError
from nosomap.studies.diagnosis.job import DiagnosisJob
from nosomap.studies.job_file import _keys, parse_override, read_job
from nosomap.studies.ready_jobs import ready_jobs
from records import SMALL_JOB, SMALL_TOML

MINIMAL = {"study": "diagnosis", "data": "mimic", "cohort": {"cases": "bipolar"}}


def test_the_commented_job_shows_the_true_defaults():
    assert read_job(tomllib.loads(ready_jobs()["diagnosis"])) == read_job(MINIMAL)


@pytest.mark.parametrize("name", ready_jobs())
def test_every_ready_job_is_valid_and_each_of_diagnosis_draws_a_cohort(name, simulated):
    if read_job(tomllib.loads(ready_jobs()[name])).study != "diagnosis":
        return
    overrides = {"data": "sim", "cohort.match": ["age"], "as_published.match": ["sex"]}
    run = simulated.cohort(tomllib.loads(ready_jobs()[name]), overrides=overrides, quiet=True)
    assert run.table("cohort").height > 100


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "cohort.min_ages=3",
            "'cohort.min_ages' is no key of a job. Did you mean 'cohort.min_age'",
        ),
        ("repeats=3", "Did you mean 'evaluation.repeats'"),
        ("evaluaton.repeats=3", "Did you mean 'evaluation'"),
        ("study=diagnoses", "Did you mean 'diagnosis'"),
        ("cohort.cases=bipolr", "Did you mean 'bipolar'"),
        ("cohort.cases=['296']", "Give a preset's name, or a table"),
        (
            "cohort.cases={icd9=[296]}",
            "cohort.cases.icd9 has 296, and takes text. Put it in quotes",
        ),
        ("cohort.cases={icd9=['38.9']}", "lost its leading zeros"),
        ("cohort.cases={icd9=['296.40-45']}", "Write both ends in full"),
        ("cohort.cases={icd9=['295, 296']}", "one per list item"),
        ("cohort.cases={icd10=['296']}", "no ICD-10 prefix"),
        ("cohort.cases={icd9=['F31']}", "no ICD-9 prefix"),
        ("cohort.cases={icd9=['']}", "no ICD-9 prefix"),
        ("cohort.cases={}", "Give either codes"),
        ("cohort.max_age=10", "below min_age"),
        ("cohort.window=before", "'through_index', 'before_index' or 'all'"),
        ("evaluation.repeats=0", "greater than or equal to 1"),
        ("evaluation.repeats=true", "valid integer"),
        ("evaluation.models=svm", "'boosted', 'logistic'"),
        ("evaluation=3", r"should be a table: \[evaluation\]"),
        ("cohort={}", "cohort.cases is missing"),
        ("seed", "needs the form key=value"),
    ],
)
def test_a_mistake_is_named_with_its_fix(override, message):
    with pytest.raises(NosomapError, match=message):
        read_job(MINIMAL, dict([parse_override(override)]))


def test_a_file_saved_on_windows_is_the_same_job(tmp_path):
    (tmp_path / "job.toml").write_bytes(SMALL_TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_job(tmp_path / "job.toml") == read_job(SMALL_JOB)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"study = diagnosis", "not valid TOML.*line 1"),
        (b"\xff\xfes", "Save it as UTF-8"),
        (b"#" * 2**21, "is over"),
    ],
    ids=["syntax", "encoding", "size"],
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    (tmp_path / "job.toml").write_bytes(content)
    with pytest.raises(NosomapError, match=message):
        read_job(tmp_path / "job.toml")


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(list(_keys(DiagnosisJob))), VALUES)
def test_any_value_gives_a_job_or_a_plain_error(key, value):
    try:
        outcome = read_job(MINIMAL, {key: value}).study
    except NosomapError as error:
        outcome = str(error)
    assert outcome == "diagnosis" or outcome.startswith("The job")
