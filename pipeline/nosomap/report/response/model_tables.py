"""How well each model did, as tables."""

from functools import partial

from nosomap.report.cells import interval, p_value, with_sd, with_spread
from nosomap.report.page import Record, Table, protocols, where
from nosomap.report.titles import model_title
from nosomap.storage.session import Session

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


def estimates(db: Session, protocol: str) -> dict[tuple[str, str], Record]:
    """By model and metric."""
    rows = db.records(f"FROM metrics WHERE {where(protocol=protocol, subgroup='all')}")
    return {(row["model"], row["metric"]): row for row in rows}


def gains(db: Session, model: str) -> dict[str, Record]:
    """The model's holdout difference from each other model, by that model."""
    rows = db.records(f"FROM comparisons WHERE {where(protocol='holdout', model=model)}")
    return {row["baseline"]: row for row in rows}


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
    found = {protocol: estimates(db, protocol) for protocol in protocols(db)}
    if "as_published" in found:
        shown.append(("as_published", "auc"))
        header.append("AUC as published (optimistic)")
    rows = [
        [
            model,
            *(with_sd(found[protocol].get((model, metric)), ".3f") for protocol, metric in shown),
        ]
        for model in model_order(db, details)
    ]
    return Table(header, rows)


def comparison_table(db: Session, details: Record) -> Table:
    rows = [
        [
            f"{title(model)} − {title(other)}",  # noqa: RUF001
            METRICS[gain["metric"]],
            f"{gain['value']:+z.3f}",
            interval(gain, "+z.3f"),
            p_value(gain["p"]),
        ]
        for model in model_order(db, details)
        if model != "covariates"
        for other, gain in gains(db, model).items()
    ]
    return Table(("Models", "Metric", "Difference", "95% interval", "p"), rows)
