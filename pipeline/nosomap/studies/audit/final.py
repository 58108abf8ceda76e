"""Fits the headline model to all samples and their suggested labels, for new samples."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from nosomap.arrays import Codes, Floats, Values
from nosomap.methods.cross_fitting import inner_folds
from nosomap.methods.pmap_classifiers import PmapClassifier
from nosomap.methods.preparation import fill_values, filled
from nosomap.methods.som import FeatureSOM
from nosomap.storage.frames import read
from nosomap.studies.audit.cases import EVERYONE, Cases
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.audit.maps import imputed, new_map, standardise, top_share
from nosomap.studies.omics.reference import Reference
from nosomap.studies.omics.values import Matrix
from nosomap.studies.stored_model import save_model

_FOLDS = 5


@dataclass(frozen=True)
class AuditModel:
    """`calibrator` turns the classifier's scores into probabilities (Platt 1999)."""

    reference: Reference
    classes: list[str]
    fill: Values
    scaled: bool
    som: FeatureSOM
    classifier: PmapClassifier
    calibrator: LogisticRegression | None

    def classify(self, values: Values) -> tuple[Codes, Floats]:
        """For features x samples: each sample's class, and samples x classes of probabilities."""
        values, count = filled(values, self.fill), len(self.fill)
        if self.scaled:
            centre, spread = self.reference.centre[:count], self.reference.spread[:count]
            values = (values - centre[:, None]) / np.maximum(spread, 1e-30)[:, None]
        pmaps = self.som.transform(values.T)
        called = self.classifier.predict(pmaps)
        if self.calibrator is None:
            return called, np.eye(len(self.classes))[called]
        probabilities = np.zeros((len(called), len(self.classes)))
        scores = self.classifier.scores(pmaps, len(self.classes))
        probabilities[:, self.calibrator.classes_] = self.calibrator.predict_proba(scores)
        return called, probabilities


def _calibrator(scores: Floats, labels: Codes) -> LogisticRegression:
    """Platt's targets: one of n in a class belongs to it with chance (n + 1) / (n + 2).

    Scores that part the classes completely would otherwise give certainties.
    """
    classes, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    doubt = 1 / (sizes[own, None] + 2)
    targets = np.where(labels[:, None] == classes, 1 - doubt, doubt / (len(classes) - 1))
    every = np.repeat(scores, len(classes), axis=0), np.tile(classes, len(labels))
    return LogisticRegression(C=100, max_iter=1_000).fit(*every, targets.ravel())


def fit_final(
    out: Path, matrix: Matrix, ranked: Path, suggestions: Path, cases: Cases, job: AuditJob
) -> None:
    features, everyone = read(ranked), cases.splits[EVERYONE]
    kept = top_share(features["nsva"].to_numpy(), max(job.evaluation.percentages) / 100)
    rows = features["row"].to_numpy()[kept]
    values = imputed(matrix, rows, everyone, job)
    fill = fill_values(values, job.preparation.missing)
    reference = Reference.of(matrix, rows, values.mean(axis=1), values.std(axis=1))
    if job.preparation.scale:
        standardise(values, everyone)
    som = new_map(job).fit(values.T)
    pmaps, labels = som.codebook_.T, read(suggestions)["code"].to_numpy()

    def fitted(rows: Codes) -> PmapClassifier:
        classifier = PmapClassifier(job.evaluation.models[0], job.seed)
        return classifier.fit(pmaps[rows], labels[rows], cases.groups[rows])

    folds = inner_folds(labels, cases.groups, _FOLDS)
    tested, calibrator = folds.any(axis=0), None
    if len(np.unique(labels[tested])) > 1:
        scores = np.zeros((len(labels), len(cases.classes)))
        for held in folds:
            scores[held] = fitted(np.flatnonzero(~held)).scores(pmaps[held], len(cases.classes))
        calibrator = _calibrator(scores[tested], labels[tested])
    classifier, scaled = fitted(np.arange(len(labels))), job.preparation.scale
    save_model(out, AuditModel(reference, cases.classes, fill, scaled, som, classifier, calibrator))
