"""Adds the classifiers that a user passes from Python to a job's comparison."""

import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, get_args

from dask.tokenize import tokenize
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from nosomap.errors import NosomapError
from nosomap.settings import Job, OwnModel

LONGEST_NAME = 80
_BASELINES = ("majority", "covariates")


def with_models(job: Any, models: Mapping[str, Any]) -> Job:
    """They follow the job's own models, so none of them is the headline."""
    if not isinstance(models, Mapping):
        raise NosomapError(
            'models takes classifiers by name: models={"neighbours": KNeighborsClassifier()}. '
            "The study's own models go in evaluation.models."
        )
    taken = {*get_args(import_module(type(job).__module__).Model), *_BASELINES}
    for name in models:
        if not isinstance(name, str) or not name.strip() or len(name) > LONGEST_NAME:
            raise NosomapError(f"Name each model with text of 1 to {LONGEST_NAME} characters.")
        if name in taken:
            raise NosomapError(f"'{name}' is one of the study's own models. Rename yours.")
    evaluation = job.evaluation.model_copy(update={"models": [*job.evaluation.models, *models]})
    own = {name: _own_model(name, classifier) for name, classifier in models.items()}
    extended: Job = job.model_copy(update={"evaluation": evaluation, "own_models": own})
    return extended


def _own_model(name: str, classifier: Any) -> OwnModel:
    if isinstance(classifier, FrozenEstimator):
        raise NosomapError(
            f"The model '{name}' is frozen, and may have seen the test labels. Pass it unfitted."
        )
    try:
        template = clone(classifier)
        usable = is_classifier(template)
    except (TypeError, AttributeError, RuntimeError):
        usable = False
    if not usable:
        raise NosomapError(
            f"The model '{name}' is no scikit-learn classifier. Pass an instance, such as "
            "KNeighborsClassifier(), of a class that derives from ClassifierMixin and "
            "BaseEstimator, in that order."
        )
    # The text abbreviates. The token has every parameter, and a script's own classes' code.
    library = sys.modules.get(type(template).__module__.partition(".")[0])
    token = tokenize(template, getattr(library, "__version__", None))
    return OwnModel(template, f"{' '.join(repr(template).split())} #{token[:12]}")
