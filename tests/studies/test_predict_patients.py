"""A diagnosis model on other patients."""

import csv
import io
import re
import subprocess
import sys
import zipfile
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import skops.io
from polars.testing import assert_frame_equal
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from halves import JOB, write_halves
from nosomap import NosomapError, Workspace
from nosomap.methods.baselines import BagOfCodesClassifier
from nosomap.studies.stored_model import load_model
from records import Stay, write_mimic

COMMON = [str(code) for code in range(4010, 4040)]
SIGN, CASE, HIDDEN = "3051", "29680", "311"
SMALL = {
    "study": "diagnosis",
    "data": "home",
    "cohort": {"cases": {"icd9": ["296"]}, "hide": {"icd9": [HIDDEN]}},
    "evaluation": {"repeats": 1, "models": ["logistic"]},
}
GEM = {code: f"Q{code}" for code in [*COMMON, SIGN, CASE, HIDDEN]}


def stays(seed, count=900, first=100_000, signal=0.8):
    """Simulated: all have five codes, a quarter are cases, and `SIGN` goes with being one."""
    rng, made = np.random.default_rng(seed), []
    for number in range(count):
        is_case = number % 4 == 0
        own = [CASE] * is_case + [SIGN] * (rng.random() < (signal if is_case else 0.1))
        own += [HIDDEN] * (is_case and signal > 0.1)
        codes = [*own, *rng.choice(COMMON, 5 - len(own), replace=False)]
        made.append(Stay(first + number, " ".join(codes)))
    return made


def load(workspace, name, records, titles=()):
    folder = write_mimic(workspace.store.root.with_name(f"{name}-files"), records, titles)
    workspace.load(folder, name, replace=True)


def value(found, metric):
    return found.validation.filter(metric=metric).row(0, named=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("predict") / "workspace")
    load(workspace, "home", stays(0))
    load(workspace, "away", stays(1), [(SIGN, 9, "=1+1")])
    workspace.run(SMALL, "model", quiet=True)
    return workspace


def test_half_of_nhds_is_scored_in_a_new_process_as_well_as_the_holdout(
    workspace, shared, tmp_path
):
    for folder in write_halves(shared, tmp_path):
        workspace.load(folder, folder.name)
    workspace.run(JOB, "bipolar", overrides={"evaluation.models": ["boosted"]}, quiet=True)
    command = [sys.executable, "-m", "nosomap", "-w", workspace.store.root, "predict"]
    options = ["--validation", tmp_path / "validation.csv"]
    subprocess.run([*command, "bipolar", "second", *options], check=True, capture_output=True)
    metrics = pl.read_csv(tmp_path / "validation.csv").rows_by_key(
        "metric", named=True, unique=True
    )
    assert metrics["auc"]["value"] == pytest.approx(metrics["auc"]["holdout"], abs=0.02)
    assert metrics["calibration_slope"]["value"] == pytest.approx(1, abs=0.15)

    workspace.load(shared / "clinical/mimic-iv-demo", "demo")
    gem = shared / "clinical/icd-maps/icd10cmtoicd9gem.csv.gz"
    plain, mapped = (workspace.predict("bipolar", "demo", gem=gem) for gem in (None, gem))
    assert mapped.predictions["probability"].null_count() == 0
    unknown = [found.predictions["unknown_codes"].sum() for found in (plain, mapped)]
    assert unknown[1] < unknown[0] / 5


def test_new_patients_are_scored_and_validated(trained):
    found = trained.predict("model", "away")
    assert found.predictions.height == 900
    assert not found.predictions["in_training"].any()  # though their ids are the same
    rows, auc = found.validated, value(found, "auc")
    assert auc["value"] == pytest.approx(roc_auc_score(rows["is_case"], rows["probability"]))
    assert 0.75 < auc["low"] < auc["value"] < auc["high"] < 0.95
    assert (
        auc["holdout"]
        == trained.result("model").metrics.filter(metric="auc", subgroup="all")["value"].item()
    )
    assert value(found, "calibration_slope")["low"] > 0


def test_the_strongest_diagnosis_has_the_effect_of_removing_it(trained):
    codes = [
        f"{SIGN} 4010 4011",
        "4010 4011",
        f"{SIGN} 4010 4011 {CASE} {HIDDEN}",
        CASE,
        "4010 7999",
    ]
    load(trained, "few", [Stay(n, each, age=40 - 30 * (n == 4)) for n, each in enumerate(codes)])
    found = trained.predict("model", "few")
    signed, plain, case, empty, child = found.predictions.iter_rows(named=True)
    assert signed["diagnosis_1"] == f"ICD-9 {SIGN}"
    assert signed["effect_1"] == pytest.approx(
        logit(signed["probability"]) - logit(plain["probability"])
    )
    assert case | {"subject_id": 0} == signed  # Hidden codes change nothing.
    assert empty["probability"] is None
    assert (child["in_population"], child["unknown_codes"]) == (False, 1)
    assert found.unknown["code"].to_list() == ["7999"]
    assert found.validation is None
    assert not re.search(r"7999|[ :]([1-9]|10)( |\.$)", " ".join(found.summary) + " ")


def test_the_hole_that_hiding_leaves_does_not_count(trained, monkeypatch):
    """Every case has four visible codes and every control five, and this model only counts."""
    monkeypatch.setattr(
        BagOfCodesClassifier, "_probability", lambda _, lists: 1 / (2 + lists.sizes)
    )
    load(trained, "null", stays(2, signal=0.1))
    found = trained.predict("model", "null")
    assert roc_auc_score(np.arange(900) % 4 == 0, found.predictions["probability"]) == 1
    assert value(found, "auc")["value"] == 0.5


def test_validation_sees_the_cohort_and_the_thinned_codes_of_a_run(trained):
    found = trained.predict("model", "away").validated.sort("subject_id")
    features = trained.run(SMALL | {"data": "away"}, "there", quiet=True).table("features")
    codes = features.group_by("subject_id").agg(pl.format("9:{}", "code")).sort("subject_id")
    assert codes["subject_id"].equals(found["subject_id"])
    classifier = load_model(trained.result("model").schema).classifier
    assert np.allclose(classifier.predict_proba(codes["code"])[:, 1], found["probability"])


def test_training_patients_validate_nothing(trained):
    same = trained.predict("model", "home")
    assert same.validation is None
    assert "is the data that the model was trained on" in same.summary[-1]
    load(trained, "more", stays(0) + stays(3, first=200_000))
    found, cohort = trained.predict("model", "more"), trained.result("model").table("cohort")
    assert set(found.predictions.filter("in_training")["subject_id"]) == set(cohort["subject_id"])
    assert set(found.validated["subject_id"]).isdisjoint(cohort["subject_id"])


def test_icd_10_records_are_scored_through_a_mapping_and_stay_hidden(trained, tmp_path):
    recoded = [
        s._replace(codes=" ".join(map(GEM.get, s.codes.split())), version=10) for s in stays(1)
    ]
    load(trained, "ten", recoded)
    with pytest.raises(NosomapError, match=r"knows no ICD-10 code.*--gem"):
        trained.predict("model", "ten")
    # One of this code's meanings is hidden, and the other is the model's best sign.
    pairs = [*GEM.items(), (SIGN, GEM[HIDDEN])]
    gem = tmp_path / "gem.csv"
    gem.write_text("icd10cm,icd9cm,flags\n" + "".join(f"{b},{a},10000\n" for a, b in pairs))
    mapped, native = trained.predict("model", "ten", gem=gem), trained.predict("model", "away")
    columns = ["subject_id", "probability", "codes"]
    assert_frame_equal(mapped.predictions[columns], native.predictions[columns])
    assert f"ICD-10 {GEM[SIGN]}" in mapped.predictions["diagnosis_1"]
    assert value(mapped, "auc")["value"] == pytest.approx(value(native, "auc")["value"], abs=0.05)
    assert any("cohort.cases has no icd10 list" in line for line in mapped.summary)

    gem.write_text("icd9cm,icd10cm,flags\n" + "".join(f"{a},{b},10000\n" for a, b in pairs))
    with pytest.raises(NosomapError, match="other direction"):
        trained.predict("model", "ten", gem=gem)


@pytest.mark.parametrize(("table", "validates"), [("diagnoses", True), ("home.diagnoses", False)])
def test_a_select_labels_the_new_data_or_nothing(trained, table, validates):
    cases = {"sql": f"SELECT subject_id, visit_id FROM {table} WHERE code = '{CASE}'"}
    trained.run(SMALL, "selected", overrides={"cohort.cases": cases}, quiet=True)
    found = trained.predict("selected", "away")
    assert (found.validation is not None) == validates
    assert found.predictions["codes"][0] == 3


def test_buckets_change_nothing(trained, monkeypatch):
    monkeypatch.setattr("nosomap.sources.clinical_tables.PATIENTS_PER_BUCKET", 250)
    load(trained, "parts", stays(1), [(SIGN, 9, "=1+1")])
    whole = trained.predict("model", "away")
    monkeypatch.setattr("nosomap.studies.diagnosis.scoring._CODES_AT_ONCE", 300)
    parts = trained.predict("model", "parts")
    assert_frame_equal(parts.predictions, whole.predictions)
    assert_frame_equal(parts.validation, whole.validation)


@pytest.mark.parametrize("model", ["boosted", "count", "tree", "mlp_80_10"])
def test_every_kind_of_headline_is_stored(trained, model):
    settings = {"evaluation.models": [model], "embedding.epochs": 1}
    trained.run(SMALL, "other", overrides=settings, quiet=True)
    auc = value(trained.predict("other", "away"), "auc")["value"]
    assert auc == 0.5 if model == "count" else auc > 0.6


def test_a_model_is_no_pickle_and_a_foreign_one_is_not_opened(trained):
    run = trained.run(SMALL, "tampered", quiet=True).schema
    file = run.folder / run.details["model"]["file"]
    with zipfile.ZipFile(file) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}
    for content in (skops.io.dumps(Fraction(1, 2)), b"cut off"):
        file.write_bytes(content)
        with pytest.raises(NosomapError, match="damaged or foreign"):
            trained.predict("tampered", "away")


def test_the_command_prints_no_patient_and_writes_no_formula(trained, nosomap, tmp_path):
    command = ["predict", "model", "away", "-w", trained.store.root]
    done = nosomap(*command, "--output", tmp_path / "scores.csv")
    assert done.code == 0
    assert "calibration_slope" in done.out
    assert not re.search(r"100\d{3}", done.out + done.err)
    written = (tmp_path / "scores.csv").read_text()
    assert "'=1+1" in {row["title_1"] for row in csv.DictReader(io.StringIO(written))}
    assert nosomap(*command, "--output", "-").out == written
    for mistake in (["--label", "x"], ["--gem", tmp_path / "none.csv"], ["-o", "scores.doc"]):
        refused = nosomap(*command, *mistake)
        assert (refused.code, refused.out) == (2, "")


def test_a_cohort_has_no_model(trained):
    trained.cohort(SMALL, "drawn", quiet=True)
    with pytest.raises(NosomapError, match="is a cohort"):
        trained.predict("drawn", "away")
