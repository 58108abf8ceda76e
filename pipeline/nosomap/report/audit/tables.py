"""The tables of a label audit's report."""

from nosomap.report.cells import confidence, gain, number, with_interval
from nosomap.report.page import Table, where
from nosomap.report.titles import model_title
from nosomap.storage.session import Session

_METRICS = {
    "d_index": "d-index",
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}


def pairs(db: Session) -> Table:
    rows = [
        [
            f"{r['first']} against {r['second']}",
            number(r["accuracy"], ".0%"),
            *(("", "") if r["abstained"] else (f"{r['gap']:.1f}", confidence(r["flip_rate"]))),
            f"Not judged: {r['abstained']}"
            if r["abstained"]
            else f"Judged on {r['features']} features",
        ]
        for r in db.records("FROM pairs")
    ]
    return Table(("Classes", "Told apart", "Gap (SD)", "Labels wrong", "Outcome"), rows)


def self_test(db: Session) -> Table:
    counted = db.rows("""
        SELECT given, planted, count(*), count_if(suggested != planted), count_if(suggested = given)
        FROM self_test WHERE given != planted GROUP BY ALL ORDER BY ALL""")
    rows = [
        [f"{given} to {planted}", str(count), f"{found / count:.0%}", f"{restored / count:.0%}"]
        for given, planted, count, found, restored in counted
    ]
    return Table(("Flipped from", "Flips", "Noticed", "Restored"), rows)


def subtypes(db: Session) -> Table:
    rows = [
        [r["subtype"], str(r["samples"]), f"{r['purity']:.0%}"]
        + [number(r[name], ".2f") for name in ("skewness", "kurtosis", "entropy")]
        for r in db.records("FROM subtypes")
    ]
    header = (
        "Subtype",
        "Samples",
        "Given that label",
        "Skewness",
        "Excess kurtosis",
        "Entropy (bits)",
    )
    return Table(header, rows)


def confounders(db: Session) -> Table:
    rows = [
        [
            r["covariate"],
            "Confounder" if r["flagged"] else "Not flagged",
            ", ".join(r["subtypes"]),
            number(r["most_explained"], ".0%"),
            f"{r['explains_label']:.0%} (p = {r['label_p']:.2g})",
        ]
        for r in db.records(
            "FROM confounders ORDER BY flagged DESC, most_explained DESC, covariate"
        )
    ]
    header = (
        "Covariate",
        "Outcome",
        "Subtypes that it explains",
        "Most of a subtype",
        "Of the label",
    )
    return Table(header, rows)


def models(db: Session, protocol: str, features: str) -> Table:
    own = where(protocol=protocol, features=features)
    found = {
        (r["model"], r["variant"], r["metric"]): r
        for r in db.records(f"FROM metrics WHERE {own} AND subgroup = 'all'")
    }
    gains = {
        r["model"]: r for r in db.records(f"FROM comparisons WHERE {own} AND metric = 'd_index'")
    }
    rows = [
        [
            f"{model_title('audit', model)}, {variant}",
            *(with_interval(found.get((model, variant, metric))) for metric in _METRICS),
            gain(gains.get(model)) if variant == "after" else "",
        ]
        for model, variant in dict.fromkeys(key[:2] for key in found)
    ]
    return Table(("Model", *_METRICS.values(), "Gain in d-index"), rows)
