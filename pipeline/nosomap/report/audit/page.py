"""The page, and the pMAPs on it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from nosomap.report.audit import figures, tables
from nosomap.report.audit.answer import DISTINCT_P, answer, percent
from nosomap.report.figures import styled
from nosomap.report.page import Table, fill, reading
from nosomap.report.titles import model_title
from nosomap.storage.session import Session, literal
from nosomap.storage.store import Schema

_MOST_SUSPECTS, _RUNNERS_UP, _PER_SUBTYPE = 60, 3, 28


def render(run: Schema) -> str:
    job = run.details["job"]
    rows, columns = job["map"]["grid"]
    painter = figures.MapPainter(rows, columns, job["map"]["topology"] == "hexagonal")
    with reading(run) as db, styled():
        subtypes = db.records("FROM subtypes")
        edges = db.records("FROM paths WHERE on_path ORDER BY source, target")
        units = db.connection.sql("FROM units ORDER BY unit").fetchnumpy()
        filters = [[step, f"{count:,}"] for step, count in run.details["filters"]]
        return fill(
            "audit.html",
            run=run,
            job=job,
            answer=answer(db, run.details),
            **_pmaps(db, painter),
            pairs=tables.pairs(db),
            self_test=tables.self_test(db),
            subtypes=tables.subtypes(db),
            distinct=db.value("SELECT p FROM clustering") <= DISTINCT_P,
            confounders=tables.confounders(db),
            som=db.records("FROM map")[0],
            u_matrix=painter.heat(np.asarray(units["u_distance"]), "Mean distance to neighbours"),
            counts=painter.heat(np.asarray(units["features"], dtype=float), "Features"),
            densities=subtypes and _densities(db),
            paths=edges and figures.path_graph(subtypes, edges),
            comparisons=list(_comparisons(db, job)),
            filters=Table(("Features", "Remaining"), filters),
            filtered_by_labels=any(re.fullmatch(r"ANOVA[^:]*", step) for step, _ in filters),
            resolved=json.dumps(job, indent=1, ensure_ascii=False),
        )


def _pmaps(db: Session, painter: figures.MapPainter) -> dict[str, Any]:
    samples = db.records("FROM labels ORDER BY rank")
    ordered = "SELECT value FROM pmaps JOIN labels USING (sample_id) ORDER BY rank, unit"
    pmaps = np.asarray(db.connection.sql(ordered).fetchnumpy()["value"]).reshape(len(samples), -1)
    pmaps = pmaps - pmaps.mean(axis=0)
    limit = max(float(np.quantile(np.abs(pmaps), 0.99)), 1e-12)
    given, suggested, subtype = (
        np.array([sample[name] or "" for sample in samples])
        for name in ("given", "suggested", "subtype")
    )
    trusted = given == suggested
    means = {
        name: painter.pmap(pmaps[chosen].mean(axis=0), limit)
        for name in np.unique(given).tolist()
        if (chosen := trusted & (given == name)).any()
    }

    def card(at: int) -> dict[str, Any]:
        shown = {name: percent(samples[at][name]) for name in ("confidence", "suspicion")}
        return {**samples[at], **shown, "image": painter.pmap(pmaps[at], limit)}

    def gallery(name: str) -> dict[str, Any]:
        members = np.flatnonzero(subtype == name)
        return {
            "name": name,
            "size": len(members),
            "mean": painter.pmap(pmaps[members].mean(axis=0), limit),
            "cards": [card(at) for at in members[:_PER_SUBTYPE]],
        }

    judged = db.value("SELECT count(*) = 0 OR count(abstained) < count(*) FROM pairs")
    return {
        "suspects": [card(at) for at in np.flatnonzero(~trusted)[:_MOST_SUSPECTS]],
        "changed": int((~trusted).sum()),
        "runners_up": [card(at) for at in np.flatnonzero(trusted)[: _RUNNERS_UP * judged]],
        "means": means,
        "limit": limit,
        "galleries": [gallery(name) for name in sorted(set(subtype), key=lambda s: (not s, s))],
    }


def _densities(db: Session) -> str:
    curves = db.rows("""
        SELECT subtype, list(value ORDER BY value), list(density ORDER BY value)
        FROM densities GROUP BY subtype ORDER BY subtype""")
    return figures.densities({name: (values, heights) for name, values, heights in curves})


def _comparisons(db: Session, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The table is of the largest share of the features, and never of the one that did best."""
    largest = f"{max(job['evaluation']['percentages'])}%"
    for protocol in dict.fromkeys(["holdout", *job["evaluation"]["protocols"]]):
        rows = db.records(f"""
            SELECT *, rtrim(features, '%')::INTEGER AS percent FROM metrics
            WHERE protocol = {literal(protocol)} AND subgroup = 'all' AND metric = 'd_index'
            ORDER BY percent""")
        chance = next(
            r["value"] for r in rows if (r["model"], r["variant"]) == ("majority", "before")
        )
        own = sorted({row["model"] for row in rows} - {"majority"})
        drawn = {
            model_title("audit", model): figures.before_and_after(
                [row for row in rows if row["model"] == model], chance, "d-index"
            )
            for model in dict.fromkeys([*job["evaluation"]["models"], *own])
        }
        table = tables.models(db, protocol, largest)
        yield {"protocol": protocol, "features": largest, "table": table, "figures": drawn}
