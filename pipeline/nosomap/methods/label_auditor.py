"""Finds the samples whose labels are probably wrong."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from nosomap.arrays import Codes, Floats, Values
from nosomap.errors import NosomapError
from nosomap.methods.label_pairs import Verdict, judge_pair
from nosomap.methods.label_scores import Evidence
from nosomap.methods.preparation import Preparation
from nosomap.methods.units import Kind, Log

Verdicts = dict[tuple[int, int], Verdict]


class LabelAuditor(BaseEstimator):
    """Suggests a label for each sample, from the other samples. X is samples x features.

    It judges each pair of classes apart, and abstains where they overlap or where shuffled labels
    fit as well. X is prepared by `Preparation(log=log)`. Samples of one of the `groups` do not
    vouch for each other. `covariates` maps a name to one level per sample; a pair is not judged
    if the data follow one of them more closely than the labels.

    Fitted, one per sample: `suggested_labels_`; `confidence_` in that label; and `suspicion_`,
    the probability that the given label is wrong. `ranking_` lists the samples, most suspect
    first. `abstentions_` says, by pair of classes, why it was not judged.
    """

    def __init__(self, *, log: Log = "auto", random_state: Any = 0) -> None:
        self.log = log
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, groups: Any = None, covariates: Mapping[str, Any] | None = None
    ) -> Self:
        _check_shapes(X, y)
        floats = [np.float64, np.float32]
        X, y = validate_data(self, X, y, dtype=floats, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, given = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise NosomapError(f"y has only one class, '{y[0]}'. An audit needs at least two.")
        levels = {
            name: np.unique(np.asarray(values, dtype=str), return_inverse=True)[1]
            for name, values in (covariates or {}).items()
        }
        people = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        check_consistent_length(y, people, *levels.values())
        preparation = Preparation(log=self.log)
        prepared = preparation.fit_transform(X).T
        evidence = evidence_of(prepared, preparation.kind_, preparation.scale_, people)
        seed = int(check_random_state(self.random_state).randint(2**31))
        verdicts = judge(evidence, given, levels, seed)
        suggested, self.confidence_, self.suspicion_ = suggest_labels(verdicts, given)
        self.suggested_labels_ = self.classes_[suggested]
        self.ranking_ = np.argsort(-self.suspicion_, kind="stable")
        names = self.classes_.tolist()
        self.abstentions_ = {
            (names[a], names[b]): verdict.reason
            for (a, b), verdict in verdicts.items()
            if verdict.reason
        }
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _check_shapes(X: Any, y: Any) -> None:
    if y is None or len(getattr(X, "shape", ())) != 2:
        return
    labels = np.asarray(y, dtype=object).ravel()
    if X.shape[0] != len(labels) == X.shape[1]:
        raise NosomapError(f"X is features x samples, for {len(labels)} labels. Give X.T.")
    if missing := sum(str(label) in ("None", "nan", "<NA>") for label in labels):
        raise NosomapError(f"y has no label (NaN or None) for {missing} samples. Leave them out.")


def evidence_of(prepared: Values, kind: Kind, spreads: Values, groups: Codes) -> Evidence:
    """`prepared` is standardised features x samples, and `spreads` were their deviations.

    Logged intensities and counts share one unit, the fold change, so those that vary more count
    for more. Other features may each have a unit of their own, and count alike.
    """
    return Evidence.of(prepared, spreads if kind in ("intensities", "counts") else None, groups)


def judge(evidence: Evidence, given: Codes, covariates: Mapping[str, Codes], seed: int) -> Verdicts:
    """A verdict on each pair of classes. `given` numbers the classes from 0."""

    classes = int(given.max()) + 1

    def pair(a: int, b: int, suggested: Codes) -> Verdict:
        members = np.flatnonzero(np.isin(given, (a, b)) & np.isin(suggested, (a, b)))
        in_second = given[members] == b
        return judge_pair(evidence, members, in_second, classes, covariates, seed)

    verdicts = {(a, b): pair(a, b, given) for a, b in combinations(range(classes), 2)}
    # Samples of a third class blur a pair, so judge it again without those that were found.
    suggested = suggest_labels(verdicts, given)[0]
    for a, b in verdicts:
        if (np.isin(given, (a, b)) & ~np.isin(suggested, (a, b))).any():
            again = pair(a, b, suggested)
            if not again.reason:
                verdicts[a, b] = again
    return verdicts


def suggest_labels(verdicts: Verdicts, given: Codes) -> tuple[Codes, Floats, Floats]:
    """Each sample's suggested class, the confidence in it, and P(the given label is wrong)."""
    classes = max(b for _, b in verdicts) + 1
    doubt, rivals = np.zeros((len(given), classes)), np.ones((len(given), classes))
    for (a, b), verdict in verdicts.items():
        for own, other in ((a, b), (b, a)):
            doubt[given == own, other] = verdict.doubt(in_second=own == b)[given == own]
        outside = (given != a) & (given != b)
        second = expit(np.clip(verdict.log_odds[outside], -30, 30))
        rivals[outside, a] *= 1 - second
        rivals[outside, b] *= second
    suspicion = doubt.max(axis=1)
    # A sample can be clearly no control, and yet of either disease.
    shares = (doubt + 1e-300 * (np.arange(classes) != given[:, None])) * np.maximum(rivals, 1e-8)
    shares /= shares.sum(axis=1, keepdims=True)
    changed = suspicion > 0.5
    suggested = np.where(changed, shares.argmax(axis=1), given)
    return suggested, np.where(changed, suspicion * shares.max(axis=1), 1 - suspicion), suspicion
