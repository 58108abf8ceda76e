"""The page, and the pMAPs on it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from nosomap.report import appraisal
from nosomap.report.audit import figures, tables
from nosomap.report.audit.answer import DISTINCT_P, answer, percent, suspects
from nosomap.report.figures import from_template, short
from nosomap.report.page import Table, columns
from nosomap.report.titles import model_title, protocol_title
from nosomap.settings import with_holdout
from nosomap.storage.session import Session, literal
from nosomap.storage.store import Schema

_MOST_SUSPECTS, _RUNNERS_UP, _PER_SUBTYPE, _ON_PLATE = 60, 3, 28, 24


def contents(db: Session, run: Schema) -> dict[str, Any]:
    job = run.details["job"]
    height, width = job["map"]["grid"]
    painter = figures.MapPainter(height, width, job["map"]["topology"] == "hexagonal")
    subtypes = db.records("FROM subtypes")
    edges = db.records("FROM paths WHERE on_path ORDER BY source, target")
    units = columns(db, "SELECT u_distance, features FROM units ORDER BY unit")
    filters = [[step, f"{count:,}"] for step, count in run.details["filters"]]
    pmaps = _pmaps(db, painter)
    return {
        "answer": answer(db, run.details),
        **pmaps,
        "plate": _plate(run, pmaps),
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
        "comparisons": list(_comparisons(db, job)),
        "subgroups": _subgroups(db, run),
        "filters": Table(("Features", "Remaining"), filters),
        "filtered_by_labels": any(re.fullmatch(r"ANOVA[^:]*", step) for step, _ in filters),
    }


def _plate(run: Schema, pmaps: dict[str, Any]) -> str:
    """The class means and the first suspects as one figure, for an export."""
    maps = [(image, ["Mean of", name]) for name, image in pmaps["means"].items()] + [
        (
            card["image"],
            [card["sample_id"], f"Given {card['given']}", f"Suggested {card['suggested']}"],
        )
        for card in pmaps["suspects"][:_ON_PLATE]
    ]
    return from_template(
        "pmaps.svg",
        maps=[(image, [short(line, 24) for line in lines]) for image, lines in maps],
        grid=run.details["job"]["map"]["grid"],
    )


def _subgroups(db: Session, run: Schema) -> appraisal.Subgroups:
    evaluation = run.details["job"]["evaluation"]
    first = evaluation["models"][0]
    shown = {
        f"{model_title('audit', model)}, {variant}": (
            "accuracy",
            f"protocol = 'holdout' AND features = '{max(evaluation['percentages'])}%' "
            f"AND model = {literal(model)} AND variant = {literal(variant)}",
        )
        for model, variant in ((first, "before"), (first, "after"), ("majority", "before"))
    }
    return appraisal.subgroups(db, run, "before", shown)


def _pmaps(db: Session, painter: figures.MapPainter) -> dict[str, Any]:
    samples = db.records("FROM labels ORDER BY rank")
    ordered = "SELECT value FROM pmaps JOIN labels USING (sample_id) ORDER BY rank, unit"
    pmaps = columns(db, ordered)["value"].reshape(len(samples), -1)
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
    for protocol in with_holdout(job["evaluation"]["protocols"]):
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
        yield {
            "protocol": protocol,
            "title": protocol_title(protocol),
            "features": largest,
            "table": table,
            "figures": drawn,
        }
