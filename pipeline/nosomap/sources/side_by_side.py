"""The threads of a load. A worker's task has one, and the memory for one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from nosomap.compute.threads import ahead, inside_task, thread_budget

T = TypeVar("T")
R = TypeVar("R")


def load_threads() -> int:
    return 1 if inside_task() else thread_budget()


def side_by_side(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, on other threads if there are several of them and several items."""
    rest = iter(items)
    first = list(islice(rest, min(2, load_threads())))
    return (ahead if first[1:] else map)(function, chain(first, rest))
