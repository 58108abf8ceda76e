"""A run's final model on disk: a skops file, which holds JSON and arrays and no pickle."""

from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

from nosomap.errors import NosomapError
from nosomap.runs.runner import Stage
from nosomap.storage.store import Schema

# Raise it when a change to a class below would make it misread its older attributes.
FORMAT = 1
_FILE = "model.skops"
_OURS = (
    "methods.baselines.BagOfCodesClassifier",
    "methods.baselines.CountClassifier",
    "methods.bayes_net.BayesNetClassifier",
    "methods.classifier_panel.Panel",
    "methods.code_density.CodeDensity",
    "methods.comparators.RadialSVM",
    "methods.comparators.RandomForest",
    "methods.covariates.CovariateCoding",
    "methods.diagnosis_classifier.DiagnosisClassifier",
    "methods.discretise.Discretiser",
    "methods.embedding.CodeEmbedder",
    "methods.plaid.PlaidBiclustering",
    "methods.pmap_classifiers.PmapClassifier",
    "methods.pmap_classifiers.TunedSVM",
    "methods.preparation.Preparation",
    "methods.response_model.ResponseModel",
    "methods.ridge_logistic.RidgeLogistic",
    "methods.slot_classifier.SlotClassifier",
    "methods.som.FeatureSOM",
    "methods.som_grid.Grid",
    "methods.vip.VIPSelector",
    "studies.audit.final.AuditModel",
    "studies.diagnosis.final.DiagnosisModel",
    "studies.omics.reference.Reference",
    "studies.response.final.FittedResponse",
)
# With skops' own list of NumPy's and scikit-learn's types, all that opening a model can make.
_TRUSTED = [
    *(f"nosomap.{name}" for name in _OURS),
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "sklearn.frozen._frozen.FrozenEstimator",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
]


def save_model(out: Path, model: Any) -> None:
    from skops.io import dump

    dump(model, out / _FILE, compression=ZIP_DEFLATED, compresslevel=1)


def model_details(stage: Stage) -> dict[str, Any]:
    """What a run's manifest says of the model that `stage` saved."""
    (part,) = stage.parts.values()
    return {"model": {"format": FORMAT, "file": f"{stage.key}/{part.folder.name}/{_FILE}"}}


def load_model(run: Schema) -> Any:
    from skops.io import loads

    if "metrics" not in run.tables:
        raise NosomapError(f"'{run.name}' is a cohort, and has no model. Fit one with: nosomap run")
    stored = run.details.get("model", {})
    again = f"Start it afresh with: nosomap remove {run.name}, and then run its job."
    if stored.get("format") != FORMAT:
        raise NosomapError(f"'{run.name}' holds no model that this nosomap can open. {again}")
    try:
        return loads((run.folder / stored["file"]).read_bytes(), trusted=_TRUSTED)
    except (FileNotFoundError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise NosomapError(
            f"The model of '{run.name}' is damaged or foreign ({str(error)[:200]}). {again}"
        ) from error
