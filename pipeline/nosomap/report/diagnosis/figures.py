"""The figures of a diagnosis study. None draws a mark for a single patient."""

from collections.abc import Sequence

import numpy as np

from nosomap.arrays import Floats
from nosomap.evaluation.intervals import wilson
from nosomap.report.cells import short
from nosomap.report.drawing import CASE, CONTROL, GREY, INK, PALE, as_svg, new_axes, unit_square
from nosomap.report.page import Record

_CALIBRATION_BINS = 10
_FEWEST_PER_BIN = 40
_LABELS_PER_SIDE = 12


def balance(differences: Sequence[tuple[str, float | None, float | None]]) -> str:
    """The 20 rows of Table 1 that differ most before or after matching, in the table's order."""
    values = np.array([row[1:] for row in differences], dtype=float)
    rows = np.sort(np.argsort(-np.nan_to_num(np.abs(values)).max(axis=1), kind="stable")[:20])
    axes = new_axes(5.2, 0.8 + 0.24 * len(rows), left=2.3, xlabel="Standardised difference")
    axes.axvspan(-0.1, 0.1, color="#eef1f5", linewidth=0)
    places = np.arange(len(rows))
    axes.plot(values[rows, 0], places, "o", mfc="none", color=GREY, label="Before")
    axes.plot(values[rows, 1], places, "o", markersize=4, color=INK, label="After")
    axes.set_yticks(places, [short(differences[row][0], 34) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -1.8)
    axes.legend(loc="upper center", ncols=2, borderpad=0)
    return as_svg(axes)


def densities(values: Floats, cases: Floats, controls: Floats, label: str) -> str:
    """Smoothed densities of `values`, once with each arm's weights."""
    axes = new_axes(5.2, 2.9, xlabel=label, ylabel="Density", yticks=[], left=0.35)
    width = max(0.15 * float(np.sqrt(np.cov(values, aweights=cases + controls))), 1e-3)
    edges = np.linspace(values.min() - 3 * width, values.max() + 3 * width, 301)
    grid = (edges[1:] + edges[:-1]) / 2
    smooth = np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2)
    for name, weights, colour in (("Controls", controls, CONTROL), ("Cases", cases, CASE)):
        density = smooth @ np.histogram(values, edges, weights=weights / weights.sum())[0]
        axes.fill_between(grid, density, color=colour, alpha=0.18, linewidth=0)
        axes.plot(grid, density, color=colour, label=name)
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper left")
    return as_svg(axes)


def calibration(probability: Floats, is_case: Floats) -> str:
    axes = unit_square("Predicted probability", "Share who are cases", (0, 1))
    count = int(np.clip(len(probability) // _FEWEST_PER_BIN, 1, _CALIBRATION_BINS))
    # Ties are broken by the order of the rows, which must not depend on the class.
    bins = np.array_split(np.argsort(probability, kind="stable"), count)
    predicted, observed = (
        np.array([v[rows].mean() for rows in bins]) for v in (probability, is_case)
    )
    bounds = np.array(
        [wilson(share, len(rows)) for share, rows in zip(observed, bins, strict=True)]
    )
    axes.vlines(predicted, bounds[:, 0], bounds[:, 1], color=INK, linewidth=1)
    axes.plot(predicted, observed, "o-", color=INK, markersize=3.5, linewidth=1)
    return as_svg(axes)


def code_map(codes: Sequence[Record]) -> str:
    """Codes by their t-SNE places. The most uneven ones are named in the margins."""
    x, y, ratio, cases, controls = (
        np.array([code[name] for code in codes], dtype=float)
        for name in ("x", "y", "log_ratio", "cases", "controls")
    )
    axes = new_axes(10.6, 5.4, left=2.95, right=2.95)
    axes.set_axis_off()
    patients, limit = cases + controls, max(float(np.abs(ratio).max()), 1.0)
    sizes = 8 + 220 * np.sqrt(patients / patients.max())
    dots = axes.scatter(x, y, sizes, ratio, cmap="RdBu_r", vmin=-limit, vmax=limit, ec=GREY, lw=0.4)
    bar = axes.inset_axes((0.25, -0.04, 0.5, 0.02))
    axes.figure.colorbar(dots, cax=bar, orientation="horizontal").outline.set_visible(False)
    for at, name, align in (
        (-0.03, "denser in controls", "right"),
        (1.03, "denser in cases", "left"),
    ):
        bar.text(at, 0.4, name, ha=align, va="center", transform=bar.transAxes)

    order = np.argsort(ratio * np.sqrt(patients))
    count = min(_LABELS_PER_SIDE, len(order) // 2)
    named = np.concatenate([order[:count], order[-count:]])
    for side, half in enumerate(np.split(named[np.argsort(x[named])], 2)):
        for height, code in zip(
            np.linspace(0.03, 0.97, count), half[np.argsort(y[half])], strict=True
        ):
            axes.annotate(
                short(codes[code]["title"] or codes[code]["code"], 42),
                (x[code], y[code]),
                (1.02 if side else -0.02, height),
                textcoords="axes fraction",
                ha="left" if side else "right",
                va="center",
                color=CASE if ratio[code] > 0 else CONTROL,
                arrowprops={
                    "arrowstyle": "-",
                    "color": PALE,
                    "lw": 0.5,
                    "relpos": (1 - side, 0.5),
                    "patchA": None,
                },
            )
    return as_svg(axes)
