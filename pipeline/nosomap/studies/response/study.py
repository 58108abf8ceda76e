"""Runs a response job, and stores it as a schema."""

from nosomap.runs.runner import Execution, Runner
from nosomap.storage.store import Schema, Store
from nosomap.studies.conduct import Findings, conduct, dataset_for
from nosomap.studies.response.job import ResponseJob


def run_study(store: Store, job: ResponseJob, name: str, execution: Execution) -> Schema:
    dataset = dataset_for(store, job, "omics")

    def stages(run: Runner) -> Findings:
        from nosomap.studies.response.stages import investigate  # the slow imports

        return investigate(run, job, dataset)

    return conduct(store, name, job, [dataset], execution, stages)
