"""The page, and the figures on it."""

import re
from collections.abc import Iterator
from typing import Any

from nosomap.report import appraisal
from nosomap.report.audit import figures, tables
from nosomap.report.audit.answer import DISTINCT_P, answer, suspects
from nosomap.report.audit.pmaps import pmap_cards
from nosomap.report.page import Table, columns, protocols, where
from nosomap.report.titles import model_title, protocol_title
from nosomap.storage.session import Session
from nosomap.storage.store import Schema


def contents(db: Session, run: Schema) -> dict[str, Any]:
    job = run.details["job"]
    height, width = job["map"]["grid"]
    painter = figures.MapPainter(height, width, job["map"]["topology"] == "hexagonal")
    subtypes = db.records("FROM subtypes")
    edges = db.records("FROM paths WHERE on_path ORDER BY source, target")
    units = columns(db, "SELECT u_distance, features FROM units ORDER BY unit")
    filters = [[step, f"{count:,}"] for step, count in run.details["filters"]]
    # The tables are of the largest share of the features, and never of the one that did best.
    largest = f"{max(job['evaluation']['percentages'])}%"
    return {
        "answer": answer(db, run.details),
        **pmap_cards(db, painter),
        "every_suspect": suspects(db),
        "classes": db.rows("SELECT given, count(*) FROM labels GROUP BY ALL ORDER BY ALL"),
        "pairs": tables.pairs(db),
        "self_test": tables.self_test(db),
        "subtypes": tables.subtypes(db),
        "distinct": db.value("SELECT p FROM clustering") <= DISTINCT_P,
        "confounders": tables.confounders(db),
        "som": db.records("FROM map")[0],
        "u_matrix": painter.heat(units["u_distance"], "Mean distance to neighbours"),
        "counts": painter.heat(units["features"], "Features"),
        "densities": subtypes and _densities(db),
        "paths": edges and figures.path_graph(subtypes, edges),
        "comparisons": list(_comparisons(db, job, largest)),
        "subgroups": _subgroups(db, run, largest),
        "filters": Table(("Features", "Remaining"), filters),
        "filtered_by_labels": any(re.fullmatch(r"ANOVA[^:]*", step) for step, _ in filters),
    }


def _subgroups(db: Session, run: Schema, largest: str) -> appraisal.Subgroups:
    first = run.details["job"]["evaluation"]["models"][0]
    shown = {
        f"{model_title('audit', model)}, {variant}": (
            "accuracy",
            where(protocol="holdout", features=largest, model=model, variant=variant),
        )
        for model, variant in ((first, "before"), (first, "after"), ("majority", "before"))
    }
    return appraisal.subgroups(db, run, "before", shown)


def _densities(db: Session) -> str:
    curves = db.rows("""
        SELECT subtype, list(value ORDER BY value), list(density ORDER BY value)
        FROM densities GROUP BY subtype ORDER BY subtype""")
    return figures.densities({name: (values, heights) for name, values, heights in curves})


def _comparisons(db: Session, job: dict[str, Any], largest: str) -> Iterator[dict[str, Any]]:
    for protocol in protocols(db):
        rows = db.records(f"""
            SELECT *, rtrim(features, '%')::INTEGER AS percent FROM metrics
            WHERE {where(protocol=protocol, subgroup="all", metric="d_index")}
            ORDER BY percent""")
        chance = next(
            r["value"] for r in rows if (r["model"], r["variant"]) == ("majority", "before")
        )
        own = sorted({row["model"] for row in rows} - {"majority"})
        drawn = {
            model_title("audit", model): figures.before_and_after(
                [row for row in rows if row["model"] == model], chance
            )
            for model in dict.fromkeys([*job["evaluation"]["models"], *own])
        }
        yield {
            "protocol": protocol,
            "title": protocol_title(protocol),
            "features": largest,
            "table": tables.models(db, protocol, largest),
            "figures": drawn,
        }
