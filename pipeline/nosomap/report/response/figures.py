"""The figures of a response study, as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nosomap.arrays import Floats
from nosomap.report.cells import short
from nosomap.report.drawing import (
    AMBER,
    CASE,
    CONTROL,
    GREY,
    INK,
    LINES,
    PALE,
    arrow,
    as_pixels,
    as_svg,
    from_template,
    new_axes,
    node,
)
from nosomap.report.page import Record

_MOST_NODES, _MOST_EDGES = 11, 14
_MOST_SD = 3
_SHIFTS = colormaps["PuOr_r"]


def aucs(by_protocol: Mapping[str, Mapping[str, Record]]) -> str:
    """Each model's mean and spread, with the protocols side by side."""
    models = list(by_protocol["holdout"])
    axes = new_axes(5.2, max(2.9, 0.3 * len(models)), left=1.45, xlabel="AUC", xlim=(-0.01, 1.01))
    axes.plot([0.5, 0.5], [-0.5, len(models)], ":", color=GREY, linewidth=1)
    both = len(by_protocol) > 1
    styles = (("Holdout", INK, -0.14 * both), ("As published (optimistic)", AMBER, 0.14))
    for rows, (name, colour, shift) in zip(by_protocol.values(), styles, strict=False):
        places = np.arange(len(models)) + shift
        value, low, high = ([row[key] for row in rows.values()] for key in ("value", "low", "high"))
        axes.hlines(places, low, high, color=colour, linewidth=3, alpha=0.3)
        axes.plot(value, places, "o", color=colour, markersize=4.5, label=name, clip_on=False)
    axes.set_yticks(range(len(models)), [short(model, 21) for model in models])
    axes.set_ylim(len(models) - 0.5, -1.3 if both else -0.6)
    if both:
        axes.legend(loc="upper left", ncols=2, borderpad=0)
    return as_svg(axes)


def permutations(observed: float, permuted: Floats) -> str:
    axes = new_axes(5.2, 2.9, xlabel="Mean AUC", ylabel="Permutations", xlim=(0, 1.01))
    axes.hist(permuted, np.linspace(0, 1, 41).tolist(), color=PALE, label="Shuffled labels")
    axes.axvline(observed, color=CASE, label="Real labels")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper left")
    return as_svg(axes)


def sample_ranges(samples: Mapping[str, Floats], classes: Sequence[str]) -> str:
    axes = new_axes(3.5, 3.0, xlabel="Samples", ylabel="Value", xticks=[])
    places, width = np.arange(len(samples["median"])), min(4, 130 / len(samples["median"]))
    for is_case, (name, colour) in enumerate(zip(classes, (CONTROL, CASE), strict=True)):
        own = samples["is_case"] == is_case
        for low, high, alpha in (("p05", "p95", 0.25), ("p25", "p75", 0.7)):
            ends = samples[low][own], samples[high][own]
            lines = axes.vlines(places[own], *ends, color=colour, alpha=alpha, linewidth=width)
        lines.set_label(short(name, 16))
    axes.plot(places, samples["median"], ".", color=INK, markersize=2)
    axes.set_ymargin(0.14)
    axes.legend(loc="upper center", ncols=2, borderpad=0, borderaxespad=0, handlelength=1)
    return as_svg(axes)


def dispersion(mean: Floats, sd: Floats) -> str:
    axes = new_axes(3.5, 3.0, xlabel="A feature's mean", ylabel="Its standard deviation")
    counts, x, y = np.histogram2d(mean, sd, bins=60)
    shades = LogNorm(0.2, max(counts.max(), 1))
    edges = x[0], x[-1], y[0], y[-1]
    axes.imshow(counts.T, "Greys", shades, aspect="auto", origin="lower", extent=edges)
    return as_svg(axes)


def p_values(by_test: Mapping[str, Floats]) -> str:
    axes = new_axes(3.5, 3.0, left=0.65, xlabel="p", ylabel="Share of features", xlim=(0, 1))
    axes.axhline(0.05, linestyle=":", color=GREY, linewidth=1)
    for (name, p), colour in zip(by_test.items(), LINES, strict=False):
        counts, edges = np.histogram(p, 20, (0, 1))
        axes.stairs(counts / max(len(p), 1), edges, color=colour, label=name, baseline=None)
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="upper right")
    return as_svg(axes)


def vip(scores: Floats, selected: Floats) -> str:
    axes = new_axes(5.2, 3.6, left=0.65, xlabel="VIP", ylabel="Features")
    parts = [scores[selected == 1], scores[selected == 0]]
    labels = ["Selected", "Left out"]
    axes.hist(parts, 50, stacked=True, histtype="stepfilled", color=[INK, PALE], label=labels)
    axes.legend(loc="upper right")
    return as_svg(axes)


def stability(frequency: Floats) -> str:
    """`frequency` is in descending order."""
    axes = new_axes(5.2, 3.6, left=0.65, xlabel="Features, by rank", ylabel="Selected in")
    axes.plot(np.arange(1, len(frequency) + 1), frequency, color=INK, drawstyle="steps-post")
    axes.set(xscale="log", ylim=(0, 1.02), xlim=(1, max(len(frequency), 10)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return as_svg(axes)


def heat_map(samples: Sequence[Record], genes: Sequence[str]) -> str:
    """Features x samples, with the bicluster's own samples first and a strip for the class."""
    values = np.array([sample["profile"] for sample in samples]).T
    classes = np.array([[float(sample["is_case"]) for sample in samples]])
    return from_template(
        "heat_map.svg",
        values=as_pixels(values / (2 * _MOST_SD) + 0.5, _SHIFTS),
        scale=as_pixels(np.linspace(1, 0, 64)[:, None], _SHIFTS),
        limit=_MOST_SD,
        classes=as_pixels(classes, ListedColormap([CONTROL, CASE])),
        genes=[short(gene, 18) for gene in genes],
        member_share=sum(sample["member"] for sample in samples) / len(samples),
    )


def _around(label: str, edges: Sequence[Record]) -> list[str]:
    """The other nodes, each next to one that it is joined to if there is any."""
    pairs = [{edge["parent"], edge["child"]} for edge in edges]
    waiting, order = sorted(set().union(*pairs) - {label}), list[str]()
    while waiting:
        joined = [name for name in waiting if order and {name, order[-1]} in pairs]
        order.append((joined or waiting)[0])
        waiting.remove(order[-1])
    return order


def network(label: str, edges: Sequence[Record]) -> str:
    """As many of the first edges as can be read, with the class in the middle."""
    edges = edges[:_MOST_EDGES]
    while len(others := _around(label, edges)) > _MOST_NODES:
        edges = edges[:-1]
    # Seen from the middle, no two of an odd number of places are in line.
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(others)) / (max(len(others), 2) | 1)
    places = {label: (0.0, 0.0)} | {
        name: (np.cos(angle), np.sin(angle)) for name, angle in zip(others, angles, strict=True)
    }
    bottom = min(y for _, y in places.values()) - 0.1
    limits = {"xlim": (-1.35, 1.35), "ylim": (bottom, 1.1)}
    axes = new_axes(5.2, 0.6 + 1.7 * (1.1 - bottom), 0.1, 0.1, **limits)
    axes.set_axis_off()
    nodes = {
        name: node(axes, place, short(name, 18), fc="white", ec=CASE if name == label else GREY)
        for name, place in places.items()
    }
    for edge in edges:
        ends, strength = (nodes[edge["parent"]], nodes[edge["child"]]), edge["strength"]
        colour, ink = (INK, INK) if edge["averaged"] else (PALE, GREY)
        arrow(axes, *ends, f"{strength:.0%}", ink, color=colour, lw=0.6 + 1.8 * strength)
    return as_svg(axes)
