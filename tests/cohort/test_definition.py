import re

import polars as pl
import pytest

from nosomap import NosomapError
from nosomap.cohort.settings import CodeRange, Codes, presets
from records import SMALL_JOB, Stay, stored_files, write_mimic


@pytest.mark.parametrize(
    ("version", "entry", "first", "last"),
    [
        (9, "296.4", "2964", "2964"),
        (9, " 296.4x ", "2964", "2964"),
        (9, "295.xx", "295", "295"),
        (9, "042", "042", "042"),
        (9, "296.40 - 296.45", "29640", "29645"),
        (10, "f31.*", "F31", "F31"),
        (10, "F31.x", "F31", "F31"),
        (10, "F20\N{EN DASH}F29", "F20", "F29"),
        (10, "T43.0X", "T430X", "T430X"),
    ],
)
def test_codes_are_read_as_people_type_them(version, entry, first, last):
    assert Codes(**{f"icd{version}": [entry]}).ranges() == [CodeRange(version, first, last)]


@pytest.mark.parametrize(
    ("preset", "exceptions"),
    [
        ("bipolar", set()),
        ("schizophrenia", set()),
        ("depression", {("29699", "F338")}),  # 296.99 is any other episodic mood disorder.
    ],
)
def test_a_preset_means_the_same_in_both_versions(shared, preset, exceptions):
    """By the general equivalence mappings, in both directions."""

    def has(version, code):
        return any(
            entry.icd_version == version and entry.first <= code[: len(entry.first)] <= entry.last
            for entry in presets()[preset]
        )

    files = (shared / "clinical/icd-maps").glob("*.csv.gz")
    maps = [pl.read_csv(file, infer_schema=False).select("icd9cm", "icd10cm") for file in files]
    pairs = set(pl.concat(maps).drop_nulls().rows())
    assert sum(has(9, old) and has(10, new) for old, new in pairs) > 15
    assert {(old, new) for old, new in pairs if has(9, old) != has(10, new)} == exceptions


def test_the_macros_agree_with_the_presets(simulated):
    found = simulated.sql("""
        SELECT in_preset(icd_version, code, 'bipolar') AS preset,
            code_matches(icd_version, code, ['296.4-296.7', '296.8'], ['f31']) AS listed,
            title LIKE 'Bipolar%' AS titled
        FROM codes""")
    assert found["preset"].sum() == 10
    assert found["preset"].to_list() == found["listed"].to_list() == found["titled"].to_list()
    with pytest.raises(NosomapError, match="no preset bipolr"):
        simulated.sql("FROM codes WHERE in_preset(icd_version, code, 'bipolr')")


def by_sql(sql, **cohort):
    return {**SMALL_JOB, "cohort": {**SMALL_JOB["cohort"], "cases": {"sql": sql}, **cohort}}


def hidden(run):
    return set(run.table("code_ranges").select("icd_version", "first_prefix").rows())


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "FROM diagnoses WHERE in_preset(icd_version, code, 'bipolar');",
            {(9, "296"), (10, "F31")},
        ),
        (
            "FROM sim.diagnoses JOIN sim.codes USING (icd_version, code) WHERE title = 'Asthma'",
            {(9, "493"), (10, "J45")},
        ),
        (
            "SELECT subject_id, visit_id FROM diagnoses GROUP BY ALL "
            "HAVING bool_or(code LIKE '%4019') AND bool_or(code = '2724') -- both",
            {(9, "401"), (9, "272")},
        ),
        ("FROM visits WHERE admission_type = 'URGENT' AND age > 80", set()),
    ],
)
def test_codes_that_a_select_depends_on_are_hidden(simulated, sql, expected):
    assert hidden(simulated.cohort(by_sql(sql), quiet=True)) == expected


def test_a_select_gives_the_presets_cases_and_no_model_reads_the_answer(simulated):
    sql = "FROM diagnoses WHERE in_preset(icd_version, code, 'bipolar')"
    selected = simulated.run(by_sql(sql, related="mood_or_psychotic"), "selected", quiet=True)
    preset = simulated.cohort(SMALL_JOB, "preset", quiet=True)
    assert selected.table("cohort").equals(preset.table("cohort"))
    assert not selected.table("features")["code"].str.contains("^(296|F31)").any()


def test_codes_that_cannot_be_traced_must_be_listed(workspace, tmp_path):
    """Either code alone selects the same patients, so disguising one changes nothing."""
    stays = [Stay(1, "2967 311 042"), Stay(2, "486 4019 042")]
    workspace.load(write_mimic(tmp_path / "files", stays), "sim")
    sql = "FROM diagnoses WHERE code IN ('2967', '311')"
    with pytest.raises(NosomapError, match=r"List those codes in cohort\.hide"):
        workspace.cohort(by_sql(sql), quiet=True)
    run = workspace.cohort(by_sql(sql, hide={"icd9": ["2967", "311"]}), quiet=True)
    assert run.table("cohort")["kept_codes"].to_list() == [1, 1]


def test_a_select_can_read_another_run(simulated):
    first = simulated.cohort(SMALL_JOB, "first", quiet=True).table("cohort")
    second = simulated.cohort(by_sql("FROM first.cohort WHERE is_case", hide="bipolar"), quiet=True)
    assert second.table("attrition")["cases"][0] == first["is_case"].sum()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "cohort.cases.sql failed.*syntax error"),
        ("SELECT subject_id FROM visits", "returns no visit_id"),
        ("FROM visits WHERE false", "returns no row"),
        ("FROM visits; FROM visits", "one SELECT"),
        ("COPY visits TO '{outside}'", "one SELECT"),
        ("FROM read_csv('{outside}')", "Permission Error"),
        ("FROM diagnoses WHERE code = '4019' AND random() < 0.5", "other rows each time"),
        ("FROM visits WHERE random() < 0.1", "other rows each time"),
    ],
)
def test_a_bad_select_is_named_and_changes_nothing(simulated, tmp_path, sql, message):
    outside = tmp_path / "outside.csv"
    outside.write_text("subject_id,visit_id\n1,1\n")
    before = stored_files(simulated)
    with pytest.raises(NosomapError, match=message):
        simulated.cohort(by_sql(sql.format(outside=outside)), quiet=True)
    assert stored_files(simulated) == before
    assert outside.read_text() == "subject_id,visit_id\n1,1\n"


def test_a_forgotten_version_and_a_mistyped_code_are_pointed_out(simulated):
    run = simulated.cohort(
        SMALL_JOB, overrides={"cohort.cases": {"icd9": ["296.8", "269.4"]}}, quiet=True
    )
    notes = " ".join(run.schema.details["notes"])
    assert "no icd10 list" in notes
    assert "match no diagnosis: 2694" in notes


@pytest.mark.parametrize(
    "select",
    [
        "SELECT subject_id::TINYINT AS subject_id, visit_id FROM visits",
        "SELECT error('id ' || subject_id) AS subject_id, visit_id FROM visits",
        "SELECT subject_id, visit_id FROM visits WHERE subject_id = 10000001 AND nothing",
    ],
)
def test_a_failed_select_quotes_no_patient(simulated, select):
    with pytest.raises(NosomapError, match=r"cohort\.cases\.sql failed") as raised:
        simulated.cohort(SMALL_JOB, overrides={"cohort.cases": {"sql": select}}, quiet=True)
    assert not re.search(r"\d{7}", str(raised.value))
