"""The cohort's SQL against plain Python, on records with every awkward order of stays."""

import random
from collections import Counter, defaultdict
from statistics import mean, variance

import pytest

from nosomap import NosomapError, Workspace
from nosomap.sources import clinical_tables
from records import Stay, write_mimic

ORDINARY = ["0389", "042", "4019", "25000", "V103", "4280", "5849", "486", "2724", "3051"]
HIDDEN = {"2967", "311"}


@pytest.fixture(scope="module")
def stays():
    rng, made = random.Random(0), []
    for patient in range(1, 1_501):
        age, sex = rng.choice([16, 30, 31, 33]), rng.choice("FM")
        for _ in range(rng.choice([1, 2, 2, 3])):
            codes = rng.sample(ORDINARY, rng.randint(0, 3))
            codes += [code for code in sorted(HIDDEN) if rng.random() < 0.08]
            start = rng.randint(3, 12)
            end = start + rng.choice([-1, 0, 1, 2, 6])
            made.append(Stay(patient, " ".join(codes), start, end, age, sex))
    rng.shuffle(made)
    return made


@pytest.fixture(scope="module")
def messy(tmp_path_factory, stays):
    workspace = Workspace(tmp_path_factory.mktemp("messy"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clinical_tables, "PATIENTS_PER_BUCKET", 400)
        workspace.load(write_mimic(tmp_path_factory.mktemp("files"), stays), "m")
    return workspace


def job(**cohort):
    evaluation = {"repeats": 1, "models": ["count"]}
    return {
        "study": "diagnosis",
        "data": "m",
        "cohort": {"cases": "bipolar", **cohort},
        "evaluation": evaluation,
    }


def timelines(stays):
    """Each patient's (visit_id, stay), in the order in which their diagnoses became known."""
    found = defaultdict(list)
    for visit, stay in sorted(
        enumerate(stays, 100), key=lambda v: (max(v[1][2:4]), v[1].start, v[0])
    ):
        found[stay.patient].append((visit, stay))
    return found


def history(timeline, visit, window):
    """The stays in the window, and their codes."""
    at = [number for number, _ in timeline].index(visit)
    seen = [stay for _, stay in (timeline if window == "all" else timeline[: at + 1])]
    if window == "before_index":
        seen = [stay for stay in seen[:-1] if max(stay.start, stay.end) <= seen[-1].start]
    return seen, {code for stay in seen for code in stay.codes.split()}


@pytest.mark.parametrize("window", ["through_index", "before_index", "all"])
@pytest.mark.parametrize("ratio", [1, 2])
def test_members_and_their_features_follow_the_rules(messy, stays, window, ratio):
    settings = {"window": window, "controls_per_case": ratio, "match": ["sex", "age", "code_count"]}
    run = messy.run(job(**settings), quiet=True, overrides={"evaluation.test_fraction": 0.25})
    cohort, lines = run.table("cohort"), timelines(stays)
    features = dict(run.table("features").group_by("subject_id").agg("code").rows())
    assert cohort["subject_id"].is_unique().all()
    assert set(features) == set(cohort["subject_id"])
    for _, members in cohort.group_by("matched_set"):
        assert sorted(members["is_case"]) == [False] * ratio + [True]
        strata, visible, kept = set(), [], set()
        for patient, visit, is_case in members.select("subject_id", "visit_id", "is_case").rows():
            line = lines[patient]
            coded_at = [number for number, stay in line if "2967" in stay.codes]
            assert coded_at[:1] == ([visit] if is_case else [])
            assert is_case or not any("311" in stay.codes for _, stay in line)
            _, codes = history(line, visit, window)
            assert set(features[patient]) <= codes - HIDDEN
            strata.add((line[0][1].sex, line[0][1].age, len(codes)))
            visible.append(len(codes - HIDDEN))
            kept.add(len(features[patient]))
        assert len(strata) == 1
        assert strata.pop()[1] >= 18
        assert kept == {min(visible)}


def test_attrition_gives_each_patient_one_reason(messy, stays):
    run = messy.cohort(job(window="before_index", max_cases=20, sex="F"), "flow", quiet=True)
    reasons = dict(run.table("exclusions").select("subject_id", "reason").rows())
    members = set(run.table("cohort")["subject_id"])
    assert sorted([*reasons, *members]) == list(range(1, 1_501))
    for patient, line in timelines(stays).items():
        coded_at = [visit for visit, stay in line if "2967" in stay.codes]
        windows = [history(line, visit, "before_index") for visit in coded_at[:1] or dict(line)]
        rules = {
            "Younger than 18": line[0][1].age < 18,
            "Sex other than F": line[0][1].sex != "F",
            "Has a related": not coded_at and any("311" in stay.codes for _, stay in line),
            "No earlier stay": not any(seen for seen, _ in windows),
            "No diagnosis left": not any(codes - HIDDEN for _, codes in windows),
        }
        expected = next((rule for rule, fails in rules.items() if fails), ("Beyond", "Not matched"))
        assert reasons.get(patient, "Not matched").startswith(expected)
    attrition = run.table("attrition")
    removed = attrition["cases_removed"] + attrition["controls_removed"]
    assert dict(zip(attrition["reason"], removed, strict=True)) == {
        **dict.fromkeys(attrition["reason"], 0),
        **Counter(reasons.values()),
    }
    assert attrition["cases"][-2] == 20
    assert attrition["cases"][-1] + attrition["controls"][-1] == len(members)


def test_no_case_stays_unmatched_while_a_control_is_free(messy, stays):
    run = messy.cohort(
        job(match=["sex", "age", "code_count"], window="before_index"), "c", quiet=True
    )
    lines, strata = timelines(stays), {True: set(), False: set()}
    left = run.table("exclusions").filter(reason="Not matched")
    for patient, is_case in left.select("subject_id", "is_case").rows():
        line = lines[patient]
        visits = [visit for visit, stay in line if "2967" in stay.codes][:1] or dict(line)
        for visit in visits:
            if codes := history(line, visit, "before_index")[1]:
                strata[is_case].add((line[0][1].sex, line[0][1].age, len(codes)))
    assert strata[True]
    assert not strata[True] & strata[False]


def test_table_1_has_standardised_differences(messy, stays):
    run = messy.cohort(job(match=[]), "unmatched", quiet=True)
    arms = {True: [], False: []}
    for visit, is_case in run.table("cohort").select("visit_id", "is_case").rows():
        arms[is_case].append(stays[visit - 100])
    balance = run.table("balance").filter(sample="matched")
    cases, controls = ([stay.age for stay in arms[arm]] for arm in (True, False))
    expected = (mean(cases) - mean(controls)) / ((variance(cases) + variance(controls)) / 2) ** 0.5
    assert balance.filter(characteristic="Age")["smd"].item() == pytest.approx(expected)
    p, q = (mean(stay.sex == "F" for stay in arms[arm]) for arm in (True, False))
    expected = (p - q) / ((p * (1 - p) + q * (1 - q)) / 2) ** 0.5
    assert balance.filter(level="F")["smd"].item() == pytest.approx(expected)


def test_buckets_and_row_order_change_nothing_and_the_seed_does(messy, stays, workspace, tmp_path):
    folder = write_mimic(tmp_path / "files", stays)
    for file in folder.iterdir():
        header, *rows = file.read_text().splitlines()
        file.write_text("\n".join([header, *reversed(rows)]))
    workspace.load(folder, "m")
    one, four = (where.run(job(), "same", quiet=True) for where in (workspace, messy))
    for table in ("cohort", "attrition", "balance", "predictions"):
        assert one.table(table).equals(four.table(table))
    assert sorted(one.table("features").rows()) == sorted(four.table("features").rows())
    other = workspace.cohort(job(), "other", overrides={"seed": 1}, quiet=True)
    assert not other.table("cohort").equals(one.table("cohort"))


def members(workspace, tmp_path, stays, **cohort):
    workspace.load(write_mimic(tmp_path / "files", stays), "m")
    found = workspace.cohort(job(**cohort), quiet=True).table("cohort")
    return sorted(sorted(group["subject_id"]) for _, group in found.group_by("matched_set"))


def test_a_caliper_takes_the_nearest_age_within_it(workspace, tmp_path):
    stays = [
        *(Stay(1, "2967 042", age=40), Stay(2, "486 042", age=42), Stay(3, "486 042", age=39)),
        *(Stay(4, "2967 042", age=60), Stay(5, "486 042", age=63)),
    ]
    assert members(workspace, tmp_path, stays, age_caliper=2) == [[1, 3]]


def test_a_code_means_something_only_with_its_version(workspace, tmp_path):
    stays = [Stay(1, "V103 042"), Stay(2, "V103 I10", version=10), Stay(3, "486 042", sex="M")]
    cases = {"icd9": ["V10.3"], "icd10": []}
    assert members(workspace, tmp_path, stays, cases=cases, match=["sex"]) == [[1, 2]]


def test_a_control_group_is_drawn_from_its_codes_alone(workspace, tmp_path):
    stays = [
        *(Stay(1, "2967 311 042"), Stay(2, "311 486 042"), Stay(3, "486 042 4019")),
        *(Stay(4, "2967 486 042"), Stay(5, "311 29590 042")),
    ]
    found = members(workspace, tmp_path, stays, controls="depression")
    assert found in ([[1, 2]], [[2, 4]])


def test_include_and_exclude_apply_to_both_arms(workspace, tmp_path):
    stays = [
        *(Stay(1, "2967 25000 042"), Stay(2, "25000 486 042"), Stay(3, "2967 486 042")),
        *(Stay(4, "4019 486 042"), Stay(5, "2967 25000 042"), Stay(6, "25000 486 042")),
    ]
    rules = {"include": {"icd9": "250"}, "exclude": {"sql": "SELECT unnest([5, 6]) AS subject_id"}}
    assert members(workspace, tmp_path, stays, **rules) == [[1, 2]]


def test_the_papers_rule_matches_on_the_shifted_month(workspace, tmp_path):
    folder = write_mimic(
        tmp_path / "files", [Stay(1, "2967 042"), Stay(2, "486", 9), Stay(3, "486")]
    )
    file = folder / "admissions.csv"
    file.write_text(file.read_text().replace("2150-01-09", "2150-02-09"))
    workspace.load(folder, "m")
    run = workspace.cohort(
        job(match=["sex", "anchor_age", "month"], controls_per_case=[1, 2]), quiet=True
    )
    assert run.table("cohort").select("variant", "subject_id").rows() == [("1:1", 1), ("1:1", 3)]


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        ({"cases": {"icd9": ["999"]}}, "nobody in 'm' has a code of cohort.cases"),
        ({"min_age": 90}, "the last cases left at the step 'Younger than 90"),
        (
            {"controls": {"icd9": ["999"]}},
            "the last controls left at the step 'No code of the control",
        ),
    ],
)
def test_an_empty_cohort_names_its_cause_and_leaves_nothing(messy, cohort, message):
    with pytest.raises(NosomapError, match=f"The cohort is empty: {message}"):
        messy.cohort(job(**cohort), "empty", quiet=True)
    assert not (messy.store.root / "schemas/empty").exists()
