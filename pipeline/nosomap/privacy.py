"""Counts of patients, as they may be shown outside SQL.

A count from 1 to 10 could point to a person, so reports and messages never give one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

SMALLEST_SHOWN = 11
_BAND = 20


@dataclass(frozen=True)
class Span:
    """What a reader is told of a count: that it is from `low` to `high`."""

    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Span") -> "Span":
        return Span(max(self.low - other.high, 0), self.high - other.low)

    def __mul__(self, factor: int) -> "Span":
        return Span(self.low * factor, self.high * factor)

    def __str__(self) -> str:
        if self == SMALL:
            return f"<{SMALLEST_SHOWN}"
        return f"{self.low:,} to {self.high:,}" if self.width else f"{self.low:,}"


SMALL = Span(1, SMALLEST_SHOWN - 1)

# A place in an attrition, as the distinct counts up to it. Flows that start alike share places.
_Place = tuple[int, ...]


def is_small(count: int) -> bool:
    return 0 < count < SMALLEST_SHOWN


def masked(count: int) -> str:
    return str(_told(count))


def roughly(count: int) -> str:
    """A band that holds the count. Rounding would call 11 'about 20', or a part above its whole."""
    if count < SMALLEST_SHOWN:
        return masked(count)
    low = count - count % _BAND
    return str(Span(max(low, SMALLEST_SHOWN), low + _BAND - 1))


def masked_flows(
    flows: Sequence[Sequence[int]], known: Sequence[tuple[Span, Span]] | None = None
) -> list[list[tuple[Span, Span]]]:
    """(removed, remaining) at each step of each attrition, given the counts that remain.

    Masking a small step is no use if its neighbours give it away by subtraction. So of the counts
    that masked steps join, one is exact, and the others are the ranges that the masks imply. The
    exact one is that which is likeliest to be known anyway: a flow's end, or else its start.
    `known` has what may be told of each flow's start and end, where other figures limit that.
    """
    paths = [[tuple(dict.fromkeys(flow[: at + 1])) for at in range(len(flow))] for flow in flows]
    known = known or [(_told(flow[0]), _told(flow[-1])) for flow in flows]
    starts, ends = (
        [(path[at], spans[at]) for path, spans in zip(paths, known, strict=True)] for at in (0, -1)
    )
    places = sorted({place for path in paths for place in path}, key=lambda place: place[::-1])
    steps = [place for place in places if len(place) > 1]
    ends.sort(key=lambda end: not end[1].width)  # An exact end must not narrow a masked one.
    anchors = [*ends, *starts, *((place, _told(place[-1])) for place in places)]
    masks = {step: SMALL for step in steps if is_small(step[-2] - step[-1])}
    while True:
        left = _implied(anchors, masks)
        gone = {step: left[step[:-1]] - left[step] for step in steps} | masks
        # A step that is not masked is known to be 11 or more. Where that would cut its range, it
        # would narrow a mask too, so it becomes one.
        tight = [
            s for s in steps if s not in masks and gone[s].width and gone[s].low <= SMALLEST_SHOWN
        ]
        if not tight:
            break
        slack = left[tight[0][:-1]].width + left[tight[0]].width
        masks[tight[0]] = Span(SMALLEST_SHOWN, SMALLEST_SHOWN + slack)
    return [
        [
            (Span(0, 0) if after == before else gone[after], left[after])
            for before, after in pairwise([path[0], *path])
        ]
        for path in paths
    ]


def _told(count: int) -> Span:
    return SMALL if is_small(count) else Span(count, count)


def _implied(
    anchors: Iterable[tuple[_Place, Span]], masks: Mapping[_Place, Span]
) -> dict[_Place, Span]:
    """Each place's count, reckoned through masked steps from the first anchor that they reach."""
    left: dict[_Place, Span] = {}

    def reach(place: _Place, span: Span) -> None:
        if place in left:
            return
        left[place] = span
        for step, mask in masks.items():
            if step == place:
                reach(step[:-1], span + mask)
            elif step[:-1] == place:
                reach(step, span - mask)

    for anchor in anchors:
        reach(*anchor)
    return left
