"""The genes, biclusters, terms and edges of the fit to all samples, as tables."""

from nosomap.report.cells import number, short
from nosomap.report.page import Table, where
from nosomap.storage.session import Session

_SHOWN_GENES, _SHOWN_TERMS, _SHOWN_EDGES = 15, 3, 20
_ENRICHED_BELOW = 0.05


def top_genes(db: Session, by: str) -> Table:
    """`by` is the column vip or frequency."""
    found = db.rows(f"""
        SELECT feature_id, gene_symbol, vip, frequency FROM genes WHERE protocol = 'holdout'
        ORDER BY {by} DESC, vip DESC, feature_id LIMIT {_SHOWN_GENES}""")
    rows = [
        [short(feature, 30), short(gene or "", 24), f"{vip:.2f}", f"{frequency:.0%}"]
        for feature, gene, vip, frequency in found
    ]
    return Table(("Feature", "Gene", "VIP", "Selected in"), rows)


def biclusters(db: Session, protocol: str, positive: str) -> Table:
    found = db.rows(f"""
        SELECT bicluster, features, samples, positives, effect, count(representative),
            coalesce(sum(variance_share), 0), max(frequency)
        FROM biclusters LEFT JOIN representatives USING (protocol, bicluster)
        WHERE {where(protocol=protocol)} GROUP BY ALL ORDER BY bicluster""")
    header = ["Bicluster", "Features", "Samples", f"Of them {positive}", "Mean shift"]
    header += ["Representatives", "Their share of its variance", "Found again in"]
    rows = [
        [
            *(f"B{layer}", f"{features:,}", str(samples), str(positives), f"{effect:+.2f}"),
            *(str(count), f"{share:.0%}", number(again, ".0%")),
        ]
        for layer, features, samples, positives, effect, count, share, again in found
    ]
    width = None if protocol == "holdout" else -1
    return Table(header[:width], [row[:width] for row in rows])


def enriched(db: Session, protocol: str) -> Table:
    found = db.rows(f"""
        SELECT bicluster, namespace, term, name, hits, size, expected, q FROM enrichment
        WHERE {where(protocol=protocol)} AND q < {_ENRICHED_BELOW}
        QUALIFY row_number() OVER (PARTITION BY bicluster, namespace ORDER BY p, term)
            <= {_SHOWN_TERMS}
        ORDER BY bicluster, namespace, p, term""")
    rows = [
        [
            *(f"B{layer}", namespace.replace("_", " ")),
            name if name == term else f"{name} ({term})",
            *(f"{hits} of {size:,}", f"{expected:.2g}", f"{q:.2g}"),
        ]
        for layer, namespace, term, name, hits, size, expected, q in found
    ]
    return Table(("Bicluster", "Aspect", "Term", "Genes", "Expected", "q"), rows)


def edges(db: Session, protocol: str) -> Table:
    found = db.rows(f"""
        SELECT parent, child, strength, direction, both_found FROM edges
        WHERE {where(protocol=protocol)} AND strength > 0
        ORDER BY strength DESC, parent, child LIMIT {_SHOWN_EDGES}""")
    rows = [[f"{a} → {b}", *(f"{share:.0%}" for share in shares)] for a, b, *shares in found]
    return Table(("Edge", "Strength", "This way round", "Both nodes found"), rows)
