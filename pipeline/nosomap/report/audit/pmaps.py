"""The pMAPs that a report shows: of suspects, of class means, and of each subtype."""

from functools import cache
from typing import Any

import numpy as np

from nosomap.report.audit.figures import MapPainter
from nosomap.report.cells import confidence, short
from nosomap.report.drawing import from_template
from nosomap.report.page import columns
from nosomap.storage.session import Session

_MOST_SUSPECTS, _RUNNERS_UP, _PER_SUBTYPE, _ON_PLATE = 60, 3, 28, 24


def pmap_cards(db: Session, painter: MapPainter) -> dict[str, Any]:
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

    @cache
    def card(at: int) -> dict[str, Any]:
        shown = {name: confidence(samples[at][name]) for name in ("confidence", "suspicion")}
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
    suspects = [card(at) for at in np.flatnonzero(~trusted)[:_MOST_SUSPECTS]]
    return {
        "suspects": suspects,
        "plate": _plate(means, suspects, painter),
        "changed": int((~trusted).sum()),
        "runners_up": [card(at) for at in np.flatnonzero(trusted)[: _RUNNERS_UP * judged]],
        "means": means,
        "limit": limit,
        "galleries": [gallery(name) for name in sorted(set(subtype), key=lambda s: (not s, s))],
    }


def _plate(means: dict[str, str], suspects: list[dict[str, Any]], painter: MapPainter) -> str:
    """The class means and the first suspects as one figure, for an export."""
    maps = [(image, ["Mean of", name]) for name, image in means.items()] + [
        (
            card["image"],
            [card["sample_id"], f"Given {card['given']}", f"Suggested {card['suggested']}"],
        )
        for card in suspects[:_ON_PLATE]
    ]
    return from_template(
        "pmaps.svg",
        maps=[(image, [short(line, 24) for line in lines]) for image, lines in maps],
        grid=(painter.rows, painter.columns),
    )
