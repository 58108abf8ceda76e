"""The whole product on simulated data, with no download and no server."""

import tempfile
import tomllib

from nosomap.api.workspace import Run, Workspace
from nosomap.errors import NosomapError
from nosomap.runs.progress import Progress
from nosomap.sources.simulate_mimic import simulate_mimic
from nosomap.studies.ready_jobs import ready_jobs

PATIENTS = 20_000
DATASET, RUN = "demo_mimic", "demo_diagnosis"


def run_demo(workspace: Workspace) -> Run:
    for name in (DATASET, RUN):
        if (schema := workspace.store.find(name)) and not schema.details["simulated"]:
            raise NosomapError(f"The demo would replace '{name}'. Give it another --workspace.")
    Progress().say(f"Simulating {PATIENTS:,} patients as the dataset '{DATASET}'.")
    with tempfile.TemporaryDirectory() as folder:
        workspace.load(simulate_mimic(folder, PATIENTS), DATASET, replace=True)
    job = tomllib.loads(ready_jobs()["diagnosis"])
    overrides = {"data": DATASET, "cohort.age_caliper": 5, "evaluation.repeats": 5}
    return workspace.run(job, RUN, overrides=overrides)
