"""Applies a finished run's model to a dataset."""

from importlib import import_module

from threadpoolctl import threadpool_limits

from nosomap.errors import NosomapError
from nosomap.storage.store import Schema
from nosomap.studies.prediction import Prediction, Request, job_of
from nosomap.studies.stored_model import load_model

MOST_STRONGEST = 20


def predict(run: Schema, dataset: Schema, request: Request) -> Prediction:
    name = run.details["study"]
    study = import_module(f"nosomap.studies.{name}.predict")
    if (content := dataset.details["content"]) != (needed := job_of(run).content):
        raise NosomapError(
            f"The model of '{run.name}' reads {needed} data, and '{dataset.name}' holds "
            f"{content} data. Name another dataset; nosomap list shows them."
        )
    if request.gem and content != "clinical":
        raise NosomapError(f"The {name} study reads no diagnosis codes. Leave out --gem.")
    if request.label and content == "clinical":
        raise NosomapError("The run's job says who is a case. Leave out --label.")
    if request.strongest not in range(MOST_STRONGEST + 1):
        raise NosomapError(f"strongest is {request.strongest!r}. Give 0 to {MOST_STRONGEST}.")
    model = load_model(run)
    with threadpool_limits(1):
        found: Prediction = study.predict(run, model, dataset, request)
    return found
