"""The page, and the figures on it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from nosomap.errors import NosomapError
from nosomap.report import figures
from nosomap.report.diagnosis.answer import answer
from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.diagnosis.model_tables import Result, branch_table, metric_tables, results
from nosomap.report.page import Table, fill, reading
from nosomap.storage.session import Session, literal
from nosomap.storage.store import Schema

_ROLES = {
    "cases": "Make a case",
    "controls": "Make a control",
    "related": "Bar a control",
    "hide": "Hidden on request",
    "include": "Required of everybody",
    "exclude": "Exclude a patient",
    "cases_sql": "Traced from the cases' SELECT",
    "include_sql": "Traced from the inclusion SELECT",
}


def render(run: Schema) -> str:
    if "metrics" not in run.tables:
        raise NosomapError(
            f"'{run.name}' is only a cohort, and has no report. Make one with: nosomap run JOB.toml"
        )
    with reading(run) as db, figures.styled():
        every, cohorts = results(db), list(cohort_tables(db))
        designs = list(metric_tables(every))
        branches = [
            (first, [branch_table(db, first, arm) for arm in ("case", "control")])
            for first, _ in designs
            if "branches" in run.tables
        ]
        return fill(
            "diagnosis.html",
            run=run,
            job=run.details["job"],
            answer=answer(db, run.details),
            headline=every[0],
            cohorts=cohorts,
            designs=designs,
            branches=branches,
            figures={
                "balance": figures.balance(cohorts[0].differences),
                **_prediction_figures(db, every[0]),
                **_curve_figures(
                    db, [result for result in every if result.design == every[0].design]
                ),
                **_code_figures(db),
            },
            code_lists=_code_lists(db),
            resolved=json.dumps(_without_sql(run.details["job"]), indent=1, ensure_ascii=False),
        )


def _columns(db: Session, sql: str) -> dict[str, figures.Floats]:
    found = db.connection.sql(sql).fetchnumpy()
    return {name: np.asarray(values, dtype=float) for name, values in found.items()}


def _prediction_figures(db: Session, headline: Result) -> dict[str, str]:
    # Each patient once, from the first repeat that tested them
    probability, is_case = _columns(
        db,
        f"""SELECT arg_min(probability, repeat) AS probability, is_case FROM predictions
        WHERE {headline.where} GROUP BY subject_id, is_case ORDER BY md5(subject_id::VARCHAR)""",
    ).values()
    bounded = np.clip(probability, 1e-3, 1 - 1e-3)
    log_odds = np.log(bounded / (1 - bounded))
    return {
        "scores": figures.densities(log_odds, is_case, 1 - is_case, "Predicted log odds of a case"),
        "calibration": figures.calibration(probability, is_case),
    }


def _curve_figures(db: Session, of_design: Sequence[Result]) -> dict[str, str]:
    shown = [of_design[0], *(r for r in of_design[1:] if r.features not in ("x", "x_pdf"))]
    share = 1 / (1 + int(shown[0].variant.split(":")[1]))
    axes = {
        "roc": ("False-positive rate", "True-positive rate", (0.0, 1.0)),
        "precision_recall": ("Recall", "Precision", (share, share)),
    }
    select = "SELECT x, y, low, high FROM curves WHERE {} AND curve = {} ORDER BY x"
    return {
        curve: figures.curves(
            {r.label: _columns(db, select.format(r.where, literal(curve))) for r in shown}, *labels
        )
        for curve, labels in axes.items()
    }


def _code_figures(db: Session) -> dict[str, str]:
    drawn = {}
    density, cases, controls = _columns(
        db, "SELECT log_density, cases, controls FROM code_scores WHERE log_density IS NOT NULL"
    ).values()
    if len(density) > 1:
        label = "Log KDE likelihood of a diagnosis"
        drawn["likelihoods"] = figures.densities(density, cases, controls, label)
    if mapped := db.records(
        "FROM code_scores WHERE x IS NOT NULL ORDER BY cases + controls DESC, code"
    ):
        drawn["map"] = figures.code_map(mapped)
    return drawn


def _code_lists(db: Session) -> Table:
    listed = db.rows("""
        SELECT role, icd_version, string_agg(
            concat_ws('-', first_prefix, nullif(last_prefix, first_prefix)), ', '
            ORDER BY first_prefix
        ) FROM code_ranges GROUP BY ALL ORDER BY ALL""")
    rows = [[_ROLES[role], f"ICD-{version}", prefixes] for role, version, prefixes in listed]
    return Table(("Codes that", "Version", "Prefixes"), rows)


def _without_sql(settings: Any) -> Any:
    """A job's own SQL can name patients, so it stays in the workspace."""
    if not isinstance(settings, dict):
        return settings
    return {
        key: "(in the run's manifest.json)" if key == "sql" else _without_sql(value)
        for key, value in settings.items()
    }
