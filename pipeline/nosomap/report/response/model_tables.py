"""How well each model did, as tables."""

from collections.abc import Sequence
from functools import partial

from nosomap.report.page import Record, Table
from nosomap.report.titles import model_title
from nosomap.settings import with_holdout
from nosomap.storage.session import Session, literal

title = partial(model_title, "response")
METRICS = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "tpr": "Sensitivity",
    "tnr": "Specificity",
    "ppv": "Precision",
    "npv": "NPV",
    "f1": "F1",
    "brier": "Brier",
}


def model_order(db: Session, details: Record) -> list[str]:
    """The headline first, and a user's own classifiers after the job's."""
    found = [model for (model,) in db.rows("SELECT model FROM metrics WHERE metric = 'auc'")]
    return list(dict.fromkeys([*details["job"]["evaluation"]["models"], *found]))


def protocols(details: Record) -> Sequence[str]:
    return with_holdout(details["job"]["evaluation"]["protocols"])


def estimates(db: Session, protocol: str) -> dict[tuple[str, str], Record]:
    """By model and metric."""
    rows = db.records(f"FROM metrics WHERE protocol = {literal(protocol)} AND subgroup = 'all'")
    return {(row["model"], row["metric"]): row for row in rows}


def gains(db: Session, model: str) -> dict[str, Record]:
    """The model's holdout difference from each other model, by that model."""
    rows = db.records(f"FROM comparisons WHERE protocol = 'holdout' AND model = {literal(model)}")
    return {row["baseline"]: row for row in rows}


def p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 0.001 else "<0.001"


def _mean(row: Record | None, digits: int = 2) -> str:
    if row is None or row["value"] is None:
        return ""
    return f"{row['value']:.{digits}f}" + ("" if row["sd"] is None else f" ± {row['sd']:.2f}")


def with_spread(row: Record | None) -> str:
    if row is None or row["sd"] is None:
        return _mean(row)
    return f"{_mean(row)} ({row['low']:.2f} to {row['high']:.2f})"


def metric_table(db: Session, details: Record, protocol: str) -> Table:
    found = estimates(db, protocol)
    rows = [
        [title(model), *(with_spread(found.get((model, metric))) for metric in METRICS)]
        for model in model_order(db, details)
    ]
    return Table(("Model", *METRICS.values()), rows)


def short_table(db: Session, details: Record) -> Table:
    """For the terminal."""
    shown = [("holdout", metric) for metric in ("auc", "accuracy", "tpr", "tnr")]
    header = ["model (mean ± SD)", *(METRICS[metric] for _, metric in shown)]
    if "as_published" in protocols(details):
        shown.append(("as_published", "auc"))
        header.append("AUC as published (optimistic)")
    found = {protocol: estimates(db, protocol) for protocol in protocols(details)}
    rows = [
        [model, *(_mean(found[protocol].get((model, metric)), 3) for protocol, metric in shown)]
        for model in model_order(db, details)
    ]
    return Table(header, rows)


def comparison_table(db: Session, details: Record) -> Table:
    rows = [
        [
            f"{title(model)} − {title(other)}",  # noqa: RUF001
            METRICS[gain["metric"]],
            f"{gain['value']:+.3f}",
            f"{gain['low']:+.3f} to {gain['high']:+.3f}",
            p_value(gain["p"]),
        ]
        for model in model_order(db, details)
        if model != "covariates"
        for other, gain in gains(db, model).items()
    ]
    return Table(("Models", "Metric", "Difference", "95% interval", "p"), rows)
