"""The whole product on simulated data, with no download and no server."""

import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nosomap
from nosomap.api.run import Run
from nosomap.api.workspace import Workspace
from nosomap.errors import NosomapError
from nosomap.runs.progress import Progress
from nosomap.studies.ready_jobs import ready_jobs

_DATA = {"diagnosis": "mimic", "audit": "snp", "response": "expression"}
_SIZES = {
    "mimic": {"patients": 20_000},
    "snp": {"features": 10_000},
    "expression": {"features": 5_000},
}


def run_demo(workspace: Workspace) -> Iterator[Run]:
    """Each study, with fewer repeats than a result to publish needs."""
    for name in (f"demo_{name}" for pair in _DATA.items() for name in pair):
        if (schema := workspace.store.find(name)) and not schema.details["simulated"]:
            raise NosomapError(f"The demo would replace '{name}'. Give it another --workspace.")
    for study, kind in _DATA.items():
        Progress().say(f"\nThe {study} study, on the simulated dataset 'demo_{kind}'.")
        with tempfile.TemporaryDirectory() as folder:
            files = getattr(nosomap, f"simulate_{kind}")(folder, **_SIZES[kind])
            workspace.load(files, f"demo_{kind}", replace=True)
            overrides = {"data": f"demo_{kind}", **_shortened(Path(folder))[study]}
            job = tomllib.loads(ready_jobs()[study])
            yield workspace.run(job, f"demo_{study}", overrides=overrides)


def _shortened(folder: Path) -> dict[str, dict[str, Any]]:
    return {
        "diagnosis": {"cohort.age_caliper": 5, "evaluation.repeats": 5, "embedding.epochs": 2},
        "audit": {
            "self_test.repeats": 3,
            "evaluation.repeats": 2,
            "evaluation.percentages": [10, 40, 70, 100],
        },
        "response": {
            "evaluation.repeats": 20,
            "evaluation.permutations": 19,
            "evaluation.permutation_repeats": 3,
            "enrichment.ontology": str(folder / "go.obo"),
            "enrichment.annotations": str(folder / "annotations.gaf"),
        },
    }
