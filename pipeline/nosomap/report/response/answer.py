"""The result of a response study in plain words."""

from collections.abc import Iterator

from nosomap.evaluation.permutation import LEVEL
from nosomap.report.answer import Answer, against
from nosomap.report.cells import interval
from nosomap.report.page import Record
from nosomap.report.response.model_tables import (
    METRICS,
    estimates,
    gains,
    model_order,
    title,
)
from nosomap.report.response.model_tables import short_table as short_table
from nosomap.storage.session import Session

_BASELINES = {
    "majority": "always answering the commoner class",
    "covariates": "the covariates alone",
    "logistic": "a logistic regression on all genes",
}
_FEW_POSITIVES = 30


def sample_sizes(db: Session) -> tuple[int, int]:
    """The positive samples, and all."""
    return db.rows("SELECT count(*) FILTER (is_case), count(*) FROM sample_checks")[0]


def has_learned(db: Session, details: Record) -> bool:
    test, headline = details["permutation_test"], model_order(db, details)[0]
    auc = estimates(db, "holdout")[headline, "auc"]["value"]
    return test is not None and test["p"] <= LEVEL + 1e-12 and auc > 0.5


def answer(db: Session, details: Record) -> Answer:
    headline, test = model_order(db, details)[0], details["permutation_test"]
    negative, positive = details["classes"]
    auc = estimates(db, "holdout")[headline, "auc"]
    cases, samples = sample_sizes(db)
    learned = has_learned(db, details)
    repeats = details["job"]["evaluation"]["repeats"]
    spread = f"; 95% of replicates fell from {interval(auc, '.2f')}"
    figure = (
        f"On samples that it had not seen, the headline model ({title(headline)}) had a mean "
        f"AUC of {auc['value']:.3f} (chance is 0.5{spread if repeats > 1 else ''})."
    )
    context = [
        f"There are {samples} samples"
        + (f" in {details['people']} groups" if details["people"] < samples else "")
        + f", and {cases} are {positive}. "
        + (
            "With so few of one class, a real but modest signal can be missed, and every figure "
            "is rough. "
            if min(cases, samples - cases) < _FEW_POSITIVES
            else ""
        )
        + "This is an association in one dataset: it shows no cause, a batch that follows the "
        "label would look the same, and it has not been validated elsewhere.",
    ]
    lead = "Yes." if learned else "There is no evidence that it does." if test else "Not tested."
    # Labels are shuffled within strata, so the test credits nothing that the strata give.
    strata = " and ".join(details["strata"]) if test else ""
    beyond = f" beyond {strata}" if strata else ""
    if strata and not learned:
        lead = f"There is no evidence that expression adds to {strata}."
    return Answer(
        f"Does expression predict {details['label']} ({positive} against {negative}){beyond}?",
        f"{lead} {figure}",
        [_shuffled(details), *_against_baselines(gains(db, headline))],
        context,
        [*_warnings(db, repeats)],
    )


def _shuffled(details: Record) -> str:
    if not (test := details["permutation_test"]):
        return (
            "No permutation test was run, so this does not say whether anything was learned: "
            "with few samples, pure noise can give a mean AUC far from 0.5. Set "
            "evaluation.permutations = 199, with a headline model other than majority."
        )
    within = f" within {', '.join(details['strata'])}" if details["strata"] else ""
    return (
        f"With the labels shuffled{within}, the whole pipeline did as well in {test['as_good']} "
        f"of {test['permutations']} permutations (p = {test['p']:.3g})."
    )


def _against_baselines(found: dict[str, Record]) -> Iterator[str]:
    for baseline, name in _BASELINES.items():
        if gain := found.get(baseline):
            metric = METRICS[gain["metric"]].replace("Accuracy", "accuracy")
            yield against(name, metric, gain)


def _warnings(db: Session, repeats: int) -> Iterator[str]:
    if twins := db.rows("SELECT sample_id, twin FROM sample_checks WHERE sample_id < twin"):
        yield (
            f"{len(twins)} pair(s) of samples are far more alike than any others, such as "
            f"{twins[0][0]} and {twins[0][1]}. If they are from one person, these figures are too "
            "high: set group, or keep one of each with where. See twin in sample_checks."
        )
    fallbacks, unseen = db.rows("""
        SELECT count(*) FILTER (biclusters = 0), count(*) FILTER (unseen_levels > 0)
        FROM replicates WHERE protocol = 'holdout'""")[0]
    if fallbacks:
        yield (
            f"In {fallbacks} of {repeats} replicates plaid found no bicluster, and principal "
            "components of all selected genes stood in for the representatives."
        )
    if unseen:
        yield (
            f"In {unseen} of {repeats} replicates a test sample had a covariate's level that "
            "training lacked. The models treated it as unknown."
        )
