"""Fits the headline model to the whole cohort, for new patients."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nosomap.methods.code_classifier import CodeClassifier
from nosomap.methods.code_lists import CodeLists
from nosomap.studies.diagnosis.embedding import stored_embedder
from nosomap.studies.diagnosis.fitting import classifiers
from nosomap.studies.diagnosis.sample import Sample, Split
from nosomap.studies.stored_model import save_model


@dataclass(frozen=True)
class DiagnosisModel:
    """`known` has the tokens of the cohort, the commonest first, and then the embedding's."""

    features: str
    classifier: CodeClassifier
    known: NDArray[np.str_]


def fit_final(out: Path, sample: Sample, split: Split, model: str, embedding: Path | None) -> None:
    patients = sample.patients()
    lists = CodeLists.of(patients["codes"])
    (features, classifier), *_ = classifiers(model, embedding, None).items()
    classifier.set_params(random_state=split.model_seed)
    classifier.fit(lists, patients["is_case"], groups=patients["matched_set"])
    known = [lists.codes[at] for at in np.argsort(-lists.bag.sum(axis=0), kind="stable")]
    if embedding:
        known += stored_embedder(embedding).codes_.tolist()
    save_model(out, DiagnosisModel(features, classifier, np.array(list(dict.fromkeys(known)))))
