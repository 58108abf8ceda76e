"""The figures of a two-class study, as SVG. None draws a mark for a single patient."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from PIL import Image

from nosomap.evaluation.intervals import wilson
from nosomap.report.page import Record, fill

CASE, CONTROL, GREY = "#c2452d", "#2a6fb0", "#8a8f98"
LINES = ("#1b1f27", "#d9822b", GREY, "#2a9d8f", "#7b5ea7", "#2a6fb0", "#c2452d")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nosomap",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titley": 1,  # Left to itself, an empty title measures every tick.
    "legend.frameon": False,
    "legend.fontsize": 7.5,
}
_CALIBRATION_BINS = 10
_FEWEST_PER_BIN = 40
_LABELS_PER_SIDE = 12

Floats = NDArray[np.float64]

_simulated = ContextVar("simulated", default=False)


@contextmanager
def styled(*, simulated: bool) -> Iterator[None]:
    """A figure of simulated data says so itself, since it may travel without its caption."""
    _simulated.set(simulated)
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text in the SVG, and the browser has the fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_axes(
    width: float, height: float, left: float = 0.55, right: float = 0.15, **labels: Any
) -> Axes:
    """Margins are in inches, and fixed: automatic layout would draw each figure twice."""
    box = left / width, 0.5 / height, 1 - (left + right) / width, 1 - 0.62 / height
    axes = Figure((width, height)).add_axes(box, **labels)
    axes.xaxis.set_label_coords(0.5, -0.27 / (height - 0.62))
    axes.yaxis.set_label_coords((0.19 - min(left, 0.7)) / (width - left - right), 0.5)
    return axes


def as_svg(axes: Axes) -> str:
    figure, text = cast(Figure, axes.figure), io.StringIO()
    if _simulated.get():
        figure.text(0.005, 0.005, "Simulated data", size=6, color=GREY, va="bottom")
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def from_template(template: str, **values: Any) -> str:
    return fill(template, simulated=_simulated.get(), **values).strip()


def as_pixels(shares: Floats, colours: str | Colormap) -> str:
    """The address of a PNG with a pixel for each value from 0 to 1, for the viewer to enlarge."""
    buffer = io.BytesIO()
    Image.fromarray(mpl.colormaps.get_cmap(colours)(shares, bytes=True)).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def short(text: str, length: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)  # XML forbids control characters.
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def balance(differences: Sequence[tuple[str, float | None, float | None]]) -> str:
    """The 20 rows of Table 1 that differ most before or after matching, in the table's order."""
    values = np.array([row[1:] for row in differences], dtype=float)
    rows = np.sort(np.argsort(-np.nan_to_num(np.abs(values)).max(axis=1), kind="stable")[:20])
    axes = new_axes(5.2, 0.8 + 0.24 * len(rows), left=2.3, xlabel="Standardised difference")
    axes.axvspan(-0.1, 0.1, color="#eef1f5", linewidth=0)
    places = np.arange(len(rows))
    axes.plot(values[rows, 0], places, "o", mfc="none", color=GREY, label="Before")
    axes.plot(values[rows, 1], places, "o", markersize=4, color=LINES[0], label="After")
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


def _unit_square(xlabel: str, ylabel: str, chance: Sequence[float]) -> Axes:
    axes = new_axes(3.5, 3.4, xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1.01))
    axes.plot([0, 1], chance, ":", color=GREY, linewidth=1)
    return axes


def _draw_models(axes: Axes, by_model: Mapping[str, Mapping[str, Floats]]) -> dict[str, Any]:
    """Each model's mean curve, and the first one's range. Returns the lines by their labels."""
    lines = {}
    for at, (label, curve) in enumerate(by_model.items()):
        colour, dashes = LINES[at % len(LINES)], ("-", "--", "-.")[at // len(LINES) % 3]
        if not at:
            axes.fill_between(
                curve["x"], curve["low"], curve["high"], color=colour, alpha=0.13, lw=0
            )
        (lines[label],) = axes.plot(curve["x"], curve["y"], dashes, color=colour, linewidth=1.4)
    return lines


def curves(
    by_model: Mapping[str, Mapping[str, Floats]], xlabel: str, ylabel: str, chance: Sequence[float]
) -> str:
    axes = _unit_square(xlabel, ylabel, chance)
    lines = _draw_models(axes, by_model)
    names = [short(label, 34) for label in lines]
    axes.legend(lines.values(), names, loc="lower right", handlelength=1.2, borderpad=0)
    return as_svg(axes)


def decision(
    by_model: Mapping[str, Mapping[str, Floats]], risks: Floats, everyone: Floats, prevalence: float
) -> str:
    """Net benefit, which is at most the prevalence, against flagging everyone and nobody."""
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
    return as_svg(axes)


def calibration(probability: Floats, is_case: Floats) -> str:
    axes = _unit_square("Predicted probability", "Share who are cases", (0, 1))
    count = int(np.clip(len(probability) // _FEWEST_PER_BIN, 1, _CALIBRATION_BINS))
    # Ties are broken by the order of the rows, which must not depend on the class.
    bins = np.array_split(np.argsort(probability, kind="stable"), count)
    predicted, observed = (
        np.array([v[rows].mean() for rows in bins]) for v in (probability, is_case)
    )
    bounds = np.array(
        [wilson(share, len(rows)) for share, rows in zip(observed, bins, strict=True)]
    )
    axes.vlines(predicted, bounds[:, 0], bounds[:, 1], color=LINES[0], linewidth=1)
    axes.plot(predicted, observed, "o-", color=LINES[0], markersize=3.5, linewidth=1)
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
                    "color": "#c4c8cf",
                    "lw": 0.5,
                    "relpos": (1 - side, 0.5),
                    "patchA": None,
                },
            )
    return as_svg(axes)
