"""The result of a diagnosis study in plain words."""

from collections.abc import Iterator

from nosomap.privacy import SMALLEST_SHOWN
from nosomap.report.answer import Answer, against
from nosomap.report.cells import interval
from nosomap.report.diagnosis.flow import controls_per_case, flows
from nosomap.report.diagnosis.model_tables import Result, code_label, results
from nosomap.report.diagnosis.model_tables import short_table as short_table
from nosomap.report.page import Record
from nosomap.storage.session import Session, literal

_DISORDERS = {
    "bipolar": "bipolar disorder",
    "bipolar_psychosis": "bipolar disorder or psychosis",
    "schizophrenia": "schizophrenia",
    "depression": "depression",
    "mood_or_psychotic": "a mood or psychotic disorder",
}
_WINDOWS = {
    "through_index": "Models saw the index stay and earlier ones, so this is detection at "
    "discharge and no early warning.",
    "before_index": "Models saw only the stays that had ended before the index stay began.",
    "all": "Models saw every stay, later ones too.",
}
# Mental disorder in pregnancy, and a personal history of one
_COMPANIONS = "^(6484|O9934|V11[01]|Z865)"
_GIVEAWAY_SHARE = 0.1
_GIVEAWAY_RATIO = 200


def answer(db: Session, details: Record) -> Answer:
    every, cohort = results(db), details["job"]["cohort"]
    headline, disorder = every[0], _name(cohort["cases"], "the cases")
    controls = _name(cohort.get("controls", {}), "matched controls")
    flow = flows(db)[0]
    (cases, others), prevalence = flow.sizes, flow.shown_prevalence(details["prevalence"])
    auc = headline.metrics["auc"]
    figure = (
        f"On patients that it had not seen, the model ranked a case above a control "
        f"{auc['value']:.0%} of the time (AUC {auc['value']:.3f}, 95% interval "
        f"{interval(auc, '.3f')}; chance is 0.5)."
    )
    points = []
    if headline.gain:
        points.append(against("a logistic regression on the same codes", "AUC", headline.gain))
    if auc["low"] > 0.5:
        points += _in_practice(headline, prevalence)
    context = [
        f"The model is “{headline.label}”, the first that the job names. The cohort has "
        f"{cases} cases and {others} matched controls. " + _WINDOWS[cohort["window"]],
        "The index stay is where the disorder was first coded, which is not its onset. These are "
        "associations in one source's billing codes: they show no cause, and have not been "
        "validated elsewhere.",
    ]
    return Answer(
        f"Can other diagnoses tell {disorder} from {controls}?",
        f"{_strength(auc)} {figure}",
        points,
        context,
        [*_warnings(db, every, cohort, cases.low)],
    )


def _name(codes: Record, otherwise: str) -> str:
    return _DISORDERS[codes["preset"]] if set(codes) == {"preset"} else otherwise


def _strength(auc: Record) -> str:
    if auc["low"] <= 0.5:
        return "There is no evidence that they can."
    if auc["value"] < 0.7:
        return "Only weakly."
    return "Yes, in part." if auc["value"] < 0.9 else "Yes."


def _in_practice(result: Result, prevalence: float) -> Iterator[str]:
    tpr, tnr, ppv = (result.metrics[name]["value"] for name in ("tpr", "tnr", "ppv_population"))
    if ppv is not None:
        yield (
            f"It flagged {tpr:.0%} of cases and {1 - tnr:.0%} of controls. In the source "
            f"population, where {100 * prevalence:.2g}% are cases, the same rates would make "
            f"{ppv:.0%} of the flagged patients true cases, or fewer if those who could not be "
            "controls are flagged more often."
        )


def _warnings(db: Session, every: list[Result], cohort: Record, cases: int) -> Iterator[str]:
    if cohort["window"] == "all":
        yield "These figures are optimistic: window = 'all' lets models see the future."
    companions = db.value(
        f"SELECT max(cases) FROM code_scores WHERE regexp_matches(code, {literal(_COMPANIONS)})"
    )
    if "preset" in cohort["cases"] and (companions or 0) >= SMALLEST_SHOWN:
        yield (
            "Models saw codes that say a patient has some mental disorder, and that coders add "
            "beside the hidden ones. To see how much rests on them, run again with cohort.hide = "
            '{ icd9 = ["648.4", "V11.0", "V11.1"], icd10 = ["O99.34", "Z86.5"] }.'
        )
    giveaways = db.records(f"""
        FROM code_scores
        WHERE cases >= {max(_GIVEAWAY_SHARE * cases, 2 * SMALLEST_SHOWN)}
            AND cases > {_GIVEAWAY_RATIO} * controls / {controls_per_case(every[0].variant)}
        ORDER BY cases DESC LIMIT 5""")
    if giveaways:
        listed = ", ".join(f"{code_label(row)} ({row['title'] or 'no title'})" for row in giveaways)
        yield (
            f"Many cases and almost no controls have {listed}. If that restates the case "
            "definition, the figures are too high: add it to cohort.hide."
        )
