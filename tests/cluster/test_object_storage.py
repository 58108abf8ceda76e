"""A workspace on a real S3 server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hosts import BUCKET
from nosomap import NosomapError, Workspace
from nosomap.storage.files import create, listing


def test_every_study_gives_the_same_results(user, bucket, undisturbed):
    workspace = Workspace(bucket)
    undisturbed.stock(workspace)
    for study in ("diagnosis", "audit", "response"):
        assert "<h1>" in workspace.run(f"{study}.toml", quiet=True).report().read_text()
        undisturbed.assert_equalled(workspace, study)
    assert "Nothing to do" in user.nosomap("run", "audit.toml", "-w", bucket)
    assert "6000" in user.nosomap("sql", "SELECT count(*) FROM sim.patients", "-w", bucket)
    for name in workspace.store.names():
        workspace.remove(name)
    assert len(workspace.store.root.fs.find(bucket)) == 2  # the folder's mark, and .gitignore


def test_a_jobs_sql_reads_its_own_dataset_alone(user, bucket):
    workspace = Workspace(bucket)
    workspace.load("sim", "sim")
    select = "SELECT subject_id, visit_id FROM diagnoses WHERE code LIKE '2964%'"
    run = workspace.cohort(
        "diagnosis.toml", overrides={"cohort.cases": {"sql": select}}, quiet=True
    )
    assert run.table("cohort").height
    outside = f"{select} AND EXISTS (FROM read_blob('s3://{BUCKET}/ready'))"
    with pytest.raises(NosomapError, match="Permission"):
        workspace.cohort("diagnosis.toml", overrides={"cohort.cases": {"sql": outside}}, quiet=True)


@pytest.mark.parametrize("storage", ["folder", "objects"])
def test_one_of_many_writers_creates_a_file(bucket, tmp_path, storage):
    folder = tmp_path if storage == "folder" else Workspace(bucket).store.root
    with ThreadPoolExecutor(4) as pool:
        for name in map(str, range(3)):
            won = list(pool.map(lambda text, name=name: create(folder / name, text), "abcd"))
            assert won.count(True) == 1
            assert (folder / name).read_text() == "abcd"[won.index(True)]
    assert len(listing(folder)) == 3


def test_a_wrong_bucket_key_or_endpoint_is_named(user, bucket):
    assert "no bucket 'absent'" in user.nosomap("list", "-w", "s3://absent/x", code=2)
    for wrong in ({"AWS_SECRET_ACCESS_KEY": "x"}, {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}):
        assert "cannot be reached" in user.nosomap("list", "-w", bucket, code=2, **wrong)
