"""Runs an audit job, and stores it as a schema."""

from nosomap.runs.runner import Execution, Runner
from nosomap.storage.store import Schema, Store
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.conduct import Findings, conduct, dataset_for


def run_study(store: Store, job: AuditJob, name: str, execution: Execution) -> Schema:
    dataset = dataset_for(store, job, "omics")

    def stages(run: Runner) -> Findings:
        from nosomap.studies.audit.stages import audit  # the slow imports

        return audit(run, job, dataset)

    return conduct(store, name, job, [dataset], execution, stages)
