import gzip

import pytest

from nosomap import NosomapError, simulate_mimic
from records import SMALL_JOB, Stay, aucs, write_mimic


def test_the_headers_are_physionets(simulated_files, shared):
    files = list((simulated_files / "hosp").iterdir())
    assert len(files) == 4
    for file in files:
        real = shared / "clinical/mimic-iv-demo/hosp" / file.name
        with gzip.open(file, "rt") as ours, gzip.open(real, "rt") as theirs:
            assert ours.readline() == theirs.readline()


def test_the_records_have_mimics_shape(workspace, tmp_path):
    dataset = workspace.load(simulate_mimic(tmp_path, 60_000) / "hosp", "sim")
    assert dataset.details["simulated"]
    assert dataset.details["notes"] == []
    rows = dataset.details["rows"]
    assert rows["visits"] / rows["patients"] == pytest.approx(546_028 / 364_627, rel=0.03)
    assert rows["diagnoses"] / rows["patients"] == pytest.approx(6_364_488 / 364_627, rel=0.04)
    shape = workspace.sql("""
        SELECT min(year(admitted)) >= 2110, max(real_year) < 2030, count(DISTINCT icd_version) = 2
        FROM visits JOIN diagnoses USING (visit_id)""")
    assert all(shape.row(0))
    uses = workspace.sql("SELECT count(*) FROM diagnoses GROUP BY icd_version, code").to_series()
    assert uses.max() > 500 * uses.median()


def test_the_seed_settles_every_byte(tmp_path):
    first, again, other = (
        [
            file.read_bytes()
            for file in sorted(simulate_mimic(tmp_path / name, 300, seed).glob("*/*"))
        ]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_one_patient_is_a_dataset(workspace, tmp_path):
    assert workspace.load(simulate_mimic(tmp_path, 1), "one").details["rows"]["patients"] == 1


def test_no_signal_gives_chance_despite_repeat_admissions(workspace, tmp_path, monkeypatch):
    # The AUC's precision depends on the number of cases, which a common disorder gives cheaply.
    monkeypatch.setattr("nosomap.sources.simulate_mimic._BIPOLAR", 0.18)
    workspace.load(simulate_mimic(tmp_path, 30_000, seed=7, signal=0), "sim")
    models = ["boosted", "logistic", "count"]
    overrides = {
        "cohort": {"cases": "bipolar"},
        "evaluation": {"repeats": 2, "test_fraction": 0.5, "models": models},
        "embedding": {"epochs": 2, "dimensions": 8, "max_codes": 10_000},
    }
    for auc in aucs(workspace.run(SMALL_JOB, overrides=overrides, quiet=True)).values():
        assert 0.47 < auc < 0.53


def test_real_files_are_never_overwritten(tmp_path):
    write_mimic(tmp_path / "hosp", [Stay(1, "4019")])
    with pytest.raises(NosomapError, match="not simulated"):
        simulate_mimic(tmp_path, 10)
