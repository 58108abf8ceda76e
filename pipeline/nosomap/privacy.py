"""Counts of patients, as they may be shown outside SQL.

A count from 1 to 10 could point to a person, so reports and messages never give one.
"""

from collections.abc import Sequence
from itertools import pairwise

SMALLEST_SHOWN = 11


def is_small(count: int) -> bool:
    return 0 < count < SMALLEST_SHOWN


def masked(count: int) -> str:
    return f"<{SMALLEST_SHOWN}" if is_small(count) else f"{count:,}"


def roughly(count: int) -> str:
    return masked(count) if count < SMALLEST_SHOWN else f"about {20 * round(count / 20):,}"


def masked_flow(remaining: Sequence[int]) -> list[tuple[str, str]]:
    """(removed, remaining) at each step of an attrition, the first being the start.

    Masking a small step is no use if its neighbours give it away by subtraction. So the count
    before it is rounded, along with the earlier step that would reveal that count.
    """
    removed = [0, *(before - after for before, after in pairwise(remaining))]
    blurred = {remaining[step - 1] for step, count in enumerate(removed) if is_small(count)}
    if is_small(remaining[-1]):
        blurred.update(remaining)
    return [
        (
            (roughly if blurred & {left, left + gone} else masked)(gone),
            (roughly if left in blurred else masked)(left),
        )
        for gone, left in zip(removed, remaining, strict=True)
    ]
