"""Turns a job into the pipeline that each protocol fits."""

from dataclasses import dataclass
from typing import Any

from sklearn.dummy import DummyClassifier

from nosomap.arrays import Ints
from nosomap.methods.bayes_net import BayesNetClassifier, constraints
from nosomap.methods.classifier_panel import EVERY, Classifiers, Inputs
from nosomap.methods.comparators import RadialSVM, RandomForest
from nosomap.methods.own_classifier import OwnClassifier
from nosomap.methods.plaid import PlaidBiclustering
from nosomap.methods.preparation import Preparation
from nosomap.methods.response_model import ResponseModel
from nosomap.methods.ridge_logistic import RidgeLogistic
from nosomap.methods.vip import VIPSelector
from nosomap.settings import Protocol
from nosomap.studies.response.design import Design
from nosomap.studies.response.job import ResponseJob

COVARIATES = "covariates"


@dataclass(frozen=True)
class Recipe:
    """`genes` numbers each feature's gene, if the job keeps one probe per gene."""

    job: ResponseJob
    label: str
    genes: Ints | None = None
    protocol: Protocol = "holdout"

    @property
    def models(self) -> list[str]:
        """The job's, and the baseline of the covariates alone."""
        return [*self.job.evaluation.models, *([COVARIATES] if self.job.covariates else [])]

    def check_edges(self, design: Design) -> None:
        network = self.job.network
        constraints([self.label, *design.covariates, EVERY], network.required, network.forbidden)

    def classifiers(self, models: list[str]) -> Classifiers:
        network = self.job.network.model_dump()
        if self.protocol == "as_published":
            network |= {"structure": "free", "edge_cost": 0, "required": (), "forbidden": ()}
        every: dict[str, tuple[Inputs, Any]] = {
            "bayes_net": ("table", BayesNetClassifier(**network, target=self.label)),
            "svm": ("representatives", RadialSVM()),
            "forest": ("representatives", RandomForest(self.job.evaluation.trees)),
            "logistic": ("genes", RidgeLogistic()),
            "majority": ("none", DummyClassifier()),
            COVARIATES: ("covariates", RidgeLogistic()),
        }
        for name, own in (self.job.own_models or {}).items():
            every[name] = "representatives", OwnClassifier(name, own.template)
        return {name: every[name] for name in models}

    def preparation(self) -> Preparation:
        """The matrix is read with its logs already taken."""
        settings = self.job.preparation.model_dump(exclude={"log", "genes"})
        return Preparation(**settings, log=False, genes=self.genes)

    def pipeline(self, models: list[str], seed: int) -> ResponseModel:
        selection, biclusters = self.job.selection, self.job.biclusters
        selector = VIPSelector(
            selection.components, top=selection.top, threshold=selection.threshold
        )
        # Among genes chosen for the label, a sample's mean level is signal and no background.
        plaid = PlaidBiclustering(**biclusters.model_dump(), sample_background=False)
        pipeline = ResponseModel(
            self.classifiers(models),
            preparation=self.preparation(),
            selector=selector,
            plaid=plaid,
            random_state=seed,
        )
        if self.protocol == "as_published":
            selector.set_params(top=None, threshold=1)
            plaid.set_params(
                sample_background=True, variance=0.75, drop_noise=False, max_representatives=None
            )
            pipeline.set_params(folds=0)
        return pipeline
