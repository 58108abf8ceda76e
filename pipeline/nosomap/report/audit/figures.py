"""The figures of a label audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np

from nosomap.arrays import Floats
from nosomap.report.cells import short
from nosomap.report.drawing import AMBER, GREY, INK, arrow, as_pixels, as_svg, new_axes, node
from nosomap.report.page import Record

# Each look-up copies a colour map, and the copy builds its table again.
_DEVIATIONS, _GROUPS = mpl.colormaps["RdBu_r"], mpl.colormaps["tab10"]


@dataclass(frozen=True)
class MapPainter:
    """Draws one value per unit, a pixel each, for the browser to enlarge."""

    rows: int
    columns: int
    hexagonal: bool

    def pixels(self, values: Floats) -> Floats:
        """A hexagonal grid's odd rows are shifted by half a unit."""
        plane = values.reshape(self.rows, self.columns)
        if not self.hexagonal:
            return plane
        wide = np.full((self.rows, 2 * self.columns + 1), np.nan)
        wide[0::2, :-1], wide[1::2, 1:] = plane[0::2].repeat(2, 1), plane[1::2].repeat(2, 1)
        return wide

    def pmap(self, values: Floats, limit: float) -> str:
        return as_pixels(self.pixels(values) / (2 * limit) + 0.5, _DEVIATIONS)

    def heat(self, values: Floats, label: str) -> str:
        axes = new_axes(4.4, 3.7, left=0.4, right=0.9, xticks=[], yticks=[], frame_on=False)
        image = axes.imshow(
            self.pixels(values),
            "cividis",
            interpolation="none",
            extent=(0, self.columns, self.rows, 0),
        )
        bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=label)
        bar.outline.set_visible(False)
        return as_svg(axes)


def _colour(at: int) -> tuple[float, ...]:
    return tuple(_GROUPS(at % 10))


def densities(by_subtype: Mapping[str, tuple[Floats, Floats]]) -> str:
    axes = new_axes(5.2, 3.1, xlabel="pMAP value", ylabel="Density", yticks=[], left=0.35)
    for at, (values, heights) in enumerate(by_subtype.values()):
        axes.plot(values, heights, "-" if at < 10 else "--", color=_colour(at), linewidth=1.2)
    axes.set_ylim(bottom=0)
    axes.legend(axes.lines, [short(name, 24) for name in by_subtype], loc="upper right")
    return as_svg(axes)


def path_graph(subtypes: Sequence[Record], edges: Sequence[Record]) -> str:
    """A tree from left to right. `edges` reach each subtype once, apart from the roots."""
    children = {s["subtype"]: [e for e in edges if e["source"] == s["subtype"]] for s in subtypes}
    places: dict[str, tuple[float, float]] = {}
    leaves = 0

    def place(name: str, depth: int) -> float:
        nonlocal leaves
        below = [place(edge["target"], depth + 1) for edge in children[name]]
        leaves += not below
        places[name] = depth, float(np.mean(below)) if below else leaves - 1
        return places[name][1]

    for name in sorted(children.keys() - {edge["target"] for edge in edges}):
        place(name, 0)
    depth = max(x for x, _ in places.values())
    axes = new_axes(10.6, 0.9 + 0.55 * leaves, left=0.1, right=0.1)
    axes.set(xlim=(-0.5, max(depth, 3) + 0.5), ylim=(leaves - 0.4, -0.6))
    axes.set_axis_off()
    labels = sorted({subtype["label"] for subtype in subtypes})
    nodes = {}
    for subtype in subtypes:
        name, colour = subtype["subtype"], _colour(labels.index(subtype["label"]))
        text = f"{short(name, 20)}\n{subtype['samples']} samples"
        nodes[name] = node(axes, places[name], text, fc=(*colour[:3], 0.15), ec=colour)
    for edge in edges:
        ends, label = (nodes[edge["source"]], nodes[edge["target"]]), f"{edge['divergence']:.2g}"
        arrow(axes, *ends, label, color=INK if edge["kind"] == "devolution" else GREY)
    return as_svg(axes)


def before_and_after(rows: Sequence[Record], chance: float) -> str:
    """One model's d-index over the percentages, with its intervals."""
    axes = new_axes(5.2, 3.1, xlabel="Share of the features, by nSVA (%)", ylabel="d-index")
    for variant, colour, shift in (("before", GREY, -0.6), ("after", AMBER, 0.6)):
        x, y, low, high = np.array(
            [
                [r["percent"], r["value"], r["low"], r["high"]]
                for r in rows
                if r["variant"] == variant
            ]
        ).T
        axes.vlines(x + shift, low, high, color=colour, linewidth=1)
        axes.plot(x + shift, y, "o-", color=colour, ms=3.5, lw=1.2, label=variant.capitalize())
    axes.axhline(chance, linestyle=":", color=GREY, linewidth=1, label="Majority class")
    axes.set_ylim(max(min(chance, *(r["low"] for r in rows)) - 0.2, 0), 2.02)
    axes.legend(loc="lower right", ncols=3, borderpad=0)
    return as_svg(axes)
