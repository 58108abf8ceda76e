"""The page, and the figures on it."""

from itertools import groupby
from typing import Any

import numpy as np

from nosomap.report import appraisal, curves
from nosomap.report.diagnosis import figures
from nosomap.report.diagnosis.answer import answer
from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.diagnosis.flow import controls_per_case, flows
from nosomap.report.diagnosis.model_tables import Result, branch_table, metric_tables, results
from nosomap.report.page import Table, columns
from nosomap.storage.session import Session
from nosomap.storage.store import Schema

_ONE_INPUT = ("x", "x_pdf")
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


def contents(db: Session, run: Schema) -> dict[str, Any]:
    every, cohorts, code_roles = results(db), list(cohort_tables(db)), _code_roles(db)
    headline, designs, flow = every[0], list(metric_tables(every)), flows(db)[0]
    of_design = [result for result in every if result.design == headline.design]
    drawn = {r.label: r.where for r in of_design if r is headline or r.features not in _ONE_INPUT}
    share_of_cases = 1 / (1 + controls_per_case(headline.variant))
    by_subgroup = {"auc": "AUC", "tpr": "TPR", "tnr": "TNR"} | appraisal.CALIBRATION
    code_lists = [
        [_ROLES[role], f"ICD-{version}", prefixes]
        for role, lists in code_roles.items()
        for version, prefixes in lists
    ]
    return {
        "answer": answer(db, run.details),
        "headline": headline,
        "sizes": flow.sizes,
        "prevalence": flow.shown_prevalence(run.details["prevalence"]),
        "cohorts": cohorts,
        "designs": designs,
        "branches": [
            (first, [branch_table(db, first, arm) for arm in ("case", "control")])
            for first, _ in designs
            if "branches" in run.tables
        ],
        "figures": {
            "balance": figures.balance(cohorts[0].differences),
            **_prediction_figures(db, headline),
            "roc": curves.roc(db, drawn),
            "precision_recall": curves.precision_recall(db, drawn, share_of_cases),
            **_code_figures(db),
        },
        "calibration": appraisal.calibration_table(db, {r.label: r.where for r in of_design}),
        "benefit": curves.benefit(db, run, drawn),
        "subgroups": appraisal.subgroups(
            db,
            run,
            headline.variant,
            {title: (metric, headline.where) for metric, title in by_subgroup.items()},
        ),
        "code_roles": code_roles,
        "code_lists": Table(("Codes that", "Version", "Prefixes"), code_lists),
        "custom_sql": any(
            "sql" in run.details["job"]["cohort"].get(role, ())
            for role in ("cases", "include", "exclude")
        ),
    }


def _prediction_figures(db: Session, headline: Result) -> dict[str, str]:
    # Each patient once, from the first repeat that tested them
    probability, is_case = columns(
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


def _code_figures(db: Session) -> dict[str, str]:
    drawn = {}
    density, cases, controls = columns(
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


def _code_roles(db: Session) -> dict[str, list[tuple[int, str]]]:
    listed = db.rows("""
        SELECT role, icd_version, string_agg(
            concat_ws('-', first_prefix, nullif(last_prefix, first_prefix)), ', '
            ORDER BY first_prefix
        ) FROM code_ranges GROUP BY ALL ORDER BY ALL""")
    by_role = groupby(listed, key=lambda row: row[0])
    return {role: [row[1:] for row in rows] for role, rows in by_role}
