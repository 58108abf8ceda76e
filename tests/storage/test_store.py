import json
from datetime import timedelta

import pytest

from nosomap import NosomapError, Workspace
from nosomap.compute.threads import as_task
from nosomap.sources.clinical_tables import clinical_session
from nosomap.storage.draft import Draft
from nosomap.storage.session import session
from records import SMALL_JOB, Stay, write_mimic


def test_only_the_owner_can_read_a_workspace(simulated, simulated_files, tmp_path):
    assert simulated.store.root.stat().st_mode & 0o077 == 0
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    Workspace(tmp_path).load(simulated_files, "sim")
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert (tmp_path / "schemas").stat().st_mode & 0o077 == 0


def test_a_workspace_can_be_moved_to_any_path(simulated, tmp_path):
    moved = Workspace(simulated.store.root.rename(tmp_path / "it's [a] work=space *"))
    assert moved.run(SMALL_JOB, quiet=True).metrics.filter(subgroup="all").height == 24


def test_no_pickle_is_stored(whole_study):
    files = [file for file in whole_study.schema.folder.parent.glob("*/**/*") if file.is_file()]
    assert {file.suffix for file in files} == {".parquet", ".json", ".html", ".skops"}


@pytest.mark.parametrize("name", ["../up", "a b", 'x"; DROP', "", "1st", "main", "x" * 64])
def test_a_name_must_suit_sql(workspace, simulated_files, name):
    with pytest.raises(NosomapError, match=r"for example|Try"):
        workspace.load(simulated_files, name)


def test_datasets_and_runs_never_replace_each_other(simulated, simulated_files):
    with pytest.raises(NosomapError, match="'SIM' is already a dataset"):
        simulated.cohort(SMALL_JOB, "SIM")
    simulated.cohort(SMALL_JOB, "order", quiet=True)
    with pytest.raises(NosomapError, match="'order' is already a run"):
        simulated.load(simulated_files, "order", replace=True)
    simulated.remove("order")
    assert simulated.store.names() == ["sim"]


def test_remove_deletes_nothing_that_nosomap_did_not_write(tmp_path):
    (tmp_path / "schemas/orders").mkdir(parents=True)
    (tmp_path / "schemas/orders/table.sql").touch()
    with pytest.raises(NosomapError, match="was not made by nosomap"):
        Workspace(tmp_path).remove("orders")
    assert (tmp_path / "schemas/orders/table.sql").exists()


def test_a_newer_format_is_refused(simulated):
    manifest = simulated.store.root / "schemas/sim/manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    with pytest.raises(NosomapError, match="newer nosomap"):
        simulated.sql("FROM sim.patients")


def test_python_queries_take_parameters_and_give_durations(workspace, tmp_path):
    workspace.load(write_mimic(tmp_path / "m", [Stay(1, "042", 1, 4), Stay(2, "042")]), "m")
    found = workspace.sql(
        "SELECT discharged - admitted AS stay, age FROM visits WHERE subject_id = ?", [1]
    )
    assert found.to_dicts() == [{"stay": timedelta(days=3), "age": 40}]


def test_a_load_on_a_worker_keeps_to_a_tasks_memory(workspace):
    def limit(opened):
        with opened as db:
            return db.value("SELECT current_setting('memory_limit')")

    workspace.store.created()
    draft = Draft(workspace.store.root, workspace.store.root, None)
    draft.scratch.mkdir()
    assert as_task(limit, clinical_session(draft)) == limit(session(task=True))
