"""Several models' curves on one pair of axes. `models` has each title, and its rows' condition."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nosomap.arrays import Floats
from nosomap.report.cells import short
from nosomap.report.drawing import GREY, LINES, as_svg, new_axes, unit_square
from nosomap.report.page import columns, where
from nosomap.storage.session import Session
from nosomap.storage.store import Schema


@dataclass(frozen=True)
class Benefit:
    svg: str
    prevalence: float


def roc(db: Session, models: Mapping[str, str]) -> str:
    axes = unit_square("False-positive rate", "True-positive rate", (0, 1))
    return _mean_curves(axes, db, models, "roc")


def precision_recall(db: Session, models: Mapping[str, str], share_of_cases: float) -> str:
    axes = unit_square("Recall", "Precision", [share_of_cases] * 2)
    return _mean_curves(axes, db, models, "precision_recall")


def benefit(db: Session, run: Schema, models: Mapping[str, str]) -> Benefit | None:
    """The decision curves of those `models` that give probabilities."""
    if "decision_curves" not in run.tables:
        return None
    select = """SELECT threshold AS x, net_benefit AS y, low, high, everyone, prevalence
        FROM decision_curves WHERE {} ORDER BY x"""
    by_model = {title: columns(db, select.format(own)) for title, own in models.items()}
    if not (first := next((curve for curve in by_model.values() if len(curve["x"])), None)):
        return None
    risks, everyone, prevalence = first["x"], first["everyone"], float(first["prevalence"][0])
    axes = new_axes(5.2, 3.4, 0.7, xlabel="Risk threshold", ylabel="Net benefit")
    lines = _draw_models(axes, by_model)
    handles = [
        *lines.values(),
        *axes.plot(risks, everyone, ":", color=GREY),
        axes.axhline(0, color=GREY, linewidth=0.6),
    ]
    names = [*(short(label, 24) for label in lines), "Flag everyone", "Flag nobody"]
    headroom = 0.085 * -(-len(names) // 3)
    axes.set(xlim=(0, risks[-1]), ylim=(-0.25 * prevalence, (1.02 + headroom) * prevalence))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(
        handles, names, loc="upper right", ncols=3, handlelength=1.4, borderpad=0, columnspacing=1
    )
    return Benefit(as_svg(axes), prevalence)


def _mean_curves(axes: Axes, db: Session, models: Mapping[str, str], curve: str) -> str:
    select = f"SELECT x, y, low, high FROM curves WHERE {where(curve=curve)} AND {{}} ORDER BY x"
    lines = _draw_models(
        axes, {title: columns(db, select.format(own)) for title, own in models.items()}
    )
    names = [short(label, 34) for label in lines]
    axes.legend(lines.values(), names, loc="lower right", handlelength=1.2, borderpad=0)
    return as_svg(axes)


def _draw_models(axes: Axes, by_model: Mapping[str, Mapping[str, Floats]]) -> dict[str, Any]:
    """Each model's mean curve, and the first one's range. Returns the lines by their labels.

    A model with no curve keeps its colour, so that the others have theirs in every figure.
    """
    lines: dict[str, Any] = {}
    for at, (label, curve) in enumerate(by_model.items()):
        if not len(curve["x"]):
            continue
        colour, dashes = LINES[at % len(LINES)], ("-", "--", "-.")[at // len(LINES) % 3]
        if not lines:
            axes.fill_between(
                curve["x"], curve["low"], curve["high"], color=colour, alpha=0.13, lw=0
            )
        (lines[label],) = axes.plot(curve["x"], curve["y"], dashes, color=colour, linewidth=1.4)
    return lines
