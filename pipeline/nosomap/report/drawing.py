"""What every figure is drawn with: the style, axes of fixed size, and SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text
from PIL import Image

from nosomap.arrays import Floats
from nosomap.report.page import data_url, fill

CASE, CONTROL = "#c2452d", "#2a6fb0"
INK, GREY, PALE, AMBER = "#1b1f27", "#8a8f98", "#c4c8cf", "#d9822b"
LINES = (INK, AMBER, GREY, "#2a9d8f", "#7b5ea7", CONTROL, CASE)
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


def as_pixels(shares: Floats, colours: Colormap) -> str:
    """The address of a PNG with a pixel for each value from 0 to 1, for the viewer to enlarge."""
    buffer = io.BytesIO()
    Image.fromarray(colours(shares, bytes=True)).save(buffer, "PNG")
    return data_url("image/png", buffer.getvalue())


def unit_square(xlabel: str, ylabel: str, chance: Sequence[float]) -> Axes:
    axes = new_axes(3.5, 3.4, xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1.01))
    axes.plot([0, 1], chance, ":", color=GREY, linewidth=1)
    return axes


def node(axes: Axes, place: tuple[float, float], text: str, **box: Any) -> Text:
    box = {"boxstyle": "round,pad=0.4", **box}
    return axes.text(*place, text, ha="center", va="center", bbox=box, zorder=3)


def arrow(axes: Axes, start: Text, end: Text, label: str, ink: str = INK, **line: Any) -> None:
    """From one node's edge to another's. `ink` is the label's colour."""
    tail, head = np.array([start.get_position(), end.get_position()])
    line |= {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch(), "clip_on": False}
    axes.add_artist(
        FancyArrowPatch(tail, head, arrowstyle="-|>", mutation_scale=10, zorder=4, **line)
    )
    x, y = 0.45 * tail + 0.55 * head
    backing = {"fc": "white", "ec": "none", "pad": 1}
    axes.text(x, y, label, ha="center", va="center", size=7.5, color=ink, bbox=backing, zorder=5)
