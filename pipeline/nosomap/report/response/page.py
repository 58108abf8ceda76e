"""The page, and the figures on it."""

from typing import Any

from nosomap.report import appraisal, curves
from nosomap.report.cells import with_spread
from nosomap.report.page import Record, columns, data_url, protocols, where
from nosomap.report.response import figures, gene_tables
from nosomap.report.response.answer import answer, has_learned, sample_sizes
from nosomap.report.response.model_tables import (
    METRICS,
    comparison_table,
    estimates,
    metric_table,
    model_order,
    title,
)
from nosomap.report.titles import protocol_title
from nosomap.storage.session import Session
from nosomap.storage.store import Schema

_DRAWN_FROM = 0.2
_HOLDOUT = "protocol = 'holdout'"


def contents(db: Session, run: Schema) -> dict[str, Any]:
    details = run.details
    order = model_order(db, details)
    headline = where(protocol="holdout", model=order[0])
    models = {title(m): where(protocol="holdout", model=m) for m in order if m != "majority"}
    return {
        "answer": answer(db, details),
        "learned": has_learned(db, details),
        "sizes": sample_sizes(db),
        "protocols": [_protocol(db, details, order, name) for name in protocols(db)],
        "comparisons": comparison_table(db, details),
        "figures": _model_figures(db, details, order) | _data_figures(db, details),
        "calibration": appraisal.calibration_table(db, models),
        "benefit": curves.benefit(db, run, models),
        "subgroups": appraisal.subgroups(
            db,
            run,
            details["job"]["evaluation"]["resampling"],
            {METRICS[metric]: (metric, headline) for metric in ("auc", "tpr", "tnr")},
            with_spread,
        ),
        "checks": db.records("""
            SELECT count(*) AS features, avg((normality_p < 0.05)::INT) AS not_normal,
                avg((equal_spread_p < 0.05)::INT) AS unequal FROM feature_checks""")[0],
        "by_vip": gene_tables.top_genes(db, "vip"),
        "by_frequency": gene_tables.top_genes(db, "frequency"),
        "steady": db.value("SELECT count(*) FROM genes WHERE frequency >= 0.8"),
        "heat_maps": _heat_maps(db),
        "drawn_from": _DRAWN_FROM,
    }


def _protocol(db: Session, details: Record, order: list[str], name: str) -> dict[str, Any]:
    """What the page shows once per protocol."""
    own = where(protocol=name)
    drawn = {
        title(model): where(protocol=name, model=model)
        for model in order
        if model != "majority" or model == order[0]
    }
    edges = db.records(f"""
        FROM edges WHERE {own} AND strength >= {_DRAWN_FROM}
        ORDER BY strength DESC, parent, child""")
    bif = db.value(f"SELECT bif FROM network WHERE {own}")
    return {
        "published": name == "as_published",
        "title": protocol_title(name),
        "selected": db.value(f"SELECT count(*) FROM genes WHERE {own} AND selected"),
        "metrics": metric_table(db, details, name),
        "biclusters": gene_tables.biclusters(db, name, details["classes"][1]),
        "enriched": gene_tables.enriched(db, name),
        "edges": gene_tables.edges(db, name),
        "network": figures.network(details["label"], edges) if edges else None,
        "bif": data_url("text/plain", bif.encode()),
        "roc": curves.roc(db, drawn),
    }


def _model_figures(db: Session, details: Record, order: list[str]) -> dict[str, str]:
    aucs = {
        name: {title(model): found[model, "auc"] for model in order}
        for name in protocols(db)
        for found in [estimates(db, name)]
    }
    drawn = {"aucs": figures.aucs(aucs)}
    if test := details["permutation_test"]:
        used = f"SELECT auc FROM permutations WHERE permutation <= {test['permutations']}"
        values = columns(db, f"{used} ORDER BY permutation")["auc"]
        drawn["permutations"] = figures.permutations(values[0], values[1:])
    return drawn


def _data_figures(db: Session, details: Record) -> dict[str, str]:
    samples = "SELECT is_case, p05, p25, median, p75, p95 FROM sample_checks"
    tests = {
        name: columns(db, f"SELECT {p} AS p FROM feature_checks WHERE {p} IS NOT NULL")["p"]
        for name, p in (("Normal", "normality_p"), ("Equal spread", "equal_spread_p"))
    }
    genes = columns(
        db, f"SELECT vip, selected, frequency FROM genes WHERE {_HOLDOUT} ORDER BY frequency DESC"
    )
    return {
        "samples": figures.sample_ranges(
            columns(db, f"{samples} ORDER BY is_case, sample_id"), details["classes"]
        ),
        "dispersion": figures.dispersion(**columns(db, "SELECT mean, sd FROM feature_checks")),
        "tests": figures.p_values(tests),
        "vip": figures.vip(genes["vip"], genes["selected"]),
        "stability": figures.stability(genes["frequency"]),
    }


def _heat_maps(db: Session) -> list[tuple[int, str]]:
    drawn = []
    for (number,) in db.rows(f"SELECT bicluster FROM biclusters WHERE {_HOLDOUT} ORDER BY 1"):
        own = f"{_HOLDOUT} AND bicluster = {number}"
        samples = db.records(
            f"FROM bicluster_samples WHERE {own} ORDER BY member DESC, is_case DESC, sample_id"
        )
        genes = db.rows(f"""
            SELECT coalesce(nullif(gene_symbol, ''), feature_id) FROM bicluster_features
            WHERE {own} ORDER BY rank LIMIT {len(samples[0]["profile"])}""")
        drawn.append((number, figures.heat_map(samples, [gene for (gene,) in genes])))
    return drawn
