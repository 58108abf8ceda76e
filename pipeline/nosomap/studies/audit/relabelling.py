"""Applies the job's relabelling rule, and tests it on planted flips."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Codes, Floats
from nosomap.methods.label_auditor import Verdicts, evidence_of, judge, suggest_labels
from nosomap.methods.subtypes import Clustering, Subtypes, leading_directions, relabel_by_subtype
from nosomap.studies.audit.cases import EVERYONE, Cases
from nosomap.studies.audit.filters import Selection
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.audit.maps import imputed, read_pmaps, standardise
from nosomap.studies.omics.values import Matrix

_PAIRS = {
    **dict.fromkeys(("first", "second"), pl.String),
    **dict.fromkeys(("accuracy", "gap", "flip_rate"), pl.Float64),
    **dict.fromkeys(("features", "abstained"), pl.String),
}
_FLIPS = {
    "repeat": pl.Int64,
    **dict.fromkeys(("sample_id", "given", "planted", "suggested"), pl.String),
}


@dataclass(frozen=True)
class Suggestions:
    labels: Codes
    confidence: Floats
    suspicion: Floats
    verdicts: Verdicts


Rule = Callable[[Codes], Suggestions]


def subtypes_of(pmaps: Floats, job: AuditJob) -> Subtypes:
    return Clustering(**job.subtypes.model_dump())(leading_directions(pmaps))


def subtype_rule(subtypes: Subtypes) -> Rule:
    def rule(given: Codes) -> Suggestions:
        labels, confidence = relabel_by_subtype(subtypes, given)
        suspicion = np.where(labels == given, 1 - confidence, confidence)
        return Suggestions(labels, confidence, suspicion, {})

    return rule


def mixture_rule(
    matrix: Matrix, selection: Selection, split: str, cases: Cases, job: AuditJob
) -> Rule:
    """A rule for the split's training samples. It never reads the others."""
    train = cases.splits[split]
    everyone = np.ones(train.sum(), bool)
    values = imputed(matrix.of_samples(train), selection.pool(split), everyone, job)
    spreads = standardise(values, everyone)
    evidence = evidence_of(values, matrix.units.kind, spreads, cases.groups[train])
    covariates = {name: cases.covariates[name][train] for name in cases.named}

    def rule(given: Codes) -> Suggestions:
        verdicts = judge(evidence, given, covariates, job.seed)
        return Suggestions(*suggest_labels(verdicts, given), verdicts)

    return rule


def audit_labels(
    out: Path, matrix: Matrix, selection: Selection, pmaps: Path, cases: Cases, job: AuditJob
) -> None:
    """Write `suggestions`, `pairs` and `self_test`."""
    if job.rule == "mixture":
        rule = mixture_rule(matrix, selection, EVERYONE, cases, job)
    else:
        rule = subtype_rule(subtypes_of(read_pmaps(pmaps, len(cases.ids)), job))
    found = rule(cases.given)
    columns = {"code": found.labels, "confidence": found.confidence, "suspicion": found.suspicion}
    pl.DataFrame(columns).write_parquet(out / "suggestions.parquet")
    pairs = [
        (*cases.names(np.array(pair)), v.accuracy, v.gap, v.flip_rate, v.features, v.reason or None)
        for pair, v in found.verdicts.items()
    ]
    pl.DataFrame(pairs, _PAIRS, orient="row").fill_nan(None).write_parquet(out / "pairs.parquet")
    _self_test(rule, found, cases, job).write_parquet(out / "self_test.parquet")


def _self_test(rule: Rule, found: Suggestions, cases: Cases, job: AuditJob) -> pl.DataFrame:
    """A row for each trusted sample that was flipped, or that the rule then changed."""
    trusted, classes = np.flatnonzero(found.labels == cases.given), len(cases.classes)
    count = min(max(round(job.self_test.flips * len(cases.given)), 1), len(trusted))
    rows = []
    for repeat in range(job.self_test.repeats):
        rng = np.random.default_rng([job.seed, repeat])
        planted, flipped = cases.given.copy(), rng.choice(trusted, count, replace=False)
        planted[flipped] = (planted[flipped] + rng.integers(1, classes, count)) % classes
        labels = cases.given, planted, rule(planted).labels
        rows += [
            (repeat, cases.ids[at], *(cases.classes[each[at]] for each in labels))
            for at in trusted
            if len({each[at] for each in labels}) > 1
        ]
    return pl.DataFrame(rows, _FLIPS, orient="row")
