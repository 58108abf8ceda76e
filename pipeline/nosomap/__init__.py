"""Psychiatric cohort and omics studies on DuckDB and Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nosomap import deep as deep
    from nosomap.api.run import Run
    from nosomap.api.submission import Submission
    from nosomap.api.workspace import Workspace
    from nosomap.errors import NosomapError
    from nosomap.methods.bayes_net import BayesNetClassifier
    from nosomap.methods.diagnosis_classifier import DiagnosisClassifier
    from nosomap.methods.discretise import Discretiser
    from nosomap.methods.embedding import CodeEmbedder
    from nosomap.methods.kde import KernelDensity
    from nosomap.methods.label_auditor import LabelAuditor
    from nosomap.methods.nsva import NSVASelector
    from nosomap.methods.plaid import PlaidBiclustering
    from nosomap.methods.preparation import Preparation
    from nosomap.methods.response_model import ResponseModel
    from nosomap.methods.som import FeatureSOM
    from nosomap.methods.vip import VIPSelector
    from nosomap.sources.simulate_expression import simulate_expression
    from nosomap.sources.simulate_mimic import simulate_mimic
    from nosomap.sources.simulate_snp import simulate_snp
    from nosomap.studies.prediction import Prediction

__version__ = "0.1.0"
__all__ = [
    "BayesNetClassifier",
    "CodeEmbedder",
    "DiagnosisClassifier",
    "Discretiser",
    "FeatureSOM",
    "KernelDensity",
    "LabelAuditor",
    "NSVASelector",
    "NosomapError",
    "PlaidBiclustering",
    "Prediction",
    "Preparation",
    "ResponseModel",
    "Run",
    "Submission",
    "VIPSelector",
    "Workspace",
    "simulate_expression",
    "simulate_mimic",
    "simulate_snp",
]

# Imported on first use, so that the command line starts without the numerical libraries.
_MODULES = {
    "BayesNetClassifier": "methods.bayes_net",
    "CodeEmbedder": "methods.embedding",
    "DiagnosisClassifier": "methods.diagnosis_classifier",
    "Discretiser": "methods.discretise",
    "FeatureSOM": "methods.som",
    "KernelDensity": "methods.kde",
    "LabelAuditor": "methods.label_auditor",
    "NSVASelector": "methods.nsva",
    "Preparation": "methods.preparation",
    "NosomapError": "errors",
    "PlaidBiclustering": "methods.plaid",
    "Prediction": "studies.prediction",
    "ResponseModel": "methods.response_model",
    "Run": "api.run",
    "Submission": "api.submission",
    "VIPSelector": "methods.vip",
    "Workspace": "api.workspace",
    "simulate_expression": "sources.simulate_expression",
    "simulate_mimic": "sources.simulate_mimic",
    "simulate_snp": "sources.simulate_snp",
}


def __getattr__(name: str) -> Any:
    if name == "deep":  # Not in __all__, since it needs PyTorch.
        return import_module("nosomap.deep")
    if name not in _MODULES:
        raise AttributeError(f"module 'nosomap' has no attribute '{name}'")
    return getattr(import_module(f"nosomap.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
