"""Runs a response job, and stores it as a schema."""

from dataclasses import replace

from nosomap.runs.runner import Execution, Runner
from nosomap.storage.files import digest
from nosomap.storage.store import Schema, Store
from nosomap.studies.conduct import Findings, conduct, dataset_for
from nosomap.studies.response.gene_sets import checksums
from nosomap.studies.response.job import ResponseJob


def run_study(store: Store, job: ResponseJob, name: str, execution: Execution) -> Schema:
    dataset, sums = dataset_for(store, job, "omics"), checksums(job.enrichment)

    def stages(run: Runner) -> Findings:
        from nosomap.studies.response.stages import investigate  # the slow imports

        return investigate(run, job, dataset, sums)

    # The GO files are inputs as the dataset's are: a change in one makes a new run.
    inputs = replace(
        dataset,
        fingerprint=digest([dataset.fingerprint, sums]),
        details=dataset.details | {"checksums": dataset.details["checksums"] | sums},
    )
    return conduct(store, name, job, [inputs], execution, stages)
