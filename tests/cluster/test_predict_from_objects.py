"""Models and new data that both lie on a real S3 server. The data is simulated."""

from expression import QUICK, RESPONDS, load, noise
from nosomap import Workspace, simulate_mimic
from records import SMALL_JOB


def test_a_model_in_object_storage_scores_and_validates(bucket, workspace, tmp_path):
    remote = Workspace(bucket)
    for seed, name in enumerate(("home", "away")):
        remote.load(simulate_mimic(tmp_path / name, 4_000, seed, signal=2), f"{name}_records")
        load(workspace, name, noise(seed) + 2 * RESPONDS[:, None])
        files = tmp_path / f"{name}-files"
        remote.load(files / "x.csv", name, samples=files / "samples.csv")
    records = {"data": "home_records", "evaluation.models": ["logistic"]}
    remote.run(SMALL_JOB, overrides=records, quiet=True)
    remote.run({"study": "response", "data": "home", "label": "label"}, overrides=QUICK, quiet=True)
    for run, dataset in (("diagnosis", "away_records"), ("response", "away")):
        assert remote.predict(run, dataset).validation.filter(metric="auc")["low"].item() > 0.5
