"""The result of a label audit in plain words."""

from collections.abc import Iterator, Sequence

from nosomap.report.answer import Answer
from nosomap.report.cells import confidence
from nosomap.report.page import Record, Table
from nosomap.storage.session import Session

DISTINCT_P = 0.05
_PRINTED = 15
_SETTLES = 0.99


def short_table(db: Session, details: Record) -> Table:
    header, rows = suspects(db)
    return Table(("Most suspect samples", *header[1:]), rows[:_PRINTED])


def suspects(db: Session) -> Table:
    changed = db.records("FROM labels WHERE given != suggested ORDER BY rank")
    rows = [
        [r["sample_id"], r["given"], r["suggested"], confidence(r["confidence"])] for r in changed
    ]
    return Table(("Sample", "Given", "Suggested", "Confidence"), rows)


def answer(db: Session, details: Record) -> Answer:
    samples, changed = db.rows("SELECT count(*), count_if(given != suggested) FROM labels")[0]
    pairs = db.records("FROM pairs")
    skipped = [pair for pair in pairs if pair["abstained"]]
    if changed:
        verb = "is" if changed == 1 else "are"
        verdict = (
            f"{changed} of {samples} labels {verb} probably wrong. Check those samples against "
            "your records: the data cannot tell a wrong label from an atypical sample."
        )
    elif pairs and len(skipped) == len(pairs):
        verdict = "These data cannot say, so no change is suggested."
    else:
        verdict = f"None of the {samples} labels looks wrong" + (
            ", where the classes could be judged." if skipped else "."
        )
    noticed = db.value(
        "SELECT avg((suggested != planted)::INT) FROM self_test WHERE planted != given"
    )
    if noticed is not None and noticed < 0.5 and len(skipped) < max(len(pairs), 1):
        verdict += f" But the audit is weak here: it noticed {noticed:.0%} of planted flips."
        if details["job"]["covariates"]:
            verdict += " A listed covariate that goes with the label can make it abstain."
    points = [*_abstentions(skipped), *_self_test(db, details), _subtypes(db, details)]
    question = f"Are any labels in “{details['label']}” wrong?"
    return Answer(question, verdict, points, [], [*_warnings(db, details)])


def _abstentions(skipped: Sequence[Record]) -> Iterator[str]:
    for reason in dict.fromkeys(pair["abstained"] for pair in skipped):
        names = [f"{p['first']} against {p['second']}" for p in skipped if p["abstained"] == reason]
        listed = "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if names[4:] else "")
        yield f"Not judged, because {reason}: {listed}."


def _self_test(db: Session, details: Record) -> Iterator[str]:
    planted, restored, harmed = db.rows("""
        SELECT count_if(planted != given), count_if(planted != given AND suggested = given),
            count_if(planted = given) FROM self_test""")[0]
    if planted:
        rounds = details["job"]["self_test"]["repeats"]
        yield (
            f"In a self-test of {rounds} round{'s' * (rounds != 1)}, it restored "
            f"{restored} of {planted} labels that were flipped on purpose "
            f"({restored / planted:.0%}), and changed {harmed} that were not."
        )


def _subtypes(db: Session, details: Record) -> str:
    count, p = db.rows("SELECT (SELECT count(*) FROM subtypes), p FROM clustering")[0]
    if count < 2:
        return "The pMAPs do not fall into subtypes."
    if p > DISTINCT_P:
        return (
            f"Clustering cuts the pMAPs into {count} groups, but they are no evidence of subtypes: "
            f"one smooth cloud of samples often gives groups as clear (p = {p:.2f})."
        )
    return (
        f"The pMAPs fall into {count} subtypes, more clearly than one smooth cloud of samples "
        f"would (p = {p:.3g})."
    )


def _warnings(db: Session, details: Record) -> Iterator[str]:
    odd = db.rows("SELECT sample_id FROM labels WHERE outlier AND given != suggested ORDER BY rank")
    if odd:
        yield (
            f"Far from the suggested class too: {', '.join(name for (name,) in odd[:10])}. Such a "
            "sample may be a failed assay and no swap, and its confidence is overstated."
        )
    covariates = db.records("FROM confounders")
    for row in covariates:
        name = row["covariate"]
        if row["flagged"]:
            yield (
                f"Confounder: '{name}' explains {', '.join(row['subtypes'])} better than the label "
                "does. Those groups may reflect it, and not the disease."
            )
        if row["label_p"] < 0.01 and row["explains_label"] > _SETTLES:
            yield (
                f"'{name}' settles the label. If it is a batch or a site, and no other name for "
                "the classes, these data cannot tell its effect from theirs."
            )
        elif row["label_p"] < 0.01 and row["explains_label"] > 0.1:
            yield (
                f"The label itself goes with '{name}' (p = {row['label_p']:.1g}), so a suspect may "
                "only be unusual in that."
                + (
                    ""
                    if details["job"]["covariates"]
                    else " List it in covariates to guard against that."
                )
            )
    if not covariates:
        yield "The samples have no covariate to test, so batches have not been ruled out."
    if details["job"]["rule"] == "subtypes":
        yield (
            "The paper's rule gave these labels. It never abstains, and it changes right labels "
            "wherever a subtype mixes classes."
        )
